"""Starts, confines and watches the agents that a study gives as a command or a harness."""

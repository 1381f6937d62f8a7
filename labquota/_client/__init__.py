"""The client with which an agent takes part in a trial."""

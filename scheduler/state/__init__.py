"""The study file, the round state machine and its events."""

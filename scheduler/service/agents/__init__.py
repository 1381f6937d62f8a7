"""The Lab API, and the starting and stopping of agents."""

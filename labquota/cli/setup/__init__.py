"""The commands that set up a study."""

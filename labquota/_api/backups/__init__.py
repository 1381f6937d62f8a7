"""Backing up a study while it runs, and restoring it."""

"""Turns a lab's own account of its rounds into events."""

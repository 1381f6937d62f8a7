"""Runs many paired studies and summarises them."""

"""Reads the agents' recorded results, and smooths them into priors."""

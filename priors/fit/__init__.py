"""Learns a study's prior settings from its record, with PyMC."""

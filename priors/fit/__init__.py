"""Estimates a study's prior settings from its recorded results, with PyMC."""

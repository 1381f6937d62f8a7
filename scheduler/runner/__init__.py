"""Finds what is due in a study and does it: asks agents, sends jobs and grades."""

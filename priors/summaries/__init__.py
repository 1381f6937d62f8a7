"""Summaries of a record, with posterior intervals."""

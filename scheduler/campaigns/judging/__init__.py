"""The gates by which a trial is judged."""

"""The gates and scores by which a trial is judged."""

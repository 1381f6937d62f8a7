"""Where simulated studies come from: measured tables, or a matrix of recorded runs."""

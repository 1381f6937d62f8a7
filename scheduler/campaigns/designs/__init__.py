"""A campaign's designs, and their split into seed designs, pool and holdout."""

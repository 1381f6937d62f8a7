"""What a ledger amounts to, and its audit."""

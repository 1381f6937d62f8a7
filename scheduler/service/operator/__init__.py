"""What an operator, a viewer or an outside verifier may see and do."""

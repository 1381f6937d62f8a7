"""The pages that `labquota serve` shows to people."""

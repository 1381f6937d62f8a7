"""The benchmark. Policies are tuned on one world and evaluated on another."""

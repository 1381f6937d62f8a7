"""A task of Autonomous Science Bench, read from its folder as it was published."""

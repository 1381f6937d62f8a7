"""The parts of a report that are only for campaigns with a score."""

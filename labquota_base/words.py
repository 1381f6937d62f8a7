"""Writes lists and chances for people to read."""

from collections.abc import Sequence

MOST_NAMED = 4


def listed(names: Sequence[str], most: int = MOST_NAMED) -> str:
    """Join names as in "a, b and c". A long list ends in "and N more"."""
    if len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def chance(probability: float) -> str:
    """Format a probability, never as 0% or 100%."""
    return "<1%" if probability < 0.01 else ">99%" if probability > 0.99 else f"{probability:.0%}"

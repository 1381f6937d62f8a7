"""How reports write numbers and lists."""

import re
from collections.abc import Sequence

MOST_NAMED = 4

_UNITS = (("day", 86_400), ("hour", 3600), ("minute", 60), ("second", 1))


def percent(share: float) -> str:
    return f"{share:.0%}"


def chance(probability: float) -> str:
    """Format a probability, never as 0% or 100%."""
    return "<1%" if probability < 0.01 else ">99%" if probability > 0.99 else f"{probability:.0%}"


def amount(value: float | None) -> str:
    """Format a count or price: whole if it is large, or else to four significant digits."""
    if value is None:
        return "\N{EN DASH}"
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.4g}"


def counted(count: float, noun: str) -> str:
    return f"{amount(count)} {noun}{'' if count == 1 else 's'}"


def duration(seconds: float) -> str:
    """A length of time in its two largest units."""
    parts, left = list[str](), round(seconds)
    for unit, size in _UNITS:
        whole, left = divmod(left, size)
        if whole or parts:
            parts.append(counted(whole, unit) if whole else "")
    return " ".join(filter(None, parts[:2])) or "under a second"


def listed(names: Sequence[str], most: int = MOST_NAMED) -> str:
    """Join names as in "a, b and c". A long list ends in "and N more"."""
    if len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def words(class_name: str) -> str:
    """Turn a class name such as RoundOpened into "Round opened"."""
    return re.sub("(?<=.)(?=[A-Z])", " ", class_name).capitalize()


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]

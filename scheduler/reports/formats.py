"""How reports write numbers and lists."""

import re

from labquota_base.words import chance as chance
from labquota_base.words import listed as listed

_UNITS = (("day", 86_400), ("hour", 3600), ("minute", 60), ("second", 1))


def percent(share: float) -> str:
    return f"{share:.0%}"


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


def words(class_name: str) -> str:
    """Turn a class name such as RoundOpened into "Round opened"."""
    return re.sub("(?<=.)(?=[A-Z])", " ", class_name).capitalize()


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]

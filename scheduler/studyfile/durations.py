"""Lengths of time as a study file writes them, such as "8h" or "1d 12h"."""

import re
from typing import Annotated

from pydantic import AfterValidator

from labquota_base.errors import InputError

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_PART = r"(\d{1,9}(?:\.\d+)?) ?([smhdw]) ?"


def _read(duration: str) -> float:
    text = duration.strip()
    parts = re.findall(_PART, text) if re.fullmatch(f"(?:{_PART})+", text) else []
    return sum(float(count) * _SECONDS[unit] for count, unit in parts)


def is_duration(value: object) -> bool:
    return isinstance(value, str) and _read(value) > 0


def seconds_of(duration: str) -> float:
    """A positive length of time, in seconds."""
    if (seconds := _read(duration)) <= 0:
        raise InputError(
            f"{duration!r} is not a length of time",
            'Write a number above 0 and one of s, m, h, d or w, such as "90m", "8h" or "1d 12h".',
        )
    return seconds


def _checked(duration: str) -> str:
    if not is_duration(duration):
        raise ValueError('give a length of time, such as "90m", "8h" or "1d 12h"')
    return duration


Duration = Annotated[str, AfterValidator(_checked)]

"""Chooses each agent's colour and shape. The colour depends only on the agent's name."""

import hashlib
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

# Okabe and Ito's palette, less its yellow, which is lost on white.
COLOURS = "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#1f2933"
# Up to eight agents differ in shape, and so need no colour at all.
SHAPES = (
    "M-5 0a5 5 0 1 0 10 0a5 5 0 1 0-10 0z",
    "M-4.5-4.5h9v9h-9z",
    "M0-6l6 10.5h-12z",
    "M0-6l6 6-6 6-6-6z",
    "M0 6l6-10.5h-12z",
    "M-2-6h4v4h4v4h-4v4h-4v-4h-4v-4h4z",
    "M0-2.6l3-3 2.6 2.6-3 3 3 3-2.6 2.6-3-3-3 3-2.6-2.6 3-3-3-3 2.6-2.6z",
    "M6 0l-10.5 6v-12z",
)
# These are harder to tell apart, so they are used last. The first four are hollow.
MORE_SHAPES = (
    "M-6 0a6 6 0 1 0 12 0a6 6 0 1 0-12 0zM-3 0a3 3 0 1 1 6 0a3 3 0 1 1-6 0z",
    "M-5.5-5.5h11v11h-11zM-3-3v6h6v-6z",
    "M0-7l7 12.5h-14zM0-2l-3 5.3h6z",
    "M0-7l7 7-7 7-7-7zM0-3.5l-3.5 3.5 3.5 3.5 3.5-3.5z",
    "M-6 0l10.5 6v-12z",
    "M-6-2.5h12v5h-12z",
    "M-2.5-6h5v12h-5z",
    "M-5-6h10l-10 12h10z",
)


DASHES = "none", "7 4", "2 3", "10 3 2 3"
_SALT = 55485  # Any number would do. This one spreads the colours of the examples' agents.


class Mark(NamedTuple):
    """A chart marker: a colour, an SVG path centred on the origin, and a dash pattern."""

    colour: str
    shape: str
    dashes: str = DASHES[0]


def marks_of(names: Iterable[str]) -> dict[str, Mark]:
    """Give each agent a marker. Colours can repeat, so each takes the least used shape."""
    marks: dict[str, Mark] = {}
    used: Counter[str | tuple[str, str]] = Counter()
    for name in dict.fromkeys(names):
        digest = hashlib.sha256(f"{_SALT}:{name}".encode(errors="replace")).digest()
        colour = COLOURS[int.from_bytes(digest[:4]) % len(COLOURS)]
        own = digest[4] % len(SHAPES)
        liked = SHAPES[own:] + SHAPES[:own] + MORE_SHAPES
        shape = min(liked, key=lambda each: (used[colour, each], used[each]))
        marks[name] = Mark(colour, shape, DASHES[used[colour] % len(DASHES)])
        used.update([colour, shape, (colour, shape)])
    return marks


def marks_in_order(names: Iterable[str]) -> dict[str, Mark]:
    """Assign markers by position, for series that appear on only one page."""
    return {
        name: Mark(COLOURS[place % len(COLOURS)], SHAPES[place % len(SHAPES)])
        for place, name in enumerate(dict.fromkeys(names))
    }

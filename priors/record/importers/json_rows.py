"""JSON Lines, or a JSON list, with an object for each row."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from labquota_base.errors import InputError
from labquota_base.tables import Table, limits
from priors.record.importers import columns
from priors.record.importers.documents import items, parse_json, tabulate
from priors.record.importers.nesting import Nesting, flatten

_LINE = re.compile(r"([^\r\n]*)(?:\r\n|\r|\n|\Z)")


def lines_table(text: str, path: Path, nesting: Nesting) -> Table:
    """The table in JSON Lines."""
    limits.check_size(text.count("\n{") + 1, 0, path)
    trials = (
        found
        for line, match in enumerate(_LINE.finditer(text), 1)
        if match[1].strip()
        for found in nesting.in_entry(parse_json(match[1], path, line), f"line {line}")
    )
    return trials_table(trials, path)


def trials_table(trials: Iterable[tuple[str, Any]], path: Path) -> Table:
    """The table of objects that each come with their place in a file."""
    places: list[str] = []
    return tabulate(path, _rows(trials, path, places), places)


def _rows(
    trials: Iterable[tuple[str, Any]], path: Path, places: list[str]
) -> Iterator[tuple[int, dict[str, Any]]]:
    for number, (place, document) in enumerate(trials):
        places.append(place)
        if isinstance(document, dict) and "rubric" not in document:
            yield number, flatten(document)
            continue
        rubric = items(document, "rubric")
        if not all(isinstance(value, dict) for value in (document, *rubric)):
            remedy = 'Write each trial as {"agent": ..., "campaign": ..., "resolved": ...}.'
            raise InputError("this is not a JSON object", remedy, path, place)
        row = flatten(document)
        if not rubric:
            yield number, row
        elif not any(name in row for name in columns.TRIAL):
            row["trial"] = number  # Keeps the items of one trial together.
        for position, item in enumerate(rubric):
            yield number, {**row, **item, "rubric_item": position}

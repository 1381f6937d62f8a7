"""JSON Lines, or a JSON list, with an object for each row."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from labquota_base.errors import InputError
from labquota_base.tables import Table, limits
from priors.record.importers import columns
from priors.record.importers.documents import dig, parse_json, tabulate

_LINE = re.compile(r"([^\r\n]*)(?:\r\n|\r|\n|\Z)")


def lines_table(text: str, path: Path) -> Table:
    """The table in JSON Lines."""
    limits.check_size(text.count("\n{") + 1, 0, path)
    documents = (
        (line, parse_json(match[1], path, line))
        for line, match in enumerate(_LINE.finditer(text), 1)
        if match[1].strip()
    )
    return tabulate(path, _rows(documents, path, "line"))


def list_table(documents: list[Any], path: Path) -> Table:
    """The table in a list of objects."""
    limits.check_size(len(documents), 0, path)
    origins = [f"entry {number}" for number in range(len(documents) + 1)]
    return tabulate(path, _rows(enumerate(documents, 1), path, "entry"), origins)


def flatten(document: dict[str, Any]) -> dict[str, Any]:
    """An object with the values of its inner objects lifted, under `outer.inner` and `inner`."""
    if dict not in map(type, document.values()):
        return document
    flat = {key: value for key, value in document.items() if not isinstance(value, dict)}
    for outer, value in document.items():
        if isinstance(value, dict):
            for inner, leaf in flatten(value).items():
                flat[f"{outer}.{inner}"] = leaf
                if outer == "gate_results":
                    flat[f"{inner}_passed"] = leaf
                else:
                    flat.setdefault(outer if inner == "name" else inner, leaf)
    return flat


def _rows(
    documents: Iterable[tuple[int, Any]], path: Path, unit: str
) -> Iterator[tuple[int, dict[str, Any]]]:
    for number, document in documents:
        if isinstance(document, dict) and "rubric" not in document:
            yield number, flatten(document)
            continue
        items = dig(document, "rubric")
        items = items if isinstance(items, list) else []
        if not all(isinstance(value, dict) for value in (document, *items)):
            remedy = 'Write each trial as {"agent": ..., "campaign": ..., "resolved": ...}.'
            raise InputError("this is not a JSON object", remedy, path, f"{unit} {number}")
        row = flatten(document)
        if not items:
            yield number, row
        elif not any(name in row for name in columns.TRIAL):
            row["trial"] = number  # Keeps the items of one trial together.
        for position, item in enumerate(items):
            yield number, {**row, **item, "rubric_item": position}

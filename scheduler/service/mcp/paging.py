"""Searches, sorts and pages rows, so that a reply fits a language model's context."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from labquota_base.errors import InputError
from labquota_base.tables import Table
from scheduler.campaigns.designs.filters import Filter, matching
from scheduler.campaigns.settings import Bounds

# Claude Code takes 25,000 tokens from one call, and digits or sequences can be a token a character.
PAGE_CHARACTERS = 20_000
_MOST_LEVELS = 30
_LEVEL_CHARACTERS = 100

Row = Mapping[str, Any]


def as_json(document: object) -> str:
    """JSON without the spaces and escapes that would cost tokens."""
    return json.dumps(document, ensure_ascii=False, separators=(",", ":"))


def select(
    rows: Sequence[Row], text: str, where: Filter | None, sort_by: str | None, descending: bool
) -> Sequence[Row]:
    """The rows that contain a text and pass a filter, in order. Empty cells sort last.

    Raises:
        InputError: A column or a level is unknown, or no row passes the filter.
    """
    if rows and (where or sort_by):
        table, kept = _table(rows), np.arange(len(rows))
        for column, condition in (where or {}).items():
            if isinstance(condition, Bounds) and not table.is_numeric(column):
                raise InputError(f"{column!r} does not hold numbers", "Give a value or a list.")
        if where:
            kept = matching(table, where, kept, "where")
        if sort_by:
            if table.is_numeric(sort_by):
                keys = table.numbers(sort_by, missing=True)
            else:
                keys = np.unique(table.text(sort_by), return_inverse=True)[1].astype(float)
            kept = kept[np.argsort(-keys[kept] if descending else keys[kept], kind="stable")]
        rows = [rows[row] for row in kept.tolist()]
    wanted = text.casefold()
    if not wanted:
        return rows
    return [row for row in rows if any(wanted in _cell(each).casefold() for each in row.values())]


def page(
    key: str, rows: Sequence[Row], offset: int, limit: int, columns: Sequence[str] | None = None
) -> dict[str, Any]:
    """As many rows from `offset` as fit, with their `total` and the `next_offset` if there is one.

    Raises:
        InputError: A column is unknown, or one row alone is too long.
    """
    shown, room = list[Row](), PAGE_CHARACTERS
    names = list(map(_table(rows[:1]).require, columns)) if rows and columns else None
    for row in rows[offset : offset + limit]:
        cells = {name: row.get(name) for name in names} if names else row
        if (room := room - len(as_json(cells)) - 1) < 0:
            if not shown:
                raise InputError("One row is too long for a reply", "Choose fewer `columns`.")
            break
        shown.append(cells)
    end = offset + len(shown)
    return {"total": len(rows), "next_offset": end if end < len(rows) else None, key: shown}


def describe(rows: Sequence[Row]) -> list[Row]:
    """A row for each column, with its range if it holds numbers and its levels if they are few."""
    if not rows:
        return []
    table, described = _table(rows), list[Row]()
    for column in table.columns:
        counts = Counter(table.text(column))
        about: dict[str, Any] = {"column": column, "distinct": len(counts)}
        if table.is_numeric(column):
            numbers = table.numbers(column, missing=True)
            about |= {"min": float(np.nanmin(numbers)), "max": float(np.nanmax(numbers))}
        if len(counts) <= _MOST_LEVELS and max(map(len, counts)) <= _LEVEL_CHARACTERS:
            about["levels"] = dict(counts.most_common())
        described.append(about)
    return described


def _table(rows: Sequence[Row]) -> Table:
    columns = tuple(rows[0])
    cells = [[_cell(row.get(column)) for row in rows] for column in columns]
    return Table(Path(), columns, cells, range(len(rows)))


def _cell(value: object) -> str:
    return "" if value is None else str(value)

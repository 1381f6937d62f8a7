"""Reads the history of a lab that runs its own rounds, and checks each row by itself."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from labquota_base.errors import InputError, suggest
from labquota_base.tables import Table, read_table
from labquota_base.tables.cells import clean
from scheduler.engine.plan import Plan

REQUIRED = ("agent", "campaign", "wave", "round", "quota", "ordered")
OPTIONAL = ("discovery", "learning", "resolved", "measured")


class HistoryRow(NamedTuple):
    """One trial in one round. The counts are that round's own; the scores are so far."""

    wave: int
    round: int
    campaign: int
    agent: int
    line: int
    quota: int
    ordered: int
    hits: int
    measured: int
    discovery: float | None
    learning: float | None
    resolved: bool | None
    score: float | None


def read_rows(path: Path, plan: Plan) -> tuple[list[HistoryRow], list[str]]:
    """A history's rows in the order of their rounds, and warnings about the file."""
    required = (*REQUIRED, *["hits"] * plan.has_gates, *["score"] * plan.has_scores)
    table = read_table(path, expect=(*required, *OPTIONAL))
    for name in required:
        if table.find(name) is None:
            remedy = f"A history has the columns {', '.join(required)}."
            raise InputError(f"there is no column {name!r}", remedy, path, "header")
    agents = _numbered(table, "agent", plan.agents)
    campaigns = _numbered(table, "campaign", plan.campaign_names)
    waves, rounds = _counts(table, "wave", least=1), _counts(table, "round", least=1)
    quotas, ordered = _counts(table, "quota"), _counts(table, "ordered")
    scored = [plan.campaigns[number].scored for number in campaigns]
    gated_rows = [position for position, has_score in enumerate(scored) if not has_score]
    counted = iter(_counts(table.take(gated_rows), "hits") if gated_rows else [])
    hits = [0 if has_score else next(counted) for has_score in scored]
    scores = _scores(table, "score") if plan.has_scores else [None] * len(table)
    wells = [n * plan.campaigns[c].replicates for n, c in zip(ordered, campaigns, strict=True)]
    measured = _counts(table, "measured") if table.find("measured") else wells
    discovery, learning = _scores(table, "discovery"), _scores(table, "learning")
    resolved = (
        table.flags("resolved", missing=True) if table.find("resolved") else [None] * len(table)
    )
    columns = (waves, rounds, campaigns, agents, table.lines, quotas, ordered, hits, measured)
    rows = list(map(HistoryRow, *columns, discovery, learning, resolved, scores))
    first_lines: dict[tuple[int, ...], int] = {}
    for position, row in enumerate(rows):
        _check_limits(table, position, row, plan)
        if (first := first_lines.setdefault(row[:4], row.line)) != row.line:
            problem = f"line {first} is for the same agent, campaign, wave and round"
            raise InputError(problem, "Keep one of them.", path, table.place(position))
    warnings = [*table.notes, *_misspelt_columns(table)]
    return sorted(rows, key=lambda row: row[:4]), [f"{path}: {text}" for text in warnings]


def _misspelt_columns(table: Table) -> list[str]:
    """A column of scores that goes unread would change the quotas without a word."""
    known = {table.find(name) for name in (*REQUIRED, *OPTIONAL)}
    absent = [name for name in OPTIONAL if table.find(name) is None]
    hints = {column: suggest(column, absent) for column in table.columns if column not in known}
    return [
        f"the column {column!r} is not read. {hint}"
        for column, hint in hints.items()
        if hint.startswith("Did")
    ]


def _numbered(table: Table, column: str, names: Sequence[str]) -> list[int]:
    numbers = {clean(name).casefold(): number for number, name in enumerate(names)}
    cells = table.text(column)
    for position, cell in enumerate(cells):
        if cell.casefold() not in numbers:
            problem = f"the study has no {column} {cell!r}" if cell else "the cell is empty"
            place = table.place(position, column)
            raise InputError(problem, suggest(cell, names), table.path, place)
    return [numbers[cell.casefold()] for cell in cells]


def _counts(table: Table, column: str, least: int = 0) -> list[int]:
    numbers = table.numbers(column).tolist()
    for position, number in enumerate(numbers):
        if number < least or number != int(number):
            remedy = f"Write a whole number, {least} or more."
            place = table.place(position, column)
            raise InputError(f"{column} is {number:g}", remedy, table.path, place)
    return [int(number) for number in numbers]


def _scores(table: Table, column: str) -> list[float | None]:
    if table.find(column) is None:
        return [None] * len(table)
    numbers = table.numbers(column, missing=True).tolist()
    for position, number in enumerate(numbers):
        if column == "score" and (number < 0 or number > 1):
            remedy = "Give it from 0 to 1, as (raw score - worst) / (best - worst) of the `range`."
            place = table.place(position, column)
            raise InputError(f"{column} is {number:g}", remedy, table.path, place)
        if number < 0:
            remedy = "Give the score divided by its gate, so that 1 passes."
            place = table.place(position, column)
            raise InputError(f"{column} is {number:g}", remedy, table.path, place)
    return [None if math.isnan(number) else number for number in numbers]


def _check_limits(table: Table, position: int, row: HistoryRow, plan: Plan) -> None:
    shape = plan.campaigns[row.campaign]
    own = "Give this round's own count, not a running total."
    for column, limit, what, remedy in (
        ("wave", plan.settings.waves, "the study's waves", "Correct it, or raise `waves`."),
        ("round", shape.rounds, f"the rounds of {shape.name}", "Count from 1 again in each wave."),
        ("quota", shape.batch, f"the batch of {shape.name}", own),
        ("ordered", row.quota, "the quota", own),
        ("hits", row.ordered, "the designs ordered", own),
    ):
        if (count := getattr(row, column)) > limit:
            problem = f"{column} is {count}, more than {what} ({limit})"
            raise InputError(problem, remedy, table.path, table.place(position, column))

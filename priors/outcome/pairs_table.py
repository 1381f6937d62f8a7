"""Reads paired runs that were made elsewhere, from a table with a row for each round."""

from pathlib import Path

from labquota_base.errors import InputError
from labquota_base.tables import Table, fold, read_table
from priors.outcome.pairs import PairedRun

NAMES = ("agent", "campaign", "instance", "pair")
LOWEST_COUNTS = {"round": 1, "rounds": 1, "batch": 1, "quota": 0}
COLUMNS = (*NAMES, *LOWEST_COUNTS, "needed", "hits", "resolved")
MOST_ROUNDS = 1000


def read_pairs(path: Path) -> list[PairedRun]:
    """Read the pairs. `hits` is a running total, and a round without a row had no quota."""
    table = read_table(path, expect=COLUMNS)
    keys = list(zip(*(_one_spelling(table.text(name)) for name in NAMES), strict=True))
    columns = {name: table.numbers(name).tolist() for name in (*LOWEST_COUNTS, "needed", "hits")}
    columns["resolved"] = [bool(flag) for flag in table.flags("resolved")]
    if not keys:
        raise InputError("the table has no rows", "Add a row for each round of each pair.", path)
    rows_of: dict[tuple[str, ...], list[int]] = {}
    for row, key in enumerate(keys):
        _check_row(table, columns, row)
        rows_of.setdefault(key, []).append(row)
    return [_pair(table, columns, key, rows) for key, rows in rows_of.items()]


def _one_spelling(names: list[str]) -> list[str]:
    """Use each name's first spelling throughout, so that `Ada` and `ada` stay one pair."""
    first: dict[str, str] = {}
    return [first.setdefault(fold(name), name) for name in names]


def _fault(table: Table, row: int, column: str, remedy: str) -> InputError:
    problem = f"{column} is {table.text(column)[row]}"
    return InputError(problem, remedy, table.path, table.place(row, column))


def _check_row(table: Table, columns: dict[str, list[float]], row: int) -> None:
    for name, lowest in LOWEST_COUNTS.items():
        if columns[name][row] < lowest or columns[name][row] % 1:
            raise _fault(table, row, name, f"Give a whole number, {lowest} or more.")
    for name, limit in (("round", "rounds"), ("quota", "batch")):
        if columns[name][row] > columns[limit][row]:
            raise _fault(table, row, name, f"It cannot be above {limit}.")
    if columns["rounds"][row] > MOST_ROUNDS:
        raise _fault(table, row, "rounds", f"It cannot be above {MOST_ROUNDS}.")
    if columns["needed"][row] <= 0:
        raise _fault(table, row, "needed", "Give the number of hits that passes the gate.")


def _pair(
    table: Table, columns: dict[str, list[float]], key: tuple[str, ...], rows: list[int]
) -> PairedRun:
    first, row_of_round = rows[0], dict[int, int]()
    for row in rows:
        for name in ("rounds", "batch", "needed", "resolved"):
            if columns[name][row] != columns[name][first]:
                raise _fault(
                    table, row, name, f"It must match {table.place(first)}, of the same pair."
                )
        if row_of_round.setdefault(int(columns["round"][row]), row) != row:
            raise _fault(
                table, row, "round", "This pair has it already: give each pair its own name."
            )
    needed, quotas, discovery, hits = columns["needed"][first], [], [], 0.0
    for number in range(1, int(columns["rounds"][first]) + 1):
        quota = 0
        if (found := row_of_round.get(number)) is not None:
            quota = int(columns["quota"][found])
            if not hits <= columns["hits"][found] <= hits + quota:
                remedy = f"Count all hits so far: from {hits:g} to {hits + quota:g} on this quota."
                raise _fault(table, found, "hits", remedy)
            hits = columns["hits"][found]
        quotas.append(quota)
        discovery.append(hits / needed)
    agent, campaign, instance, _ = key
    batch, resolved = int(columns["batch"][first]), bool(columns["resolved"][first])
    return PairedRun(
        agent, campaign, instance, batch, needed, tuple(quotas), tuple(discovery), resolved
    )

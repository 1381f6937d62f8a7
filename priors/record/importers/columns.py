"""The names under which results tables hold agents, campaigns and trials."""

from collections.abc import Mapping
from dataclasses import replace
from difflib import get_close_matches

from labquota_base.errors import InputError
from labquota_base.tables import Table, fold
from labquota_base.tables.writing import restored
from priors.record.importers.batch import Batch
from priors.record.rules.base import LARGEST, OUTCOME_NAMES

AGENT = ("agent", "agent_name", "competitor", "system")
MODEL = ("model", "model_name")
EFFORT = ("effort", "reasoning_effort")
CAMPAIGN = ("campaign", "campaign_id", "task", "task_name", "task_id", "problem", "dataset")
RUN = ("study", "job", "wave", "run", "run_id", "seed", "repeat", "replicate", "attempt", "epoch")
TRIAL = ("trial", "trial_name", "trial_id")
SUCCESSES = ("successes", "passes", "wins", "n_resolved", "n_passed", "n_success")
TRIALS = ("trials", "attempts", "runs", "n_trials", "n", "total")
FAILURES = ("failures", "fails", "losses")
COST = ("cost", "cost_usd", "total_cost")
GROUPS = ("domain", "task_type")
EXPECTED = (*AGENT, *MODEL, *CAMPAIGN, *TRIAL, *SUCCESSES, *OUTCOME_NAMES, "trials", "reward")

TOTALS = {"total", "totals", "grand_total", "sum", "overall", "all", "average", "avg", "mean"}
ONLY_CAMPAIGN = "all"


def rename(table: Table, columns: Mapping[str, str]) -> Table:
    """Give columns the names that labquota knows, moving aside any that had them."""
    names = {taken: f"{taken} (unused)" for known in columns if (taken := table.find(known))}
    names |= {table.require(own): known for known, own in columns.items()}
    headings = {**table.headings, **{new: table.heading(old) for old, new in names.items()}}
    renamed = tuple(names.get(column, column) for column in table.columns)
    return replace(table, columns=renamed, headings=headings)


def agent_names(table: Table) -> list[str]:
    """Each row's agent. The same agent with another model or effort is another competitor."""
    columns = [column for names in (AGENT, MODEL) if (column := table.first(names))]
    if not columns:
        found = ", ".join(map(repr, table.columns[:20]))
        remedy = (
            "Name it 'agent', or point to it with --column agent=NAME or the setting columns. "
            "If all rows are of one agent, name that with --agent or the setting agent."
        )
        raise InputError(f"no column names the agent; there are {found}", remedy, table.path)
    if effort := table.first(EFFORT):
        columns.append(effort)
    if len(columns) == 1:
        return _filled(table, columns[0], table.text(columns[0]))
    parts = list(zip(*map(table.text, columns), strict=True))
    joined = {key: " / ".join(filter(None, key)) for key in set(parts)}
    return _filled(table, columns[0], [joined[key] for key in parts])


def campaign_names(table: Table, batch: Batch) -> list[str]:
    """Each row's campaign. A table without that column is about a single one."""
    if column := table.first(CAMPAIGN):
        return _filled(table, column, table.text(column))
    for column in table.columns:
        if get_close_matches(fold(column), ("campaign", "task"), cutoff=0.75):
            remedy = f"If {column!r} holds them, rename it or use --column 'campaign={column}'."
            raise InputError("no column is named 'campaign'", remedy, table.path, "header")
    batch.warnings.append(
        f"no column is named 'campaign', so all rows count for {ONLY_CAMPAIGN!r}. If one holds "
        "them, point to it with --column campaign=NAME or the setting columns. Otherwise name "
        "the campaign with --campaign or the setting campaign."
    )
    return [ONLY_CAMPAIGN] * len(table)


def costs(table: Table) -> list[float | None]:
    """Each row's cost, where it is recorded."""
    column = table.first(COST)
    if column is None:
        return [None] * len(table)
    values = optional_numbers(table, column)
    for row, value in enumerate(values):
        if value is not None and not 0 <= value < LARGEST:
            place = table.place(row, column)
            raise InputError("the cost is negative or huge", "Correct it.", table.path, place)
    return values


def optional_numbers(table: Table, column: str) -> list[float | None]:
    """A column of numbers, with None where one is missing."""
    return [value if value == value else None for value in table.numbers(column, True).tolist()]


def drop_footers(table: Table, batch: Batch) -> Table:
    """Leave out rows of totals, and lone remarks under the table."""
    end = len(table)
    while end and len(table.cells) > 2 and not any(cells[end - 1] for cells in table.cells[1:]):
        end -= 1
    totals = _total_rows(table)
    kept = [row for row in range(end) if row not in totals]
    batch.left_out["rows of totals or remarks"] += len(table) - len(kept)
    return table if len(kept) == len(table) else table.take(kept)


def _total_rows(table: Table) -> set[int]:
    roles = ((*AGENT, *MODEL), CAMPAIGN)
    named = [table.text(column) for names in roles if (column := table.first(names))]
    rows = set()
    for cells in (table.cells[0], *named):
        words = {cell: fold(cell).rstrip(":") for cell in set(cells)}
        labels = {cell: word for cell, word in words.items() if word in TOTALS}
        for row, cell in enumerate(cells if labels else ()):
            # "mean" or "all" is a real name in a row that has both an agent and a campaign.
            whole = len(named) == 2 and all(names[row] for names in named)
            if cell in labels and ("total" in labels[cell] or not whole):
                rows.add(row)
    return rows


def _filled(table: Table, column: str, names: list[str]) -> list[str]:
    if "" in names:
        place = table.place(names.index(""), column)
        remedy = "Write the name in every row. In a spreadsheet, unmerge any merged cells."
        raise InputError("the name is missing", remedy, table.path, place)
    # An export puts a quote before a name that a spreadsheet would take for a formula.
    spelt = {name: restored(name) for name in set(names)}
    return [spelt[name] for name in names]

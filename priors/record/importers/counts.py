"""Tables of counts: a row for each agent and campaign, or a matrix of cells like 2/3."""

import re

from labquota_base.errors import InputError
from labquota_base.tables import Table, fold, is_missing, parse_flag
from priors.record.importers import columns
from priors.record.importers.batch import Batch
from priors.record.records import Record
from priors.record.rules.base import OUTCOME_NAMES

MAX_TRIALS = 10**9

_FRACTION = re.compile(r"""(?:'|=")?(\d{1,10})\s*(?:/|of|out of)\s*(\d{1,10})"?(?:\s*\(.*\))?""")
# What spreadsheets make of 2/3: 03-Feb, Feb 3, 2026-02-03, 3.2.2026, or a serial day such as 46056.
_DATE = re.compile(
    r"\d{1,2}[-. /]+[^\W\d]{3,9}\.?(?:[-. /]+\d+)?|(?!n/?a)[^\W\d]{3}[-. ]+\d{1,2}"
    r"|\d{1,4}[-./]\d{1,2}[-./]\d{1,4}(?:[ T][\d:]+(?: [AP]M)?)?|[34]\d{4}"
)
_NOT_CAMPAIGNS = {
    *columns.TOTALS,
    *columns.COST,
    "date",
    "rank",
    "resolved",
    "rate",
    "notes",
    "note",
}


def holds_counts(table: Table) -> bool:
    """Whether each row stands for several trials."""
    if table.first(columns.SUCCESSES):
        return True
    outcome = table.first(OUTCOME_NAMES)
    if outcome is None or not (table.first(columns.CAMPAIGN) or len(table.columns) < 4):
        return False
    if any(map(_FRACTION.fullmatch, set(table.text(outcome)))):
        return True
    tried = table.first(columns.TRIALS)
    if not tried or table.first(columns.TRIAL) or not table.is_numeric(outcome):
        return False
    # Beside ones and zeros, "attempts" or "total" may as well describe a single trial.
    return "trials" in fold(tried) or None in map(parse_flag, set(table.text(outcome)) - {""})


def is_wide(table: Table) -> bool:
    """Whether the table has agents on one side and campaigns on the other."""
    has_agents = table.first((*columns.AGENT, *columns.MODEL))
    if has_agents and table.first(columns.CAMPAIGN):
        return False
    per_trial = table.first((*OUTCOME_NAMES, *columns.TRIAL, "reward", "score"))
    return any(
        _FRACTION.fullmatch(cell) or (not per_trial and _DATE.fullmatch(cell))
        for name, cells in zip(table.columns[1:], table.cells[1:], strict=True)
        if fold(name) not in _NOT_CAMPAIGNS
        for cell in cells[:100]
    )


def read_counts(table: Table, batch: Batch) -> None:
    """Add a record for each row of successes and trials."""
    won = table.first((*columns.SUCCESSES, *OUTCOME_NAMES)) or ""
    if tried := table.first(columns.TRIALS):
        counts = list(zip(_whole(table, won), _whole(table, tried), strict=True))
    elif lost := table.first(columns.FAILURES):
        pairs = zip(_whole(table, won), _whole(table, lost), strict=True)
        counts = [(successes, successes + failures) for successes, failures in pairs]
    else:
        if table.is_numeric(won):
            table.require("trials")
        counts = _fractions(table, won)
    agents, campaigns = columns.agent_names(table), columns.campaign_names(table, batch)
    costs = columns.costs(table)
    for row, (successes, trials) in enumerate(counts):
        _check(successes, trials, table, row, won)
        if trials:
            batch.records.append(
                Record(
                    agents[row],
                    campaigns[row],
                    successes,
                    trials,
                    cost=costs[row],
                    weight=batch.weight,
                )
            )
        else:
            batch.left_out["rows with no trials"] += 1
    _warn_of_repeats(batch)


def read_wide(table: Table, batch: Batch) -> None:
    """Add a record for each cell like 2/3."""
    by_campaign = table.first(columns.CAMPAIGN)
    if by_campaign:
        sides = columns.campaign_names(table, batch)
    else:
        if not table.first((*columns.AGENT, *columns.MODEL)):
            batch.notes.append("the first column is taken to name the agents")
            table = columns.rename(table, {"agent": table.columns[0]})
        sides = columns.agent_names(table)
    if any(map(_FRACTION.fullmatch, sides)):
        problem = "the first column holds counts, so no column names the agents"
        raise InputError(problem, "Add a first column 'agent'.", table.path)
    labels = {*columns.AGENT, *columns.MODEL, *columns.EFFORT, *columns.CAMPAIGN}
    for name in table.columns:
        if fold(name) in labels:
            continue
        if fold(name) in _NOT_CAMPAIGNS or not any(
            _FRACTION.fullmatch(cell) or _DATE.fullmatch(cell) for cell in table.text(name)
        ):
            remarks = batch.notes if fold(name) in _NOT_CAMPAIGNS else batch.warnings
            remarks.append(f"the column {name!r} is not read as counts like 2/3")
            continue
        for row, (successes, trials) in enumerate(_fractions(table, name)):
            _check(successes, trials, table, row, name)
            agent, campaign = (name, sides[row]) if by_campaign else (sides[row], name)
            if trials:
                batch.records.append(
                    Record(agent, campaign, successes, trials, weight=batch.weight)
                )
    _warn_of_repeats(batch)


def _fractions(table: Table, column: str) -> list[tuple[int, int]]:
    counts = []
    for row, cell in enumerate(table.text(column)):
        if parts := _FRACTION.fullmatch(cell):
            counts.append((int(parts[1]), int(parts[2])))
        elif is_missing(cell):
            counts.append((0, 0))
        else:
            problem = f"{cell!r} is not a count like 2/3"
            if _DATE.fullmatch(cell):
                problem = f"{cell!r} looks like a count that a spreadsheet turned into a date"
            remedy = "Type it again as '2 of 3', which spreadsheets leave alone."
            raise InputError(problem, remedy, table.path, table.place(row, column))
    return counts


def _whole(table: Table, column: str) -> list[int]:
    values = table.numbers(column).tolist()
    for row, value in enumerate(values):
        if not (0 <= value <= MAX_TRIALS and value.is_integer()):
            remedy = f"Give a whole number from 0 to {MAX_TRIALS:,}."
            place = table.place(row, column)
            raise InputError(f"{value:g} is not a count", remedy, table.path, place)
    return [int(value) for value in values]


def _check(successes: int, trials: int, table: Table, row: int, column: str) -> None:
    if successes > trials:
        problem = f"{successes} successes are more than the {trials} trials"
        raise InputError(problem, "Correct the count.", table.path, table.place(row, column))


def _warn_of_repeats(batch: Batch) -> None:
    seen = set()
    for record in batch.records:
        if (pair := (record.agent, record.campaign)) in seen:
            batch.warnings.append(f"{pair[0]!r} has several counts on {pair[1]!r}; all are added.")
            return
        seen.add(pair)

"""How a trial ended, where that decides whether it counts."""

import re
from collections.abc import Callable
from dataclasses import replace

from labquota_base.tables import Table, is_missing, parse_flag
from priors.record.importers.batch import Batch
from priors.record.rules.base import OUTCOME_NAMES

TIMED_OUT = "timed out"
CRASHED = "crashed"
CANCELLED = "cancelled"
UNFINISHED = "unfinished"
INFRASTRUCTURE = "infrastructure error"
NO_OUTCOME = "no outcome"

_COUNTED = (None, TIMED_OUT, CRASHED)
_WORDS = {
    **dict.fromkeys(("timeout", "timedout", "timeouterror", "agenttimeouterror"), TIMED_OUT),
    **dict.fromkeys(("cancelled", "canceled", "cancellederror", "keyboardinterrupt"), CANCELLED),
    **dict.fromkeys(("unfinished", "running", "pending", "queued", "started"), UNFINISHED),
    **dict.fromkeys(("infraerror", "infrastructureerror"), INFRASTRUCTURE),
}
# Failures of the sandbox, the verifier or a model's provider, which say nothing about the agent.
_INFRASTRUCTURE_ERROR = re.compile(
    r"Api|API|RateLimit|Authentication|Network|Connection|Environment|Sandbox|Docker|Healthcheck"
    r"|Setup|Verifier|RewardFile|AddTestsDir|ModelNotFound"
)


def ending_of(text: str) -> str | None:
    """The ending that a status or the name of an exception stands for, if any."""
    return _WORDS.get(re.sub(r"[\s_-]", "", text.partition(":")[0].casefold()))


def is_infrastructure_error(exception: str) -> bool:
    """Whether the name of an exception points away from the agent."""
    return bool(_INFRASTRUCTURE_ERROR.search(exception.partition(":")[0]))


def drop_uncounted(table: Table, batch: Batch) -> tuple[Table, list[str | None]]:
    """The rows that count, and for each one whether it timed out or crashed."""
    outcome = table.first(OUTCOME_NAMES)
    endings: dict[int, str] = {}
    if outcome == table.find("resolved") and outcome:
        # Scores beside an empty outcome are those of a partial trial, so no rule may regrade them.
        _mark(endings, table.text(outcome), lambda cell: NO_OUTCOME if is_missing(cell) else None)
    infrastructure = table.find("infra_error")
    if (exception := table.find("exception")) and not infrastructure:
        _mark(endings, table.text(exception), _exception_ending)
    if infrastructure:
        _mark(endings, table.text(infrastructure), _infrastructure_ending)
    for column in filter(None, (outcome, table.find("status"))):
        _mark(endings, table.text(column), ending_of)
    if exception:
        _mark(endings, table.text(exception), ending_of)
    if exception and infrastructure:  # The table itself says that these were the agent's doing.
        errors = enumerate(table.text(exception))
        endings = {row: CRASHED for row, cell in errors if _states_an_error(cell)} | endings
    if not endings:
        return table, [None] * len(table)
    batch.left_out.update(ending for ending in endings.values() if ending not in _COUNTED)
    kept = [row for row in range(len(table)) if endings.get(row) in _COUNTED]
    table = table.take(kept)
    if outcome and any(map(ending_of, set(table.text(outcome)))):
        cells = list(table.cells)
        cells[table.columns.index(outcome)] = [
            "no" if ending_of(cell) else cell for cell in table.text(outcome)
        ]
        table = replace(table, cells=cells)
    return table, [endings.get(row) for row in kept]


def _exception_ending(cell: str) -> str | None:
    return INFRASTRUCTURE if is_infrastructure_error(cell) else None


def _infrastructure_ending(cell: str) -> str | None:
    return INFRASTRUCTURE if _states_an_error(cell) else None


def _states_an_error(cell: str) -> bool:
    """A cell holds either a flag or the error's own text."""
    return not is_missing(cell) and parse_flag(cell) is not False


def _mark(endings: dict[int, str], cells: list[str], classify: Callable[[str], str | None]) -> None:
    """Note each row's ending. A time-out on top of a reason to leave it out changes nothing."""
    found = {cell: ending for cell in set(cells) if (ending := classify(cell))}
    for row, cell in enumerate(cells if found else ()):
        if cell in found and (found[cell] != TIMED_OUT or endings.get(row) in (None, NO_OUTCOME)):
            endings[row] = found[cell]

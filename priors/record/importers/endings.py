"""How a trial ended, where that decides whether it counts."""

import re
from collections.abc import Callable
from dataclasses import replace

from labquota_base.tables import Table, is_missing, parse_flag
from priors.record.importers.batch import Batch
from priors.record.rules.base import OUTCOME_NAMES, SCORED_EXPORT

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
        endings = _rows(table.text(outcome), is_missing, NO_OUTCOME)
        if all(map(table.find, SCORED_EXPORT)):  # There a final score takes the outcome's place.
            final = table.flags("final", missing=True)
            endings = {row: ending for row, ending in endings.items() if not final[row]}
    infrastructure = table.find("infra_error")
    if (exception := table.find("exception")) and not infrastructure:
        endings |= _rows(table.text(exception), is_infrastructure_error, INFRASTRUCTURE)
    if infrastructure:
        endings |= _rows(table.text(infrastructure), _states_an_error, INFRASTRUCTURE)
    for column in filter(None, (outcome, table.find("status"), exception)):
        cells = table.text(column)
        named = {cell: ending for cell in set(cells) if (ending := ending_of(cell))}
        for row, cell in enumerate(cells if named else ()):
            # A time-out on top of a reason to leave a row out changes nothing.
            if cell in named and (
                named[cell] != TIMED_OUT or endings.get(row) in (None, NO_OUTCOME)
            ):
                endings[row] = named[cell]
    if exception and infrastructure:  # The table itself says that these were the agent's doing.
        endings = _rows(table.text(exception), _states_an_error, CRASHED) | endings
    if not endings:
        return table, [None] * len(table)
    batch.left_out.update(ending for ending in endings.values() if ending not in _COUNTED)
    kept = [row for row in range(len(table)) if endings.get(row) in _COUNTED]
    table = table.take(kept)
    if outcome and any(map(ending_of, set(table.text(outcome)))):
        columns = list(table.cells)
        columns[table.columns.index(outcome)] = [
            "no" if ending_of(cell) else cell for cell in table.text(outcome)
        ]
        table = replace(table, cells=columns)
    return table, [endings.get(row) for row in kept]


def _states_an_error(cell: str) -> bool:
    """A cell holds either a flag or the error's own text."""
    return not is_missing(cell) and parse_flag(cell) is not False


def _rows(cells: list[str], test: Callable[[str], bool], ending: str) -> dict[int, str]:
    """Gives an ending to each row whose cell passes a test."""
    passing = set(filter(test, set(cells)))
    return {row: ending for row, cell in enumerate(cells) if cell in passing}

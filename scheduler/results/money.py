"""What a study's agents cost, trial by trial."""

from collections.abc import Sequence
from dataclasses import dataclass

from scheduler.state.rehearsals import ended_keys
from scheduler.state.study_state import StudyState
from scheduler.state.trials import Trial
from scheduler.studyfile.schema import DOLLARS


@dataclass(frozen=True)
class TrialCost:
    """One trial of an agent that has a price or a harness.

    Attributes:
        cost: In the study's currency. None if it is neither reported nor priced.
        reported: Whether the cost is the harness's own figure, and not an estimate.
        transcripts: One for each start, by its path from the study file's folder.
    """

    agent: str
    campaign: str
    wave: int
    cost: float | None
    reported: bool
    input_tokens: int | None
    cached_tokens: int | None
    output_tokens: int | None
    transcripts: tuple[str, ...]
    rehearsal: bool


def currency_of(state: StudyState) -> str:
    return str(state.started.source.get("currency", DOLLARS))


def trial_costs(state: StudyState) -> tuple[TrialCost, ...]:
    """The cost of each trial and rehearsal that has begun. A voided trial's stays."""
    prices, costs = state.scheduler.prices, []
    ended = {key: Trial(key) for key in ended_keys(state)}
    for key, trial in (state.trials | ended | state.trials_and_rehearsals()).items():
        if trial.runs or key.agent in prices:
            cost = trial.reported_cost
            counts = [(r.input_tokens, r.cached_tokens, r.output_tokens) for r in trial.runs]
            counts = [each for each in counts if each[0] is not None]
            given, cached, written = (
                sum(each[kind] or 0 for each in counts) if counts else None for kind in range(3)
            )
            costs.append(
                TrialCost(
                    *key,
                    prices.get(key.agent) if cost is None else cost,
                    cost is not None,
                    given,
                    cached,
                    written,
                    tuple(run.transcript for run in trial.runs),
                    state.plan.is_rehearsal(key.wave),
                )
            )
    return tuple(costs)


def describe_money(costs: Sequence[TrialCost], spent: float, currency: str) -> str:
    """What these trials cost, beside what was `spent` on measurements. Empty if there are none."""
    if not costs:
        return ""
    total = sum(trial.cost or 0 for trial in costs)
    unknown = sum(trial.cost is None for trial in costs)
    estimated = sum(not trial.reported for trial in costs) - unknown
    doubts = [f"{n:,} {how}" for n, how in ((estimated, "estimated"), (unknown, "unknown")) if n]
    aside = f" (of {len(costs):,}, {' and '.join(doubts)})" if doubts else ""
    what = "trials and rehearsals" if any(trial.rehearsal for trial in costs) else "trials"
    return (
        f"The agents' {what} cost {total:,.2f} {currency}{aside}, which with the measurements "
        f"makes {total + spent:,.2f} {currency}."
    )

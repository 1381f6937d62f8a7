"""What a study's agents cost, trial by trial."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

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


def currency_of(state: StudyState) -> str:
    return str(state.started.source.get("currency", DOLLARS))


def prices_of(state: StudyState) -> dict[str, float]:
    """What each agent's trial costs: the mean over its finished trials, or else its `price`."""
    real = defaultdict(list)
    for trial in state.trials.values():
        if trial.finished and (cost := _reported(trial)) is not None:
            real[trial.key.agent].append(cost)
    means = {agent: fmean(costs) for agent, costs in real.items()}
    return dict(state.started.source.get("prices", {})) | means


def trial_costs(state: StudyState) -> tuple[TrialCost, ...]:
    """The cost of each trial that has begun. A voided trial's stays."""
    prices, costs = prices_of(state), []
    for key, trial in state.trials.items():
        if trial.runs or key.agent in prices:
            cost = _reported(trial)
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
    return (
        f"The agents' trials cost {total:,.2f} {currency}{aside}, which with the measurements "
        f"makes {total + spent:,.2f} {currency}."
    )


def _reported(trial: Trial) -> float | None:
    """The sum over a trial's runs, unless one of them used its model for an unknown cost."""
    costs = [run.cost for run in trial.runs if run.cost is not None or not run.fault]
    return sum(filter(None, costs), 0.0) if trial.runs and None not in costs else None

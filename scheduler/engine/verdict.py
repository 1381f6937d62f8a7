"""Who is best, and how sure that is."""

from dataclasses import dataclass
from statistics import fmean

from scheduler.engine.belief import Outlook
from scheduler.engine.beliefs.beta import BetaBelief
from scheduler.engine.scale import Scale
from scheduler.engine.scheduling import Scheduler

CLEAR_LEAD = 0.8  # A leader less likely than this to beat a rival has not been told from it.
NO_VERDICT = "No results are in, so there is no verdict yet."


@dataclass(frozen=True)
class Standing:
    """One agent in a verdict.

    Attributes:
        estimate: Its rate, which is its expected outcome or score, under the policy's belief.
        interval: The central 90% of that belief.
        beta_estimate: Its rate under the published belief.
        expected_regret: How far below the best it is expected to be.
        outcomes: Its finished full-budget trials, of which `resolved` passed both gates.
        withdrawn: Whether the operator took it out, so that it cannot be recommended.
        final_scores: Its finished trials on campaigns with a score, and `mean_score` their mean.
    """

    name: str
    estimate: float
    interval: tuple[float, float]
    beta_estimate: float
    p_best: float
    expected_regret: float
    trials: int
    outcomes: int
    resolved: int
    withdrawn: bool = False
    final_scores: int = 0
    mean_score: float | None = None


@dataclass(frozen=True)
class Verdict:
    """A recommendation.

    Attributes:
        lead_interval: The central 90% for its lead over the runner-up.
        too_close: The rivals that the evidence has not told from it.
        either_will_do: Whether choosing any of those would also cost little.
        sentence: The verdict in plain words.
        scale: In a study with scores, the units in which to show rates.
    """

    recommended: str
    p_best: float
    expected_regret: float
    runner_up: str | None
    lead_interval: tuple[float, float] | None
    too_close: tuple[str, ...]
    either_will_do: bool
    sentence: str
    agents: tuple[Standing, ...]
    scale: Scale | None = None


def verdict_of(scheduler: Scheduler) -> Verdict:
    """The verdict on the evidence so far."""
    names, outlook = scheduler.plan.agents, scheduler.belief.outlook()
    leader, runner_up = outlook.leader, outlook.runner_up
    if runner_up in scheduler.plan.withdrawn:
        runner_up = None
    beats = (outlook.draws[:, [leader]] > outlook.draws).mean(axis=0)
    close = [i for i in range(len(names)) if i != leader and beats[i] < CLEAR_LEAD]
    close.sort(key=lambda i: outlook.regrets[i])
    tolerance = scheduler.plan.tolerance
    either = (
        bool(close) and outlook.regret < tolerance and outlook.regrets[close[-1]] < 3 * tolerance
    )
    scale, sentence = scheduler.plan.scale, NO_VERDICT
    if scheduler.evidence.updates:
        sentence = _sentence(names, outlook, close, bool(either), scale)
        if scale:
            sentence = f"{_finding(names, outlook, runner_up, scale)} {sentence}"
    return Verdict(
        recommended=names[leader],
        p_best=float(outlook.p_best[leader]),
        expected_regret=outlook.regret,
        runner_up=None if runner_up is None else names[runner_up],
        lead_interval=None if runner_up is None else outlook.interval(leader, over=runner_up),
        too_close=tuple(names[i] for i in close),
        either_will_do=bool(either),
        sentence=sentence,
        agents=_standings(scheduler, outlook),
        scale=scale,
    )


def _standings(scheduler: Scheduler, outlook: Outlook) -> tuple[Standing, ...]:
    published, traces = BetaBelief(scheduler.plan), scheduler.evidence.traces()
    outcomes: list[list[bool | None]] = [[] for _ in scheduler.plan.agents]
    scores: list[list[float]] = [[] for _ in scheduler.plan.agents]
    for trace in traces:
        published.observe(trace)
        outcomes[trace.agent].append(trace.outcome)
        if trace.final:
            scores[trace.agent].append(trace.score or 0.0)
    whole, withdrawn = scheduler.belief.outlook_with_withdrawn(), scheduler.plan.withdrawn
    return tuple(
        Standing(
            name=name,
            estimate=float(whole.estimates[i]),
            interval=whole.interval(i),
            beta_estimate=float(published.estimates[i]),
            p_best=float(outlook.p_best[i]),
            expected_regret=float((whole if i in withdrawn else outlook).regrets[i]),
            trials=len(outcomes[i]),
            outcomes=len(outcomes[i]) - outcomes[i].count(None),
            resolved=outcomes[i].count(True),
            withdrawn=i in withdrawn,
            final_scores=len(scores[i]),
            mean_score=fmean(scores[i]) if scores[i] else None,
        )
        for i, name in enumerate(scheduler.plan.agents)
    )


def _finding(names: tuple[str, ...], outlook: Outlook, runner_up: int | None, scale: Scale) -> str:
    """What the leader achieves, give or take half the width of its 90% interval."""
    leader, estimates = outlook.leader, outlook.estimates
    low, high = outlook.interval(leader)
    result = scale.with_error(estimates[leader], (high - low) / 2)
    text = f"{names[leader]} {'finds' if scale.name else 'scores'} {result}"
    if runner_up is None:
        return f"{text}."
    lead = scale.gap(estimates[leader] - estimates[runner_up])
    return f"{text}, {lead} {'more' if scale.best > scale.worst else 'less'} than the next."


def _sentence(
    names: tuple[str, ...], outlook: Outlook, close: list[int], either: bool, scale: Scale | None
) -> str:
    leader = names[outlook.leader]
    if len(names) == 1:
        return f"{leader} is the only agent, so there is nothing to compare."
    chance = outlook.p_best[outlook.leader]
    odds = "over 99%" if chance > 0.99 else f"{chance:.0%}"
    regret = scale.gap(outlook.regret) if scale else f"{outlook.regret:.3f}"
    opening = (
        f"{leader} is recommended: its chance of being the best is {odds}, and the expected "
        f"regret is {regret}."
    )
    if not close:
        return opening
    rivals = [names[i] for i in close[:3]] + ([f"{len(close) - 3} more"] if close[3:] else [])
    group = f"{', '.join([leader, *rivals[:-1]])} and {rivals[-1]}"
    if either:
        which = "either" if len(close) == 1 else "any of them"
        return f"{opening} {group} are too close to call, and {which} will do."
    return f"{opening} The evidence does not yet separate {group}, and the gap may matter."

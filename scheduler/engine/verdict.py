"""The answer to a study's goal, and how sure it is."""

from dataclasses import dataclass
from statistics import fmean

from scheduler.engine.belief import Outlook
from scheduler.engine.beliefs.beta import BetaBelief
from scheduler.engine.goals import Challenge, Top
from scheduler.engine.plan import Plan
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
class Answer:
    """The answer to a study's goal.

    Attributes:
        kind: The goal: `best`, `top` or `challenge`.
        agents: The best agent, the top k, or the champion unless a newcomer has beaten it.
        probability: The chance that this answer is right.
    """

    kind: str
    agents: tuple[str, ...]
    probability: float


@dataclass(frozen=True)
class Verdict:
    """A recommendation.

    Attributes:
        lead_interval: The central 90% for its lead over the runner-up.
        too_close: The rivals that the evidence has not told from it.
        either_will_do: Whether choosing any of those would also cost little.
        sentence: The verdict in plain words.
        scale: In a study with scores, the units in which to show rates.
        answer: The answer to the study's goal. `recommended` is the first of its agents.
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
    answer: Answer | None = None


def verdict_of(scheduler: Scheduler) -> Verdict:
    """The verdict on the evidence so far."""
    names, outlook = scheduler.plan.agents, scheduler.belief.outlook()
    leader, runner_up = outlook.leader, outlook.runner_up
    if runner_up in scheduler.plan.withdrawn:
        runner_up = None
    beats = outlook.goal.margins(outlook.draws, outlook.answer)
    close = [i for i, share in enumerate((beats > 0).mean(axis=0)) if share < CLEAR_LEAD]
    close.sort(key=lambda i: outlook.regrets[i])
    tolerance = scheduler.plan.tolerance
    either = (
        outlook.goal == Top()
        and bool(close)
        and outlook.regret < tolerance
        and outlook.regrets[close[-1]] < 3 * tolerance
    )
    scale, sentence = scheduler.plan.scale, NO_VERDICT
    if scheduler.evidence.updates:
        sentence = _sentence(scheduler.plan, outlook, close, bool(either))
        if scale and outlook.goal == Top():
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
        answer=Answer(
            scheduler.plan.settings.goal.kind,
            tuple(names[i] for i in outlook.answer),
            outlook.probability,
        ),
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


def _sentence(plan: Plan, outlook: Outlook, close: list[int], either: bool) -> str:
    names, scale = plan.agents, plan.scale
    if len(names) == 1:
        return f"{names[0]} is the only agent, so there is nothing to compare."
    odds = "over 99%" if outlook.probability > 0.99 else f"{outlook.probability:.0%}"
    regret = scale.gap(outlook.regret) if scale else f"{outlook.regret:.3f}"
    opening = f"{_claim(plan, outlook.answer)} is {odds}, and the expected regret is {regret}."
    if not close:
        return opening
    rivals = [names[i] for i in close[:3]] + ([f"{len(close) - 3} more"] if close[3:] else [])
    group = _listed([names[outlook.answer[-1]], *rivals])
    if either:
        which = "either" if len(close) == 1 else "any of them"
        return f"{opening} {group} are too close to call, and {which} will do."
    return f"{opening} The evidence does not yet separate {group}, and the gap may matter."


def _claim(plan: Plan, answer: tuple[int, ...]) -> str:
    """The answer, and what its chance is a chance of."""
    goal, chosen = plan.goal, _listed([plan.agents[i] for i in answer])
    if not isinstance(goal, Challenge):
        if goal.k == 1:
            return f"{chosen} is recommended: its chance of being the best"
        return f"{chosen} should go on: their chance of being the best {goal.k}"
    margin = plan.scale.gap(goal.margin) if plan.scale else f"{goal.margin:g}"
    it = f"the champion, {plan.agents[goal.champion]}" + (f", by {margin}" if goal.margin else "")
    if answer != (goal.champion,):
        return f"{chosen} beats {it}: the chance that this is right"
    newcomers = [plan.agents[i] for i in goal.newcomers if i not in plan.withdrawn]
    verb = "do" if newcomers[1:] else "does"
    return f"{_listed(newcomers)} {verb} not beat {it}: the chance that this is right"


def _listed(names: list[str]) -> str:
    return f"{', '.join(names[:-1])} and {names[-1]}" if names[1:] else names[0]

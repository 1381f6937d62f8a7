"""The answer to a study's goal, and how sure it is."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Literal

from scheduler.engine.beliefs.beta import BetaBelief
from scheduler.engine.comparison import Basis, Comparison, Contenders
from scheduler.engine.evidence import Trace
from scheduler.engine.goals import Top
from scheduler.engine.plan import Plan
from scheduler.engine.scale import Scale
from scheduler.engine.scheduling import Scheduler
from scheduler.engine.verdict_text import VerdictText

CLEAR_LEAD = 0.8  # A leader less likely than this to beat a rival has not been told from it.

Status = Literal["none", "nobody_passed", "tie", "close", "clear"]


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
        basis: `live` if it has live results, `record` if it has only a record, `silent` if it has
            had quotas but placed no order, and else `none`.
        rank: Its place, which equals share. None if it is withdrawn, silent or has no basis.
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
    basis: Basis = "live"
    rank: int | None = None

    @property
    def unranked(self) -> str:
        """Why it has no rank, if it has none."""
        words = {"none": "no results", "silent": "never ordered"}
        return "withdrawn" if self.withdrawn else words.get(self.basis, "")


@dataclass(frozen=True)
class Answer:
    """The answer to a study's goal.

    Attributes:
        kind: The goal: `best`, `top` or `challenge`.
        agents: The best agent, the top k, or the champion unless a newcomer has beaten it.
            It is empty while there is no answer.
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
        answer: The answer to the study's goal. `recommended` is the first of its agents, and
            means nothing while it has none.
        status: `none` if there is no answer yet, `nobody_passed` if every finished trial failed,
            `tie`, `close` if some rival is too close, and else `clear`.
        tied: The agents that are level for the last place in the answer, if it cannot take all.
        nearest: If nobody passed, the agents that came nearest.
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
    status: Status = "clear"
    tied: tuple[str, ...] = ()
    nearest: tuple[str, ...] = ()

    @property
    def in_order(self) -> list[Standing]:
        """The agents by rank, and then those that have none."""
        return sorted(self.agents, key=lambda a: (a.withdrawn, a.rank is None, a.rank))


def verdict_of(scheduler: Scheduler) -> Verdict:
    """The verdict on the evidence so far."""
    plan, traces = scheduler.plan, scheduler.evidence.traces()
    names, contenders = plan.agents, Contenders(plan, scheduler.evidence)
    outlook = contenders.compare(scheduler.belief.outlook())
    leader, runner_up = outlook.leader, outlook.runner_up
    leads = (outlook.goal.margins(outlook.draws, outlook.answer) > 0).mean(axis=0)
    close = sorted(
        (i for i in outlook.ranked if leads[i] < CLEAR_LEAD), key=outlook.regrets.__getitem__
    )
    status = _status(plan, contenders, outlook, traces) or ("close" if close else "clear")
    either = bool(
        outlook.goal == Top()
        and status in ("tie", "close")
        and outlook.regret < plan.tolerance
        and all(outlook.regrets[i] < 3 * plan.tolerance for i in close)
    )
    text, nearest = VerdictText(plan, outlook, contenders.bases), []
    if status == "none":
        sentences = [text.no_answer(bool(traces))]
    elif status == "nobody_passed":
        nearest = _nearest(traces, outlook.ranked)
        sentences = [text.nobody_passed(traces, nearest)]
        sentences += [text.answer(close, either)] * (outlook.goal != Top())
    else:
        sentences = [text.answer(close, either)]
    if traces:
        sentences += text.gaps()
    answer = () if status == "none" else tuple(names[i] for i in outlook.answer)
    return Verdict(
        recommended=names[leader],
        p_best=float(outlook.p_best[leader]),
        expected_regret=outlook.regret,
        runner_up=None if runner_up is None else names[runner_up],
        lead_interval=None if runner_up is None else outlook.interval(leader, over=runner_up),
        too_close=tuple(names[i] for i in close),
        either_will_do=either,
        sentence=" ".join(sentences),
        agents=_standings(scheduler, contenders, outlook),
        scale=plan.scale,
        answer=Answer(plan.settings.goal.kind, answer, outlook.probability if answer else 0.0),
        status=status,
        tied=tuple(names[i] for i in outlook.tied if answer),
        nearest=tuple(dict.fromkeys(names[trace.agent] for trace in nearest)),
    )


def _status(
    plan: Plan, contenders: Contenders, outlook: Comparison, traces: Sequence[Trace]
) -> Status | None:
    """Why no agent can simply be named, if that is so."""
    goal, ranked = outlook.goal, set(outlook.ranked)
    left_out = len(ranked) < len(plan.agents) - len(plan.withdrawn)
    unopposed = isinstance(goal, Top) and left_out and len(ranked) == goal.k
    if "live" not in contenders.bases or not goal.has_answer(ranked) or unopposed:
        return "none"
    outcomes = {trace.outcome for trace in traces if trace.ordered} - {None}
    by_record = any(contenders.bases[i] == "record" for i in outlook.answer)
    if outcomes == {False} and not (plan.has_scores or by_record):
        return "nobody_passed"
    return "tie" if outlook.tied else None


def _nearest(traces: Sequence[Trace], ranked: Sequence[int]) -> list[Trace]:
    """The failed trials whose weaker gate score is the highest, if that is above 0."""
    failed = [t for t in traces if t.outcome is False and t.agent in ranked and t.weaker_score]
    highest = max((trace.weaker_score for trace in failed), default=0)
    return [trace for trace in failed if trace.weaker_score == highest]


def _standings(
    scheduler: Scheduler, contenders: Contenders, outlook: Comparison
) -> tuple[Standing, ...]:
    published, traces = BetaBelief(scheduler.plan), scheduler.evidence.traces()
    outcomes: list[list[bool | None]] = [[] for _ in scheduler.plan.agents]
    scores: list[list[float]] = [[] for _ in scheduler.plan.agents]
    for trace in traces:
        published.observe(trace)
        outcomes[trace.agent].append(trace.outcome)
        if trace.final:
            scores[trace.agent].append(trace.score or 0.0)
    whole = contenders.compare(scheduler.belief.outlook_with_withdrawn())
    withdrawn = scheduler.plan.withdrawn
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
            basis=contenders.bases[i],
            rank=outlook.rank(i),
        )
        for i, name in enumerate(scheduler.plan.agents)
    )

"""`race` with one idea taken out or put in, to show what each is worth."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from labquota_base.arrays import Floats
from priors.record.records import Record
from scheduler.engine.evidence import Trace
from scheduler.engine.plan import Plan
from scheduler.engine.policies.even import Full
from scheduler.engine.policies.race_v2.belief import SkillBelief
from scheduler.engine.policies.race_v2.funding import RealCostPlan, trial_worth
from scheduler.engine.policies.race_v2.policy import Race
from scheduler.engine.policies.race_v2.results import Entry
from scheduler.engine.policies.race_v2.worth import TrialWorth
from scheduler.engine.policies.rivals import Thompson
from scheduler.engine.policy import Allocation, RoundView


def _half_time_scores(view: RoundView) -> dict[int, float]:
    """The discovery score of each trial on track, in the round after half-time; else nothing."""
    if view.round != view.shape.rounds // 2 + 1:
        return {}
    traces = (view.evidence.trials(i, view.campaign)[view.wave] for i in view.can_finish)
    return {trace.agent: trace.discovery or 0.0 for trace in traces}


class Assuming(Race):
    """`race` under other `Assumptions`."""

    def __init__(self, changes: dict[str, Any]) -> None:
        super().__init__()
        self.assumptions = replace(self.assumptions, **changes)


class _Coarser(SkillBelief):
    def __init__(self, plan: Plan, keeps_weaker: bool) -> None:
        self._keeps_weaker = keeps_weaker
        super().__init__(replace(plan, records=tuple(map(self._coarse_record, plan.records))))

    def _weaker(self, *scores: float | None) -> float | None:
        known = [score for score in scores if score is not None and self._keeps_weaker]
        return min(known, default=None)

    def _coarse_record(self, record: Record) -> Record:
        weaker = self._weaker(record.discovery, record.learning)
        return replace(record, discovery=weaker, learning=None)

    def _entry(self, trace: Trace) -> Entry:
        entry = super()._entry(trace)
        return Entry(*entry[:4], self._weaker(entry.discovery, entry.learning))


class Coarser(Race):
    """Reads only outcomes, or with `keeps_weaker` one score for both gates."""

    def __init__(self, keeps_weaker: bool) -> None:
        super().__init__()
        self.keeps_weaker = keeps_weaker

    def make_belief(self, plan: Plan) -> SkillBelief:
        undeferred = tuple(replace(shape, deferred=0) for shape in plan.campaigns)
        return _Coarser(replace(plan, campaigns=undeferred), self.keeps_weaker)


class _FullSizePlan(RealCostPlan):
    def _appraise(self, view: RoundView, campaigns: Sequence[int]) -> tuple[TrialWorth, Floats]:
        return trial_worth(view), self._costs


class FullSize(Race):
    """Ranks trials by their full size, whatever they share."""

    joint_plan = _FullSizePlan


class Finishing(Race):
    """Finishes even the trials that can no longer pass."""

    ends_lost_trials = False


class OneCampaignAtATime(Race):
    """Plans each campaign by itself, so it cannot prefer one campaign to another."""

    def allocate_together(self, views: Iterator[RoundView]) -> Iterator[Allocation]:
        return (self.allocate(replace(view, opening=(view.campaign,))) for view in views)


class ThompsonAllocation(Thompson):
    """The belief of `race`, with top-two Thompson sampling to allocate."""

    def make_belief(self, plan: Plan) -> Any:
        return SkillBelief(plan)


class Dropping(Race):
    """Drops a trial that has less than a fifth of the hits that it needs at half-time."""

    def allocate(self, view: RoundView) -> Allocation:
        if scores := _half_time_scores(view):
            on_course = [agent for agent, score in scores.items() if score >= 0.2]
            return view.fund(on_course, "on course", "too few hits at half-time")
        return super().allocate(view)


class _FinishedOnly(SkillBelief):
    def _absorb(self, trace: Trace) -> bool:
        return trace.result is not None and super()._absorb(trace)


class FullThenPooled(Full):
    """Full evaluation, ranked by the belief of `race`.

    Args:
        drop: Finish only the trials that look better than the median at half-time.
        use_unfinished: Whether the belief uses the trials that were not finished.
    """

    def __init__(self, drop: bool = False, use_unfinished: bool = True) -> None:
        self.drop = drop
        self.use_unfinished = use_unfinished

    def make_belief(self, plan: Plan) -> SkillBelief:
        return (SkillBelief if self.use_unfinished else _FinishedOnly)(plan)

    def allocate(self, view: RoundView) -> Allocation:
        if self.drop and (scores := _half_time_scores(view)):
            ranked = sorted(view.rng.permutation(list(scores)).tolist(), key=lambda i: -scores[i])
            return view.fund(ranked[: (len(ranked) + 1) // 2], "ahead", "behind at half-time")
        return super().allocate(view)

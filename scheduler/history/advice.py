"""The next round's quotas, for a lab that runs its own rounds."""

import math
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Literal

from scheduler.engine.policy import Allocation
from scheduler.engine.registry import make_policy
from scheduler.engine.scheduling import Scheduler
from scheduler.engine.verdict import Verdict, verdict_of
from scheduler.history.resting import resting_campaigns
from scheduler.history.rounds import LabHistory
from scheduler.state.events import Ending
from scheduler.state.machine import ending_of
from scheduler.state.timetable import Timetable, claim_of
from scheduler.studyfile.study import Study


@dataclass(frozen=True)
class NextRound:
    """What one campaign should do now.

    Attributes:
        status: "open" if the round should be run, "resting" if no wave should start for now,
            "finished" if the campaign has used its waves or the study is over.
    """

    campaign: str
    status: Literal["open", "resting", "finished"]
    wave: int | None
    round: int | None
    quotas: dict[str, int]
    reasons: dict[str, str]


@dataclass(frozen=True)
class Advice:
    """Each campaign's next round, and the verdict so far.

    Attributes:
        ending: Why the study is over, if it is.
        budget_left: What is left before these rounds, if there is a budget.
    """

    policy: str
    rounds: tuple[NextRound, ...]
    ending: Ending | None
    budget_left: float | None
    verdict: Verdict
    warnings: tuple[str, ...]

    @property
    def quotas(self) -> dict[str, dict[str, int]]:
        """By campaign and agent."""
        return {each.campaign: each.quotas for each in self.rounds}

    def to_json(self) -> dict[str, Any]:
        """The JSON of `labquota allocate`."""
        return {
            "policy": self.policy,
            "quotas": self.quotas,
            "reasons": {each.campaign: each.reasons for each in self.rounds},
            "campaigns": [
                {"name": r.campaign, "status": r.status, "wave": r.wave, "round": r.round}
                for r in self.rounds
            ],
            "finished": self.ending is not None,
            "ending": self.ending,
            "budget_left": self.budget_left,
            **asdict(self.verdict),
            "warnings": list(self.warnings),
        }


def advise(study: Study, history_file: Path | None) -> Advice:
    """Allocate the next round of every campaign together, as `run` would after this history."""
    plan, settings = study.plan(), study.settings
    history = LabHistory(plan, study.campaigns, history_file)
    scheduler = Scheduler(plan, make_policy(settings.policy, settings.options))
    for trace in history.traces:
        scheduler.observe(trace)
    timetable = Timetable(plan, history.clocks)
    unspent = left = math.inf if settings.budget is None else settings.budget - history.spent
    resting = resting_campaigns(plan, history)
    opening = [number for number in timetable.due() if number not in resting]
    rounds = []
    for number, (shape, clock) in enumerate(zip(plan.campaigns, history.clocks, strict=True)):
        if timetable.is_finished(number):
            reasons = dict.fromkeys(plan.agents, "the campaign has used all of its waves")
            nothing = dict.fromkeys(plan.agents, 0)
            rounds.append(NextRound(shape.name, "finished", None, None, nothing, reasons))
            continue
        if number in resting:
            quotas, why = Allocation([0] * len(plan.agents), resting[number])
        else:
            together = tuple(opening[opening.index(number) :])
            quotas, why = scheduler.allocate(number, timetable.clocks, together, left)
        shares = dict(zip(plan.agents, quotas, strict=True))
        reasons = dict(zip(plan.agents, why, strict=True))
        if timetable.would_rest(number, quotas):
            rounds.append(NextRound(shape.name, "resting", None, None, shares, reasons))
            continue
        opened = timetable.open(number, quotas)
        left -= claim_of(shape, opened.opened, quotas)
        rounds.append(NextRound(shape.name, "open", clock.wave, opened.opened, shares, reasons))
    ending = None
    if all(each.status != "open" for each in rounds):
        ending = ending_of(scheduler, history.clocks, left)
        rounds = [replace(each, status="finished") for each in rounds]
    return Advice(
        policy=settings.policy,
        rounds=tuple(rounds),
        ending=ending,
        budget_left=None if settings.budget is None else unspent,
        verdict=verdict_of(scheduler),
        warnings=(*study.warnings, *history.warnings),
    )

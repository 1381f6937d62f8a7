"""The next round's quotas, for a lab that runs its own rounds."""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Literal

from scheduler.engine.comparison import Contenders
from scheduler.engine.registry import make_policy
from scheduler.engine.scheduling import NO_ROOM
from scheduler.engine.verdict import Verdict, verdict_of
from scheduler.history.rounds import LabHistory
from scheduler.state import events as ev
from scheduler.state.study_state import StudyState
from scheduler.state.transitions import apply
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
    ending: ev.Ending | None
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
    policy = make_policy(settings.policy, settings.options)
    state = StudyState(ev.StudyStarted(plan, policy.version), policy)
    _apply_history(state, history.rounds)
    nothing = dict.fromkeys(plan.agents, 0)
    used_up = dict.fromkeys(plan.agents, "the campaign has used all of its waves")
    rounds = {
        n: NextRound(n, "finished", None, None, nothing, used_up) for n in plan.campaign_names
    }
    reasons = dict(state.resting)
    for number in filter(state.awaits_period, range(len(plan.campaigns))):
        reasons[number] = dict.fromkeys(plan.agents, NO_ROOM)
    contenders = Contenders(plan, state.scheduler.evidence)
    for decision in state.decide(state.ready()):
        if isinstance(decision, ev.CampaignRested):
            apply(state, decision)
            reasons[plan.campaign_numbers[decision.campaign]] = decision.reasons
        else:
            name, place = decision.campaign, (decision.wave, decision.round)
            why = contenders.with_ties(decision.quotas, decision.reasons)
            rounds[name] = NextRound(name, "open", *place, decision.quotas, why)
    conclusion = state.conclusion()
    for number, why in reasons.items():
        name = plan.campaign_names[number]
        rounds[name] = replace(
            rounds[name], status="finished" if conclusion else "resting", reasons=why
        )
    return Advice(
        policy=settings.policy,
        rounds=tuple(rounds.values()),
        ending=conclusion.reason if conclusion else None,
        budget_left=None if settings.budget is None else state.budget_left,
        verdict=verdict_of(state.scheduler),
        warnings=(*study.warnings, *history.warnings, *_overflows(state, rounds)),
    )


def _overflows(state: StudyState, rounds: Mapping[str, NextRound]) -> Iterator[str]:
    """Trials that have started keep their quotas, even if one period cannot hold them all."""
    for name, lab in state.labs.items():
        wells = 0
        for campaign in lab.campaigns:
            advised, shape = rounds[campaign.name], campaign.shape
            wells += sum(advised.quotas.values()) * shape.replicates
            wells += shape.wave_wells if advised.round == 1 else 0
        if wells > lab.limit.capacity:
            yield (
                f"These rounds take up to {wells:,} wells, and {name} has {lab.limit.capacity:,} "
                "in a period. Measure the rest in later periods, before you ask again."
            )


def _apply_history(state: StudyState, rounds: Sequence[Sequence[ev.RoundReported]]) -> None:
    """A history has no row for a rest, so the policy is asked at each step where `run` would."""
    queues = dict(zip(state.plan.campaign_names, map(deque, rounds), strict=True))
    while any(queues.values()) and (step := _next_step(state, queues)):
        for event in step:
            apply(state, event)
            if isinstance(event, ev.RoundReported):
                queues[event.campaign].popleft()
    # If the lab has not kept its campaigns in step, none of them rests.
    for queue in queues.values():
        for event in queue:
            apply(state, event)
            state.resting.clear()


def _next_step(
    state: StudyState, queues: dict[str, deque[ev.RoundReported]]
) -> list[ev.CampaignRested | ev.RoundReported]:
    """The rests and rounds that come next if the campaigns are in step, and else nothing."""
    step: list[ev.CampaignRested | ev.RoundReported] = []
    for decision in state.decide(state.ready()):
        queue = queues[decision.campaign]
        if isinstance(decision, ev.CampaignRested):
            step.append(decision)
        elif queue and (queue[0].wave, queue[0].round) == (decision.wave, decision.round):
            step.append(queue[0])
        else:
            return []
    # A round that funds someone ends only after all have opened.
    return sorted(step, key=lambda e: isinstance(e, ev.RoundReported) and any(e.quotas))

"""Gives a banked study its twins, has it pay for them, and answers its rehearsals."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from priors.record.records import Record
from scheduler.campaigns.campaign import Campaign
from scheduler.engine.plan import Plan
from scheduler.state import events as ev
from scheduler.state.rehearsals import next_draw, next_key
from scheduler.state.study_state import StudyState
from scheduler.state.transitions import apply
from simulations.rehearsals.bank import BankedTwin, build_twins
from simulations.sources.bank import Bankable
from simulations.sources.lockstep import MEASURED

TwinUse = Literal["paid", "record", "earned"]
COPIES = 3
PAID_TRIALS = 2
EARNED_TRIALS = 0, 1, 2, 4


class TwinBank:
    """The twins of a source's campaigns. Each is read, or else made, when it is first used."""

    def __init__(self, campaigns: Sequence[Campaign], roster: Sequence[Bankable]) -> None:
        self.twins = {
            (number, trials, copy): BankedTwin(campaign, roster, trials, copy)
            for number, campaign in enumerate(campaigns)
            for trials in EARNED_TRIALS
            for copy in range(COPIES)
        }
        self._rehearsals: dict[tuple[BankedTwin, int], list[list[ev.Progress]]] = {}

    def build(self, draws: int, jobs: int = -1) -> None:
        """Bank the rehearsals on all twins beforehand, on several cores."""
        build_twins([twin for twin in self.twins.values() if twin.twin.has_enough], draws, jobs)

    def rehearsals(self, twin: BankedTwin, draws: int) -> list[list[ev.Progress]]:
        """By agent of the roster, and then by draw."""
        if (twin, draws) not in self._rehearsals:
            self._rehearsals[twin, draws] = twin.rehearsals(draws)
        return self._rehearsals[twin, draws]


class StudyTwins:
    """The banked twins of one study. Every policy gets the same twins and draws.

    Args:
        chosen: The place in the roster of each of the study's agents.
        use: "paid" gives each campaign one twin from the start, and the study first pays for the
            trials that fed it. "record" does so too, and puts all rehearsals into the record.
            "earned" has a live study's timing: a twin comes once the study's own trials have
            ordered as much as those that fed it, and stands for a twin of those.
    """

    def __init__(self, bank: TwinBank, chosen: Sequence[int], plan: Plan, use: TwinUse) -> None:
        self._bank, self._use, self._draws = bank, use, plan.settings.rehearsals
        self._rosters = dict(zip(plan.agents, chosen, strict=True))
        rng = plan.rng("twins")
        self._copies = rng.integers(COPIES, size=len(plan.campaigns)).tolist()
        self._orders = [rng.permutation(self._draws).tolist() for _ in plan.campaigns]
        self._latest: dict[int, BankedTwin] = {}

    def with_record(self, plan: Plan) -> Plan:
        """The plan, with the rehearsals as further recorded trials if that is their use."""
        if self._use != "record":
            return plan
        records = [
            _recorded(agent, name, scores)
            for number, name in enumerate(plan.campaign_names)
            for agent, place in self._rosters.items()
            for scores in self._bank.rehearsals(self._twin(number), self._draws)[place]
        ]
        return replace(plan, records=(*plan.records, *records))

    def pay(self, state: StudyState) -> list[ev.TwinPaidFor]:
        """Charge a new study for the trials that fed its twins, as far as it can pay."""
        payments = []
        for campaign in state.campaigns if self._use != "earned" else ():
            twin, shape = self._twin(campaign.number), campaign.shape
            ordered = [design for design, _ in twin.feed.wells[shape.fresh_seeds :]]
            wells = shape.fresh_seeds + len(set(ordered) if shape.sharing == "study" else ordered)
            if self._use == "record" or state.affords(wells, shape):
                readings = dict.fromkeys(ordered, MEASURED)
                paid = twin.feed.ordered, readings, wells * shape.replicates
                payments.append(ev.TwinPaidFor(shape.name, *paid))
                apply(state, payments[-1])
                if self._use == "paid":
                    self._offer(state, campaign.number, twin)
        return payments

    def rehearse(self, state: StudyState, opening: Sequence[int]) -> bool:
        """Give the policy the rehearsals that it wants before these campaigns open, if any."""
        before = len(state.scheduler.evidence.rehearsals)
        for number in opening if self._use == "earned" else ():
            campaign = state.campaigns[number]
            if not state.clocks[number].opened:
                done = campaign.ordered / campaign.shape.full_budget
                trials = max(each for each in EARNED_TRIALS if each <= done)
                self._offer(state, number, self._twin(number, trials))
        while ordered := state.decide_rehearsals(opening):
            apply(state, ordered)
            for name, counts in ordered.counts.items():
                number = state.plan.campaign_numbers[name]
                scores = self._bank.rehearsals(self._latest[number], self._draws)
                for agent, count in counts.items():
                    key, own = next_key(state, agent, name), scores[self._rosters[agent]]
                    first = next_draw(state, key)[1] - 1
                    for wave, draw in enumerate(self._orders[number][first:][:count], key.wave):
                        apply(state, ev.RehearsalEnded(name, agent, wave, own[draw]))
        return len(state.scheduler.evidence.rehearsals) > before

    def _twin(self, number: int, trials: int = PAID_TRIALS) -> BankedTwin:
        return self._bank.twins[number, trials, self._copies[number]]

    def _offer(self, state: StudyState, number: int, twin: BankedTwin) -> None:
        if self._latest.get(number) is not twin and twin.twin.has_enough:
            self._latest[number] = twin
            apply(state, ev.TwinFitted(twin.campaign.name, len(twin.twin.readings)))


def _recorded(agent: str, campaign: str, scores: ev.Progress) -> Record:
    if scores.score is not None:
        return Record(agent, campaign, scores.score, scored=True)
    return Record(agent, campaign, int(bool(scores.outcome)), 1, scores.discovery, scores.learning)

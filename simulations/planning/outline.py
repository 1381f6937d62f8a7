"""All that a forecast needs of a study: its sizes, prices and times."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from scheduler.campaigns.campaign import Campaign
from scheduler.engine.plan import LabLimit, Plan
from scheduler.studyfile.durations import seconds_of
from scheduler.studyfile.schema import DEFAULT_PERIOD, DOLLARS
from scheduler.studyfile.study import Study

DAY = seconds_of("1d")
USUAL_NEED = 0.25  # The share of a trial's designs that an "auto" gate is taken to ask for.


class CampaignOutline(NamedTuple):
    """What a forecast needs of a campaign besides its shape.

    Attributes:
        pool: How many designs it offers, or 0 if trials are unlikely to order the same one.
        turnaround: The days that its lab takes for a job.
        deadline: The days that its agents have to order.
        unprepared: The wells that have yet to be measured before its first round.
    """

    pool: int
    turnaround: float = 1.0
    deadline: float = 0.0
    unprepared: int = 0


@dataclass(frozen=True)
class Outline:
    """A study without its tables and agents.

    Attributes:
        prompt: The agents that run inside labquota, and so order at once.
        notes: What had to be assumed.
    """

    plan: Plan
    campaigns: tuple[CampaignOutline, ...]
    prompt: frozenset[str] = frozenset()
    currency: str = DOLLARS
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, study: Study) -> "Outline":
        """The outline of a study whose tables need not have values, nor its gates needs."""
        plan = replace(study, campaigns=tuple(map(_with_needs, study.campaigns))).plan()
        pairs = zip(plan.campaigns, study.campaigns, strict=True)
        shapes = tuple(replace(shape, prepared=each.wells_before_start) for shape, each in pairs)
        campaigns = tuple(
            CampaignOutline(
                0 if each.space else len(each.pool),
                seconds_of(_turnaround(study, each)) / DAY,
                seconds_of(each.spec.round_deadline or study.settings.round_deadline) / DAY,
                each.wells_to_prepare,
            )
            for each in study.campaigns
        )
        prompt = frozenset(agent.name for agent in study.agents if agent.in_process)
        plan = replace(plan, campaigns=shapes)
        return cls(plan, campaigns, prompt, study.currency, tuple(_notes(study)))

    def with_holdout_first(self) -> "Outline":
        """The study as a full evaluation has it, with every held-out design measured first."""
        shapes, campaigns = list(self.plan.campaigns), list(self.campaigns)
        for number, shape in enumerate(shapes):
            if wells := shape.deferred:
                prepared, before = shape.prepared + wells, campaigns[number]
                shapes[number] = replace(shape, prepared=prepared, deferred=0, confirmations=0)
                campaigns[number] = before._replace(unprepared=before.unprepared + wells)
        plan = replace(self.plan, campaigns=tuple(shapes))
        return replace(self, plan=plan, campaigns=tuple(campaigns))

    def days_to_prepare(self) -> float:
        """How long the labs take for the seed and held-out designs that have no value yet."""
        wells = {number: each.unprepared for number, each in enumerate(self.campaigns)}
        busy = (each.turnaround for each in self.campaigns if each.unprepared)
        periods = (math.ceil(n / lab.capacity) * lab.seconds for lab, n in self._by_lab(wells))
        return max(max(busy, default=0), max(periods, default=0) / DAY)

    def days_at_capacity(self, wells: Mapping[int, int]) -> float:
        """The least time in which the labs can measure so many wells of each campaign."""
        periods = (n / lab.capacity * lab.seconds for lab, n in self._by_lab(wells))
        return max(periods, default=0) / DAY

    def _by_lab(self, wells: Mapping[int, int]) -> Iterator[tuple[LabLimit, int]]:
        totals: Counter[LabLimit] = Counter()
        for number, count in wells.items():
            if lab := self.plan.campaigns[number].lab:
                totals[lab] += count
        return iter(totals.items())


def _with_needs(campaign: Campaign) -> Campaign:
    """The campaign with a usual need in place of "auto", since calibrating would run agents."""
    if not (campaign.uncalibrated and (rule := campaign.spec.discovery)):
        return campaign
    need = USUAL_NEED * (1 if rule.rule == "peaks" else campaign.rounds * campaign.batch)
    return campaign.with_needs(need if rule.need == "auto" else None, USUAL_NEED)


def _turnaround(study: Study, campaign: Campaign) -> str:
    period = campaign.lab and study.lab_specs[campaign.name].period
    return campaign.spec.turnaround or period or DEFAULT_PERIOD


def _notes(study: Study) -> Iterator[str]:
    if unstated := [each for each in study.campaigns if not each.spec.turnaround]:
        times = ", ".join(f"{_turnaround(study, each)} for {each.name}" for each in unstated)
        yield f"Without a `turnaround`, a job at the lab is taken to last {times}."
    if free := [each.name for each in study.agents if each.price is None and not each.in_process]:
        yield f"The money leaves out the agents that have no `price`: {', '.join(free)}."
    if study.settings.rehearsals:
        yield "The days leave out the time that rehearsals take."

"""One greedy choice of trials for all the campaigns whose waves start together."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from labquota_base.arrays import Floats
from scheduler.engine.belief import QUICK_DRAWS
from scheduler.engine.beliefs.pooled import PooledOutlook
from scheduler.engine.policies.race_v1.worth import TrialWorth
from scheduler.engine.policy import Allocation, RoundView


@dataclass(frozen=True)
class FundingBar:
    """When a trial is not worth its cost.

    Attributes:
        bar: A trial starts only if its worth for its cost is at least this share of the best on
            offer. The others can wait for news, so the bar falls as the waves run out.
        last_wave: The share of that bar that is left in the last wave.
    """

    bar: float = 0.4
    last_wave: float = 0.5


class Worth(Protocol):
    """What a trial of each agent on each campaign is worth, given those already counted on."""

    table: Floats

    def count_on(self, agent: int, campaign: int) -> None: ...


class JointPlan:
    """Takes the best trial for its cost again and again, within the capacities and the budget."""

    def __init__(self, view: RoundView, thrift: FundingBar) -> None:
        self._shapes = shapes = view.plan.campaigns
        self._outlook = view.belief.outlook(QUICK_DRAWS)
        self._starting = [number for number in view.opening if view.clocks[number].opened == 0]
        running = [number for number, clock in enumerate(view.clocks) if clock.on_track]
        # Where capacity is below the batch, the largest quota that fits still gives a hint.
        self._sizes = [min(shape.batch, shape.capacity) for shape in shapes]
        self._slots = [max(shape.capacity // shape.batch, 1) for shape in shapes]
        self._costs = np.array([shape.rounds * shape.cost for shape in shapes]) * self._sizes
        self._costs += [shape.confirmations * shape.cost for shape in shapes]
        self._worth, self._prices = self._appraise(view, sorted({*self._starting, *running}))
        # A campaign's first trial also pays for its wave. The view has set its own aside.
        self._wave_costs = [shape.wave_cost for shape in shapes]
        self._budget = view.spare_budget + view.shape.wave_cost
        self._lab_room = dict(view.lab_room)
        self._begun: set[int] = set()
        self._funded: dict[tuple[int, int], str] = {}
        for campaign, clock in enumerate(view.clocks):
            for agent in clock.on_track:
                self._worth.count_on(agent, campaign)
        self._open = np.zeros(view.plan.shape, dtype=bool)
        for campaign in self._starting:
            self._open[view.available(campaign), campaign] = self._takes_more(campaign)
        bars = self._bars(view, thrift)
        self._fund_first(view)
        self._fund_by_worth(bars)

    def is_next(self, campaign: int) -> bool:
        """Whether the plan still holds: no earlier campaign was skipped for want of budget."""
        return self._starting[:1] == [campaign]

    def allocation(self, view: RoundView) -> Allocation:
        """The part of the plan that falls to the view's campaign."""
        self._starting = self._starting[1:]
        size, available = self._sizes[view.campaign], view.available()
        quotas, reasons = [], []
        for agent in range(len(view.plan.agents)):
            reason = self._funded.get((agent, view.campaign))
            quotas.append(size if reason else 0)
            reasons.append(reason or self._why_not(view.campaign, agent in available))
        return Allocation(quotas, reasons)

    def _appraise(self, view: RoundView, campaigns: Sequence[int]) -> tuple[Worth, Floats]:
        """The trials' worth on these campaigns, and the costs by which they are ranked."""
        assert isinstance(self._outlook, PooledOutlook)
        return TrialWorth(self._outlook, campaigns), self._costs

    def _takes_more(self, campaign: int) -> bool:
        return self._slots[campaign] > 0 and self._affords(campaign) and self._has_room(campaign)

    def _has_room(self, campaign: int) -> bool:
        """Whether a campaign's lab can take one more trial in this period."""
        if (lab := (shape := self._shapes[campaign]).lab) is None:
            return True
        if campaign in self._begun:
            return self._sizes[campaign] * shape.replicates <= self._lab_room[lab.name]
        return shape.first_round_in(self._lab_room[lab.name]) > 0

    def _affords(self, campaign: int) -> bool:
        price = self._costs[campaign] + self._wave_costs[campaign]
        return bool(price <= self._budget * (1 + 1e-12))

    def _bars(self, view: RoundView, thrift: FundingBar) -> Floats:
        """The least worth for its cost that a trial on each campaign must have."""
        settings = view.plan.settings
        waves_left = np.array([settings.waves - clock.wave for clock in view.clocks])
        share_left = waves_left / max(settings.waves - 1, 1)
        patience = thrift.last_wave + (1 - thrift.last_wave) * share_left
        on_offer = self._open.copy()
        # Campaigns take turns on a full lab, so a wave must also compete with those to come.
        for campaign, clock in enumerate(view.clocks):
            if self._shapes[campaign].lab and clock.opened and waves_left[campaign]:
                on_offer[view.available(campaign), campaign] = True
        best = (self._worth.table / self._prices)[on_offer].max(initial=0)
        return np.asarray(thrift.bar * patience * best)

    def _fund_first(self, view: RoundView) -> None:
        threshold, estimates = view.plan.settings.threshold, self._outlook.estimates
        if threshold is None:
            return
        for agent in np.argsort(-estimates, kind="stable").tolist():
            for campaign in self._starting:
                if estimates[agent] >= threshold and self._open[agent, campaign]:
                    self._fund(agent, campaign, f"its estimate reaches {threshold:g}")

    def _fund_by_worth(self, bars: Floats) -> None:
        while True:
            value = self._worth.table / self._prices
            value[~self._open | (value < bars)] = 0
            agent, campaign = divmod(int(value.argmax()), value.shape[1])
            if value[agent, campaign] <= 0:
                return
            self._fund(agent, campaign, "a trial here is worth its cost")

    def _fund(self, agent: int, campaign: int, reason: str) -> None:
        self._funded[agent, campaign] = reason
        self._worth.count_on(agent, campaign)
        self._budget -= self._costs[campaign] + self._wave_costs[campaign]
        self._wave_costs[campaign] = 0.0
        self._slots[campaign] -= 1
        if lab := (shape := self._shapes[campaign]).lab:
            wave_wells = 0 if campaign in self._begun else shape.wave_wells
            self._lab_room[lab.name] -= self._sizes[campaign] * shape.replicates + wave_wells
            self._begun.add(campaign)
        self._open[agent, campaign] = False
        for other in self._starting:
            if not self._takes_more(other):
                self._open[:, other] = False

    def _why_not(self, campaign: int, available: bool) -> str:
        if not available:
            return "it has no recorded run left"
        if self._slots[campaign] == 0:
            return "the capacity went to others"
        if not self._affords(campaign):
            return "the budget cannot pay for another whole trial"
        if not self._has_room(campaign):
            return "the lab's wells for this period went to other trials"
        return "a trial here is not worth its cost now"

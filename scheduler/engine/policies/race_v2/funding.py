"""Chooses trials and rehearsals by their worth for what they would really cost."""

import math
from collections.abc import Sequence

import numpy as np

from labquota_base.arrays import Floats
from scheduler.engine.belief import QUICK_DRAWS
from scheduler.engine.policies.race_v1.joint_plan import FundingBar, JointPlan
from scheduler.engine.policies.race_v2.belief import SkillBelief
from scheduler.engine.policies.race_v2.worth import TrialWorth
from scheduler.engine.policy import RoundView

LEAST_SHARE = 0.3  # A trial that needs no new well still takes a place in a wave.
REPEAT_SHARE = 2 / 3  # An agent's next trial needs about this much of its last one's new wells.
REPLAY_PATIENCE = 4  # In a replay, the bar is this root of `thrift`.
# The stakes get this power, since an outsider can be tried later. A replay can do so at any time.
FOCUS, REPLAY_FOCUS = 1.5, 2
FEEDING_TRIALS = 2  # Enough for a twin. Others can wait for what its rehearsals say.
REHEARSAL_SHARE = 1 / 3  # How much of a live trial's worth any number of rehearsals usually have.


def new_shares(view: RoundView, campaign: int) -> Floats:
    """The share of each agent's next trial that is expected to need wells of its own."""
    shares = np.ones(len(view.plan.agents))
    if not view.plan.campaigns[campaign].sharing:
        return shares
    trials = [view.evidence.trials(agent, campaign) for agent in range(len(shares))]
    latest = {a: own[max(own)] for a, own in enumerate(trials) if own}
    wave = max((trace.wave for trace in latest.values()), default=0)
    last_wave = [trace for trace in latest.values() if trace.wave == wave]
    shares -= sum(t.shared for t in last_wave) / max(sum(t.ordered for t in last_wave), 1)
    if view.plan.campaigns[campaign].sharing == "study":
        for agent, trace in latest.items():
            shares[agent] = REPEAT_SHARE * (1 - trace.shared / max(trace.ordered, 1))
    return LEAST_SHARE + (1 - LEAST_SHARE) * shares


def real_costs(view: RoundView) -> Floats:
    """What each trial is expected to cost: new wells, judging, its wave's share and its price."""
    costs = np.empty(view.plan.shape)
    for number, shape in enumerate(view.plan.campaigns):
        shares = new_shares(view, number) if shape.sharing else 1.0
        # Held-out wells serve all trials, while a confirmation is always measured afresh.
        judging = shape.confirmations * (shares if shape.deferred else 1.0)
        designs = shares * shape.rounds * min(shape.batch, shape.capacity) + judging
        slots = max(shape.capacity // shape.batch, 1)
        costs[:, number] = designs * shape.cost + shape.wave_cost / slots
    costs += [[view.price(agent)] for agent in range(len(costs))]
    return costs


def trial_worth(view: RoundView) -> TrialWorth:
    assert isinstance(view.belief, SkillBelief)
    focus = FOCUS if view.plan.trials_on_file is None else REPLAY_FOCUS
    return TrialWorth(view.belief.rates(), view.belief.outlook(QUICK_DRAWS).stakes ** focus)


def _awaiting_twins(view: RoundView, campaigns: Sequence[int]) -> list[int]:
    """The campaigns whose first wave will bring rehearsals that cost nothing."""
    plan = view.plan
    agents = range(len(plan.agents))
    free = [i for i in agents if not view.price(i) and plan.agents[i] not in plan.remembering]
    if not plan.settings.rehearsals or len(free) < 2 or plan.settings.waves < 3:
        return []
    return [c for c in campaigns if view.clocks[c].wave == 1 and c not in view.evidence.twins]


class RealCostPlan(JointPlan):
    """The greedy choice of `race@1`, by this version's worth and the real costs."""

    _worth: TrialWorth

    def _appraise(self, view: RoundView, campaigns: Sequence[int]) -> tuple[TrialWorth, Floats]:
        return trial_worth(view), real_costs(view)

    def _bars(self, view: RoundView, thrift: FundingBar) -> Floats:
        if view.plan.trials_on_file is None:
            return super()._bars(view, thrift)
        # A replay's tasks take turns and nobody waits for them, so each competes with all the rest.
        on_offer = self._worth.table / self._prices * (self._worth.rates.weights > 0)
        on_offer[list(view.plan.withdrawn)] = 0
        affordable = self._costs <= self._budget * (1 + 1e-12)
        unfinished = [clock.wave <= view.plan.settings.waves for clock in view.clocks]
        best = on_offer[:, affordable & np.array(unfinished)].max(initial=0)
        return np.full(len(self._shapes), thrift.bar ** (1 / REPLAY_PATIENCE) * best)

    def _fund_first(self, view: RoundView) -> None:
        for campaign in _awaiting_twins(view, self._starting):
            self._slots[campaign] = min(self._slots[campaign], FEEDING_TRIALS)
        super()._fund_first(view)
        running, funded = view.running(), {agent for agent, _ in self._funded}
        for agent in sorted(view.evidence.owed_a_trial(view.plan) - funded):
            if not running[agent] and self._open[agent].any():
                value = np.where(self._open[agent], (self._worth.table / self._prices)[agent], -1)
                self._fund(agent, int(value.argmax()), "it has yet to finish a live trial")


def rehearsals_worth_having(view: RoundView, hour_cost: float) -> list[int]:
    """For each agent, those that give at least as much for their price as the best live trial."""
    plan, twin, campaign = view.plan, view.twin, view.campaign
    assert twin and isinstance(view.belief, SkillBelief)
    counts = [0] * len(plan.agents)
    worth, rate = None, 0.0
    for agent in range(len(counts)):
        earlier = view.evidence.rehearsed(agent, campaign)
        here = sum(each.fit == twin.fit for each in earlier)
        # Half of the allowance is kept for a later and better twin.
        most = min(view.rehearsals_left(agent), math.ceil(plan.settings.rehearsals / 2) - here)
        if most <= 0:
            continue
        hours = sum(each.seconds for each in earlier) / max(len(earlier), 1) / 3600
        if not (price := view.price(agent) + hour_cost * hours):
            counts[agent] = most
            continue
        if worth is None:
            worth = trial_worth(view).table
            rate = (worth / real_costs(view)).max()
        slope = view.belief.rehearsal_slopes()[agent].clip(0, 1)
        in_all = REHEARSAL_SHARE * slope**2 * worth[agent, campaign]
        # The first rehearsal brings a half of that, the second a sixth, and so on.
        numbers = len(earlier) + np.arange(1, most + 1)
        counts[agent] = int((in_all / (numbers * (numbers + 1)) >= rate * price).sum())
    return counts

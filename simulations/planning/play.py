"""Plays the rest of a study on one possible truth, and keeps its calendar."""

import math
import pickle
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from labquota_base.arrays import Floats
from scheduler.engine.belief import QUICK_DRAWS
from scheduler.engine.beliefs.pooled_prior import Assumptions
from scheduler.engine.comparison import Contenders
from scheduler.engine.evidence import Clock
from scheduler.engine.plan import Plan
from scheduler.engine.registry import make_policy
from scheduler.state import events as ev
from scheduler.state.study_state import StudyState
from simulations.planning.outline import Outline
from simulations.planning.trials import InventedTrials
from simulations.planning.truths import Truth, belief_after


class Outcome(NamedTuple):
    """What one possible study took from here on, and how good its answer is.

    The last three are expected values given its results, which vary far less than its luck does.
    """

    wells: float
    money: float
    days: float
    rounds: float
    spent: float
    p_correct: float
    p_within: float
    regret: float


class Start(NamedTuple):
    """Where some possible studies begin.

    Attributes:
        origin: A new study's plan, or a running study's state, pickled so that it copies quickly.
        one_wave: Whether each campaign ends with the wave that is under way, or else the next.
    """

    outline: Outline
    origin: Plan | bytes
    one_wave: bool = False


class Judge(NamedTuple):
    """Says how good a study's answer is.

    Attributes:
        assumptions: Those that its truth was drawn under. Without any, it is judged by its own
            belief, so that a running study's forecast agrees with its report.
    """

    assumptions: Assumptions | None
    tolerance: float

    def chances(self, state: StudyState, draws: int = QUICK_DRAWS) -> tuple[float, float, float]:
        """The chance that it is right, and that it is within the tolerance, and its regret."""
        plan, evidence = state.plan, state.scheduler.evidence
        own = Contenders(plan, evidence).compare(state.scheduler.belief.outlook(draws))
        if self.assumptions is None:
            losses = plan.goal.losses(own.draws, own.answer)
            return own.probability, (losses <= self.tolerance).mean(), own.regret
        outlook = belief_after(plan, self.assumptions, evidence).outlook(draws)
        losses = plan.goal.losses(outlook.draws, own.answer)
        return (losses == 0).mean(), (losses <= self.tolerance).mean(), losses.mean()


def play_all(start: Start, judge: Judge, truths: Sequence[Truth], seeds: Sequence[int]) -> Floats:
    """A row of `Outcome` for each truth."""
    with threadpool_limits(1):
        return np.array([_play(start, judge, *each) for each in zip(truths, seeds, strict=True)])


def _play(start: Start, judge: Judge, truth: Truth, seed: int) -> Outcome:
    outline, origin = start.outline, start.origin
    if isinstance(origin, Plan):
        policy = make_policy(origin.settings.policy, origin.settings.options)
        started = ev.StudyStarted(replace(origin, seed=seed), policy.version)
        state = StudyState(started, policy, keeps_orders=False)
        before, days = np.zeros(len(origin.campaigns)), outline.days_to_prepare()
    else:
        state = pickle.loads(origin)
        before, days = _all_in(state), 0.0
        for campaign in state.campaigns:
            campaign.rehearsing.clear()  # Nobody here would end them.
    begun = {(a, c.number, t.key.wave) for c in state.campaigns for a, t in c.trials.items()}
    performer = InventedTrials(state, truth, [each.pool for each in outline.campaigns], seed)
    calendar = _Calendar(outline, state, state.plan.rng("delay", seed).random())
    rehearsed = len((evidence := state.scheduler.evidence).rehearsals)

    def pick(ready: tuple[int, ...]) -> tuple[int, ...]:
        if not state.labs:
            calendar.end_step()
        if state.plan.settings.rehearsals:
            performer.rehearse(ready)
        return ready

    for event in performer.drive(state, pick):
        calendar.note(event)
        if start.one_wave and isinstance(event, ev.RoundOpened | ev.RoundReleased):
            number = state.campaign(event.campaign).number
            if not state.clocks[number].opened:
                state.clocks[number] = Clock(state.plan.settings.waves + 1)
    calendar.end_step()
    plan, wells = state.plan, _all_in(state) - before
    runs = [agent for agent, *_ in {*performer.trials} - begun]
    runs += [rehearsal.agent for rehearsal in evidence.rehearsals[rehearsed:]]
    money = math.fsum(state.scheduler.prices.get(plan.agents[agent], 0) for agent in runs)
    money += float(wells @ [shape.well_cost for shape in plan.campaigns])
    times = days + calendar.days, calendar.rounds
    return Outcome(wells.sum(), money, *times, state.spent, *judge.chances(state))


def _all_in(state: StudyState) -> Floats:
    return np.array([each.measured + each.shape.given for each in state.campaigns], dtype=float)


class _Calendar:
    """Adds up a study's steps. In one step each campaign has a round, and the slowest counts.

    Args:
        delay: The share of their deadline that outside agents take to order.
    """

    def __init__(self, outline: Outline, state: StudyState, delay: float) -> None:
        self._outline, self._state, self._delay = outline, state, delay
        self.days, self.rounds = 0.0, 0
        self._busy: dict[int, float] = {}
        self._wells: Counter[int] = Counter()
        self._released = False

    def note(self, event: ev.Event) -> None:
        if type(event) is ev.PeriodStarted:
            self.end_step()
        elif type(event) is ev.RoundReleased:
            self._released = True
        elif type(event) is ev.JobEnded:
            campaign = self._state.campaign(event.campaign)
            self._wells[campaign.number] += len(event.readings) * campaign.shape.replicates
            self._wait(campaign.number, self._outline.campaigns[campaign.number].turnaround)
        elif type(event) is ev.RoundOpened:
            prompt, number = self._outline.prompt, self._state.campaign(event.campaign).number
            if any(quota and agent not in prompt for agent, quota in event.quotas.items()):
                self._wait(number, self._delay * self._outline.campaigns[number].deadline)

    def end_step(self) -> None:
        self.days += max([self._outline.days_at_capacity(self._wells), *self._busy.values()])
        self.rounds += self._released
        self._busy, self._wells, self._released = {}, Counter(), False

    def _wait(self, number: int, days: float) -> None:
        self._busy[number] = self._busy.get(number, 0) + days

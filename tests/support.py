"""Small plans, and a made-up lab with agents, for testing the engine and the state machine."""

import math
import random
from collections import defaultdict

from lab_adapters.lab import Reading, WellStatus
from priors.outcome.model import OutcomeModel
from priors.record.records import Record
from scheduler.campaigns.rules import LATEST_RULES
from scheduler.engine.evidence import Clock, Trace
from scheduler.engine.plan import CampaignShape, Plan, SchedulerSettings
from scheduler.engine.policy import RoundView
from scheduler.engine.registry import policy_class
from scheduler.state import events as ev
from scheduler.state.study_state import StudyState
from scheduler.state.transitions import apply
from simulations.sources.lockstep import Scripted

# Fixed here, so that retraining the shipped model moves no expected value.
MODEL = OutcomeModel(
    label_weights=(-0.4, 0.2, -0.1, 0.1, 0.5, 1.0, 1.5, 0.3, 0.2, 0.0, 0.5, 0.0),
    base_rate=0.4,
    hit_weights=(-0.6, 1.0, 0.3, 0.2, 0.1, 1.2, -0.2),
    hit_concentration=9.0,
)
GOOD = Reading(WellStatus.MEASURED, {"y": 1.0})
FAILED = Reading(WellStatus.FAILED)


def shape(name="c0", rounds=2, batch=4, capacity=8, **more):
    return CampaignShape(name, rounds, batch, capacity, max(rounds * batch // 2, 1), **more)


def make_plan(agents=3, campaigns=None, records=(), seed=1, **settings):
    """A plan of agents a0, a1 and so on, under `paper` and never stopping unless told to."""
    settings = SchedulerSettings(**{"policy": "paper", "stop_regret": 0.0, "waves": 2, **settings})
    names = tuple(f"a{i}" for i in range(agents))
    return Plan("test", seed, names, tuple(campaigns or [shape()]), settings, MODEL, tuple(records))


def record_of(successes, trials, campaigns=("c0",)):
    """Agent i has `successes[i]` of `trials` on each campaign."""
    return [Record(f"a{i}", c, s, trials) for i, s in enumerate(successes) for c in campaigns]


def finished(agent, wave, outcome, campaign=0):
    """A full-budget trial on the default shape."""
    hits = 6 if outcome else 2
    return Trace(agent, campaign, wave, 2, 8, 8, hits, hits / 4, None, outcome)


def view_of(scheduler, clock=None):
    """What the policy would see as the first campaign's round opens."""
    plan = scheduler.plan
    clocks = [clock or Clock(), *[Clock()] * (len(plan.campaigns) - 1)]
    capacity = plan.campaigns[0].capacity
    return RoundView(
        plan, scheduler.belief, scheduler.evidence, clocks, 0, (0,), capacity, math.inf
    )


def start(plan, policy=None):
    version = (policy or policy_class(plan.settings.policy)).version
    return StudyState(ev.StudyStarted(plan, version, {"rules": LATEST_RULES}), policy)


def step(state, event):
    """Applies an event, and returns what its campaign waits for after it."""
    apply(state, event)
    return state.task(event.campaign)


class ToyPerformer(Scripted):
    """Odd designs are hits, and later agents prefer them more strongly.

    Attributes:
        wells: Every well that the lab ran, as (campaign, design).
        seen: What each trial was told, by campaign, agent and wave.
    """

    def __init__(self, plan, pool=40, failure_rate=0.0):
        self.plan, self.pool, self.failure_rate = plan, pool, failure_rate
        self.wells = []
        self.seen = defaultdict(dict)
        self._unordered = {}

    def order(self, task, agent):
        trial = task.campaign, agent, task.wave
        if trial not in self._unordered:
            lot, skill = random.Random(str((self.plan.seed, trial))), 0.15 * agent
            designs = sorted(range(self.pool), key=lambda d: lot.random() - skill * (d % 2))
            self._unordered[trial] = [str(design) for design in designs]
        quota, unordered = task.quotas[agent], self._unordered[trial]
        self._unordered[trial] = unordered[quota:]
        return tuple(unordered[:quota])

    def measure(self, task, name):
        lot = random.Random(f"{self.plan.seed} {task.key}")
        self.wells += [(task.campaign, design) for design in task.designs]
        readings = tuple(
            FAILED
            if lot.random() < self.failure_rate
            else Reading(WellStatus.MEASURED, {"y": float(int(design) % 2)})
            for design in task.designs
        )
        return ev.JobEnded(name, task.key, readings)

    def release(self, task, machine):
        progress = {}
        for agent in task.agents:
            seen = self.seen[task.campaign, agent, task.wave]
            seen.update(machine.campaigns[task.campaign].round.results(agent))
            hits = int(sum(reading.values["y"] for reading in seen.values()))
            score = hits / self.plan.campaigns[task.campaign].hits_needed
            outcome = score >= 1 if agent in task.finishing else None
            progress[self.plan.agents[agent]] = ev.Progress(hits, score, None, outcome)
        return progress


def run_study(plan, pick=None, **lab):
    """The machine at the end of a study, its ledger and its performer."""
    machine, performer = start(plan), ToyPerformer(plan, **lab)
    return machine, [machine.started, *performer.drive(machine, pick)], performer


def openings(ledger):
    return [event for event in ledger if isinstance(event, ev.RoundOpened)]

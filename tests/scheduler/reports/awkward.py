"""Studies that are easy to report wrongly. Each function gives a ledger."""

from dataclasses import replace
from functools import cache

from lab_adapters.lab import Reading, WellStatus
from scheduler.engine.registry import make_policy
from scheduler.state import events as ev
from scheduler.state.study_state import StudyState
from scheduler.state.transitions import apply
from tests.support import ToyPerformer, make_plan, shape

SIGNED = {"who": "kim", "why": "the reader misread the plate"}
LEVELS = [str(design) for design in range(40)]


class Told(ToyPerformer):
    """Gives each trial the discovery score `score(agent, wave)`. Design n reads n."""

    def __init__(self, plan, score, silent=()):
        super().__init__(plan)
        self.score, self.silent = score, silent

    def order(self, task, agent):
        return () if agent in self.silent else super().order(task, agent)

    def measure(self, task, name):
        wells = (Reading(WellStatus.MEASURED, {"y": float(design)}) for design in task.designs)
        return ev.JobEnded(name, task.key, tuple(wells))

    def release(self, task, state):
        scores = {a: 0.0 if a in self.silent else self.score(a, task.wave) for a in task.agents}
        return {
            self.plan.agents[a]: ev.Progress(
                int(score * task.round), score, None, score >= 1 if a in task.finishing else None
            )
            for a, score in scores.items()
        }


def played(plan, score, silent=(), factors=("ligand",), step_in=lambda event: None):
    """A whole study. `step_in` may answer an event with one of the operator's."""
    pool = {"ids": LEVELS, "factors": {name: [f"{name} {n}" for n in LEVELS] for name in factors}}
    about = {"objective": "y", "direction": "max", "limits": {}, "pool": pool}
    source = {"campaigns": dict.fromkeys(plan.campaign_names, about)}
    state = StudyState(ev.StudyStarted(plan, make_policy(plan.settings.policy, {}).version, source))
    ledger = [state.started]
    for event in Told(plan, score, silent).drive(state):
        ledger.append(event)
        if action := step_in(event):
            apply(state, action)
            ledger.append(action)
    return ledger


def falling(agent, wave):
    return 1.3 - 0.25 * agent


@cache
def tie(policy="race@1", agents=6, **settings):
    plan = make_plan(
        agents, [shape(capacity=4 * agents, sharing="round")], policy=policy, **settings
    )
    return played(plan, lambda agent, wave: 1.2 if wave % 2 else 0.7)


@cache
def untried():
    """Two agents do so badly that one that joined too late for a trial has the best estimate."""
    plan = make_plan(2, policy="full", waves=3)
    ledger = played(plan, lambda agent, wave: 1.1 if (agent, wave) == (0, 1) else 0.6)
    return [*ledger[:-1], ev.AgentAdded("a2", "v1", who="kim", why="it is new"), ledger[-1]]


@cache
def silent():
    """The last agent never connects, and has had fewer trials in which to fail."""
    plan = make_plan(3, policy="full", waves=4)
    return played(plan, lambda agent, wave: 1.1 if (agent, wave) == (0, 1) else 0.6, silent=[2])


@cache
def nobody_passed():
    plan = make_plan(2, [shape("c0"), shape("c1")], policy="full", waves=6, stop_regret=0.0)
    return played(plan, lambda agent, wave: 0.85 if (agent, wave) == (1, 2) else 0.25)


@cache
def rested():
    """The second campaign costs so much that it waits."""
    plan = make_plan(4, [shape("c0"), shape("c1", cost=30.0)], policy="race@1", waves=3)
    return played(plan, falling)


@cache
def withdrawn():
    """An agent is withdrawn while its first order is at the lab."""
    actions = iter([ev.AgentWithdrawn("a2", who="kim", why="its licence ran out")])
    plan = make_plan(3, [shape(capacity=12)], policy="full")
    return played(
        plan, falling, step_in=lambda e: isinstance(e, ev.OrdersClosed) and next(actions, None)
    )


@cache
def corrected():
    """After the end, a1's first reading is raised so that it passes, and a0 loses its one pass."""
    plan = make_plan(2, policy="full")
    ledger = played(plan, lambda agent, wave: 1.1 if (agent, wave) == (0, 1) else 0.9)
    own, other = (
        next(e for e in ledger if isinstance(e, ev.OrderPlaced) and e.agent == a)
        for a in ("a1", "a0")
    )
    job = next(event for event in ledger if isinstance(event, ev.JobEnded))
    reading = Reading(WellStatus.MEASURED, {"y": 77.5}, "corrected")
    return [
        *ledger,
        ev.ReadingCorrected("c0", job.key, len(other.designs), own.designs[0], reading, **SIGNED),
        ev.TrialRegraded("c0", "a1", 1, ev.Progress(4, 1.1, None, True)),
        ev.OutcomeCorrected("c0", "a0", 1, False, who="lee", why="it read the answer key"),
    ]


@cache
def wide():
    """Long names, and many agents, campaigns, rounds and factors."""
    campaigns = [shape(f"buchwald_hartwig_amination_plate_{n}", capacity=16) for n in range(8)]
    campaigns[0] = replace(campaigns[0], rounds=12, batch=2, capacity=10)
    plan = make_plan(5, campaigns, policy="full", waves=1)
    plan = replace(
        plan, agents=tuple(f"vendor/model-2026-preview_with_long_context_{a}" for a in plan.agents)
    )
    return played(plan, falling, factors=[f"additive_concentration_{n}" for n in range(7)])


STUDIES = tie, untried, silent, nobody_passed, rested, withdrawn, corrected, wide

"""Synthetic studies with scores, whose true rates are known."""

import numpy as np

from scheduler.engine.evidence import Trace
from scheduler.state import events as ev
from simulations.sources.lockstep import Scripted
from tests.support import make_plan, shape, start


def scored_plan(agents=3, campaigns=1, rounds=2, slots=3, **settings):
    shapes = [shape(f"c{n}", rounds, 4, 4 * slots, scored=True) for n in range(campaigns)]
    return make_plan(agents, shapes, **{"policy": "race", **settings})


def final(agent, wave, score, campaign=0):
    """A full-budget trial on the default shape."""
    return Trace(agent, campaign, wave, 2, 8, 8, 0, None, score=score, final=True)


def world(seed, agents, campaigns, spreads=(0.04, 0.16), noises=(0.04, 0.10)):
    """Forty runs of each agent on each campaign. Agents differ in their noise, which is skewed."""
    rng = np.random.default_rng(seed)
    spread = rng.uniform(*spreads)
    means = rng.uniform(0.45, 0.75, campaigns) + spread * rng.standard_normal((agents, 1))
    means = means + 0.5 * spread * rng.standard_normal((agents, campaigns))
    noise = rng.uniform(*noises, campaigns) * rng.uniform(0.7, 1.3, (agents, campaigns))
    luck = (8 - rng.gamma(8, size=(agents, campaigns, 40))) / 8**0.5
    return (means[..., None] + noise[..., None] * luck).clip(0, 1)


class Drawn(Scripted):
    """Draws each trial from its runs. An agent's nth trial is the same under every policy."""

    def __init__(self, plan, runs):
        self.plan, self.runs = plan, runs
        self.lots = plan.rng("lots").integers(runs.shape[2], size=(*plan.shape, 20))

    def order(self, task, agent):
        return tuple(f"{task.round}-{n}" for n in range(task.quotas[agent]))

    def release(self, task, state):
        progress, shape = {}, self.plan.campaigns[task.campaign]
        for agent in task.agents:
            earlier = state.scheduler.evidence.trials(agent, task.campaign).keys() - {task.wave}
            score = self.runs[agent, task.campaign, self.lots[agent, task.campaign, len(earlier)]]
            share = state.campaigns[task.campaign].trials[agent].offered / shape.full_budget
            ended = agent in task.finishing
            progress[self.plan.agents[agent]] = (
                ev.Progress(0, None, score=float(score * share**0.3), final=ended)
                if shape.scored
                else ev.Progress(0, float(score / 0.6), None, bool(score > 0.6) if ended else None)
            )
        return progress


def play(plan, runs):
    """The state at the end of a study."""
    state = start(plan)
    list(Drawn(plan, runs).drive(state))
    return state


def compare(seed, campaigns, slots=3, **keys):
    """Trials and regret of `race`, the regret of three trials of each, and `race`'s coverage."""
    runs = world(seed, 5, campaigns, **keys.pop("world", {}))
    truth = runs.mean(axis=(1, 2))
    settings = {"seed": seed, "waves": 6, "stop_regret": None} | keys
    plan = scored_plan(5, campaigns, 1, slots, **settings)
    scheduler = play(plan, runs).scheduler
    outlook = scheduler.belief.outlook()
    full = np.take_along_axis(runs, Drawn(plan, runs).lots[..., :3], axis=2).mean(axis=(1, 2))
    intervals = np.array([outlook.interval(agent) for agent in range(5)])
    covered = (intervals[:, 0] <= truth) & (truth <= intervals[:, 1])
    regrets = truth.max() - truth[[outlook.leader, full.argmax()]]
    return (
        len(scheduler.evidence.finished) / (15 * campaigns),
        *regrets,
        covered.mean(),
    )

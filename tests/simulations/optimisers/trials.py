"""Plays single trials in a space, on a function whose optimum is known."""

from pathlib import Path

import numpy as np

from scheduler.campaigns.loading import load_campaign
from scheduler.campaigns.rules import LATEST_RULES
from scheduler.campaigns.spec import CampaignSpec

PERCENT = {"low": 0, "high": 100, "step": 1}
SPACE = {
    "dose": {"low": 0.001, "high": 10, "log": True},
    "base": ["DBU", "TEA"],
    "a": PERCENT,
    "b": PERCENT,
    "minutes": [1, 30],
    "vessel": ["vial"],
}
SMALL = {"space": {"a": PERCENT, "b": PERCENT}}
TWO = [
    {"name": "error", "direction": "min", "range": [0, 9]},
    {"name": "mass", "range": [0, 200]},
]


def readings(design):
    """The error is 0 at a dose of 0.01 of TEA, with a = 70 and b = 30."""
    error = ((design["a"] - 70) ** 2 + (design["b"] - 30) ** 2) / 2500
    error += (np.log10(design.get("dose", 0.01)) + 2) ** 2 / 4 + (design.get("base") == "DBU")
    return {"error": error, "mass": design["a"] + design["b"]}


def space_brief(**changes):
    keys = {
        "name": "mix",
        "space": SPACE,
        "constraints": [{"sum": ["a", "b"], "at_most": 100}],
        "objective": "error",
        "direction": "min",
        "score": {"rule": "best", "range": [0, 9]},
        "rounds": 4,
        "batch": 4,
        "seed_designs": 6,
    } | changes
    if "objectives" in changes:
        del keys["objective"], keys["direction"]
        keys["score"] = {"rule": "hypervolume"}
    spec = CampaignSpec.model_validate(keys)
    brief = load_campaign(spec, Path(), 1, rules=LATEST_RULES, recorded=False).brief()
    return type(brief)(**vars(brief) | {"seed_values": values_of(brief, brief.seed_designs)})


def values_of(brief, designs):
    values = [[readings(design)[name] for name in brief.readouts] for design in designs]
    return np.array(values, dtype=float).reshape(len(designs), len(brief.readouts))


def play(agent, brief, seed=0, lose=lambda round_number, designs: designs):
    """The designs of each round. `lose` returns those of an order that the lab measured."""
    attempt, orders = agent.start(brief, np.random.default_rng(seed)), []
    for round_number in range(1, brief.rounds + 1):
        orders.append(list(attempt.choose(round_number, brief.batch)))
        if measured := lose(round_number, orders[-1]):
            attempt.observe(measured, values_of(brief, measured))
    return orders

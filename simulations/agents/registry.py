"""Finds an agent by its name, here or in another package."""

from importlib.metadata import EntryPoint, entry_points

import numpy as np
import sklearn

from labquota_base.errors import InputError, suggest
from scheduler.campaigns.agent import Agent
from simulations.agents.roster import BEHAVIOUR_VERSION, RECIPES

ENTRY_POINT_GROUP = "labquota.agents"
LIBRARIES = f"scikit-learn {sklearn.__version__}, numpy {np.__version__}"


def agent_names() -> tuple[str, ...]:
    """Every name that `builtin_agent` knows."""
    added = sorted(entry_points(group=ENTRY_POINT_GROUP).names - RECIPES.keys())
    return (*RECIPES, *added)


def builtin_agent(name: str) -> Agent:
    """The agent that a study means by `builtin = NAME`."""
    if name in RECIPES:
        return RECIPES[name]
    entry = _entry_point(name)
    try:
        agent: Agent = entry.load()()
    except Exception as error:
        raise InputError(
            f"The agent {name!r} could not be made from {entry.value}: {error!r}",
            "Its entry point must name a class or function that takes no arguments.",
        ) from error
    return agent


def agent_key(name: str) -> str:
    """Text that changes whenever the agent's runs might: its settings, version and libraries."""
    if name in RECIPES:
        return f"{RECIPES[name]!r}, behaviour {BEHAVIOUR_VERSION}, {LIBRARIES}"
    entry = _entry_point(name)
    package = f"{entry.dist.name} {entry.dist.version}" if entry.dist else "no package"
    behaviour = getattr(builtin_agent(name), "version", None)
    return f"{entry.value}, behaviour {behaviour}, {package}, {LIBRARIES}"


def _entry_point(name: str) -> EntryPoint:
    for entry in entry_points(group=ENTRY_POINT_GROUP, name=name):
        return entry
    raise InputError(f"There is no built-in agent {name!r}", suggest(name, agent_names()))

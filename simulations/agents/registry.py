"""Finds an agent by its name, here or in another package."""

import numpy as np
import sklearn

from labquota_base.errors import InputError
from labquota_base.plugins import Plugins
from scheduler.campaigns.agent import Agent
from simulations.agents.roster import BEHAVIOUR_VERSION, RECIPES

ENTRY_POINT_GROUP = "labquota.agents"
_AGENTS = Plugins(ENTRY_POINT_GROUP, "built-in agent")
LIBRARIES = f"scikit-learn {sklearn.__version__}, numpy {np.__version__}"


def agent_names() -> tuple[str, ...]:
    """Every name that `builtin_agent` knows."""
    return (*RECIPES, *(name for name in _AGENTS.names() if name not in RECIPES))


def builtin_agent(name: str) -> Agent:
    """The agent that a study means by `builtin = NAME`."""
    if name in RECIPES:
        return RECIPES[name]
    entry = _AGENTS.find(name, agent_names())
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
    entry = _AGENTS.find(name, agent_names())
    package = f"{entry.dist.name} {entry.dist.version}" if entry.dist else "no package"
    behaviour = getattr(builtin_agent(name), "version", None)
    return f"{entry.value}, behaviour {behaviour}, {package}, {LIBRARIES}"

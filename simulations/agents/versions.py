"""The version of a built-in agent, which must stay the same throughout a study."""

from simulations.agents.registry import LIBRARIES, agent_key
from simulations.agents.roster import BEHAVIOUR_VERSION, RECIPES


def agent_version(name: str) -> str:
    """Like `agent_key`, but without the library versions, so that a study survives an upgrade."""
    if name in RECIPES:
        return f"{name}, behaviour {BEHAVIOUR_VERSION}"
    return agent_key(name).removesuffix(f", {LIBRARIES}")

"""Agents that run in this process: the built-in ones, and those that other packages add."""

from simulations.agents.registry import agent_key, agent_names, builtin_agent
from simulations.agents.roster import LATE_BLOOMERS, ROSTER, TUNING_ROSTER
from simulations.agents.study_agent import StudyAgent

__all__ = [
    "LATE_BLOOMERS",
    "ROSTER",
    "TUNING_ROSTER",
    "StudyAgent",
    "agent_key",
    "agent_names",
    "builtin_agent",
]

"""Finds a built-in agent by its name, here or in another package."""

from dataclasses import dataclass
from importlib.metadata import PackageNotFoundError, version
from pkgutil import resolve_name
from typing import Any

import numpy as np
import sklearn

from labquota_base.errors import InputError
from labquota_base.plugins import Plugins
from scheduler.campaigns.agent import Agent
from simulations.agents.optimisers.ask_and_tell import Factory
from simulations.agents.roster import BEHAVIOUR_VERSION, RECIPES


@dataclass(frozen=True)
class _Optimiser:
    """An optimiser from another package, with the extra and the packages that it needs."""

    code: str
    extra: str
    packages: tuple[str, ...]

    def versions(self) -> str:
        try:
            return ", ".join(f"{package} {version(package)}" for package in self.packages)
        except PackageNotFoundError as error:
            remedy = f'Run `pip install ".[{self.extra}]"` in labquota\'s folder.'
            raise InputError(f"it needs {error.name}, which is not installed", remedy) from None

    def load(self) -> Any:
        self.versions()
        return resolve_name(f"simulations.agents.optimisers.{self.code}")


OPTIMISERS = {
    "optuna-tpe": _Optimiser("optuna_samplers:tpe", "optuna", ("optuna",)),
    "optuna-gp": _Optimiser("optuna_samplers:gp", "optuna-gp", ("optuna", "torch", "greenlet")),
    "baybe": _Optimiser("baybe_recommender:Recommender", "baybe", ("baybe", "botorch", "torch")),
}
ENTRY_POINT_GROUP = "labquota.agents"
_AGENTS = Plugins(ENTRY_POINT_GROUP, "built-in agent")
LIBRARIES = f"scikit-learn {sklearn.__version__}, numpy {np.__version__}"


def agent_names() -> tuple[str, ...]:
    """Every name that `builtin_agent` knows."""
    return tuple(dict.fromkeys([*RECIPES, *OPTIMISERS, *_AGENTS.names()]))


def builtin_agent(name: str, /, **options: Any) -> Agent:
    """The agent that a study means by `builtin = NAME`."""
    if name in RECIPES and options:
        raise InputError(f"{name} takes no options", "Remove them.")
    if name in RECIPES:
        return RECIPES[name]
    if name in OPTIMISERS:
        return Factory(OPTIMISERS[name].load(), options)
    entry = _AGENTS.find(name, agent_names())
    try:
        agent: Agent = entry.load()(**options)
    except Exception as error:
        raise InputError(
            f"The agent {name!r} could not be made from {entry.value}: {error!r}",
            "Its entry point must name a class or function that takes the agent's `options`.",
        ) from error
    return agent


def agent_version(name: str, /, **options: Any) -> str:
    """What a ledger records. It leaves out our own libraries, so a study survives an upgrade."""
    if name in RECIPES:
        return f"{name}, behaviour {BEHAVIOUR_VERSION}"
    if name in OPTIMISERS:
        return f"{name}, behaviour {BEHAVIOUR_VERSION}, {OPTIMISERS[name].versions()}"
    entry = _AGENTS.find(name, agent_names())
    package = f"{entry.dist.name} {entry.dist.version}" if entry.dist else "no package"
    behaviour = getattr(builtin_agent(name, **options), "version", None)
    return f"{entry.value}, behaviour {behaviour}, {package}"


def agent_key(name: str) -> str:
    """Text that changes whenever the agent's runs might: its settings, version and libraries."""
    if name in RECIPES:
        return f"{RECIPES[name]!r}, behaviour {BEHAVIOUR_VERSION}, {LIBRARIES}"
    return f"{agent_version(name)}, {LIBRARIES}"

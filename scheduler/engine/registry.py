"""Finds a policy by name. Other packages add theirs to the entry points `labquota.policies`.

NAME is a policy's latest version, and NAME@VERSION is one particular version. A study keeps the
version that it started with.
"""

import inspect
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache
from importlib.metadata import EntryPoint
from typing import cast

from pydantic import ConfigDict, TypeAdapter, ValidationError

from labquota_base.errors import InputError, suggest
from labquota_base.plugins import Plugins
from scheduler.engine.policy import Policy

GROUP = "labquota.policies"
BUILT_IN = {
    "race": "scheduler.engine.policies.race_v2.policy:Race",
    "race@1": "scheduler.engine.policies.race_v1.policy:Race",
    "race@2": "scheduler.engine.policies.race_v2.policy:Race",
    "paper": "scheduler.engine.policies.paper:Paper",
    "uniform": "scheduler.engine.policies.even:Uniform",
    "full": "scheduler.engine.policies.even:Full",
    "thompson": "scheduler.engine.policies.rivals:Thompson",
    "halving": "scheduler.engine.policies.rivals:Halving",
    "ucb-e": "scheduler.engine.policies.rivals:UcbE",
}


class PolicyUnavailableError(InputError):
    """A stored study's policy, or its version of it, is not installed."""

    def __init__(self, name: str, version: int, installed: int | None) -> None:
        package = "labquota" if name in BUILT_IN else "the policy's package"
        super().__init__(
            f"the study runs under version {version} of the policy {name!r}, "
            + (
                "which is not installed"
                if installed is None
                else f"and this is version {installed}"
            ),
            f"Install a release of {package} that has version {version}.",
        )
        self.args = (name, version, installed)


@cache
def _known() -> dict[str, EntryPoint]:
    policies = Plugins(GROUP, "policy", BUILT_IN)
    return {name: policies.find(name) for name in policies.names()}


def policy_names() -> list[str]:
    """Every policy that a study may name."""
    return sorted(name for name in _known() if "@" not in name)


def unversioned(name: str) -> str:
    """A policy's name without any @VERSION."""
    return name.partition("@")[0]


def policy_class(name: str) -> Callable[..., Policy]:
    """The class of the policy NAME or NAME@VERSION."""
    plain, pinned, version = name.partition("@")
    if plain not in _known():
        raise InputError(f"there is no policy {plain!r}", suggest(plain, policy_names()))
    latest = _known()[plain].load()
    if not pinned:
        return cast(Callable[..., Policy], latest)
    with suppress(ValueError, PolicyUnavailableError):
        return _class_at(plain, int(version))
    remedy = f"The latest is {plain}@{getattr(latest, 'version', 1)}."
    raise InputError(f"the policy {plain!r} has no version {version!r}", remedy)


def checked_options(
    factory: Callable[..., Policy], options: Mapping[str, object]
) -> dict[str, object]:
    """The options, each checked against the type that the policy's constructor declares."""
    parameters = inspect.signature(factory, eval_str=True).parameters
    checked = {}
    for key, value in options.items():
        if key not in parameters:
            remedy = suggest(key, parameters) if parameters else "It takes no options."
            raise InputError(f"the policy has no option {key!r}", remedy)
        declared = parameters[key].annotation
        kind = object if declared is inspect.Parameter.empty else declared
        try:
            adapter = TypeAdapter(kind, config=ConfigDict(allow_inf_nan=False))
            checked[key] = adapter.validate_python(value)
        except ValidationError as error:
            remedy = f"{error.errors()[0]['msg']}."
            raise InputError(f"the option {key!r} is {value!r}", remedy) from error
    return checked


def make_policy(
    name: str, options: Mapping[str, object] | None = None, version: int | None = None
) -> Policy:
    """A policy for one study: the latest, or the version that a ledger names.

    Raises:
        PolicyUnavailableError: That version is not installed. No other ever stands in for it.
    """
    factory = policy_class(name) if version is None else _class_at(unversioned(name), version)
    policy = factory(**checked_options(factory, options or {}))
    if version is not None and policy.version != version:
        raise PolicyUnavailableError(name, version, policy.version)
    return policy


def _class_at(name: str, version: int) -> Callable[..., Policy]:
    point = _known().get(f"{name}@{version}") or _known().get(name)
    if point is None:
        raise PolicyUnavailableError(name, version, None)
    factory = point.load()
    # Asked before it is built, as it may not know the other version's options.
    if (installed := getattr(factory, "version", version)) != version:
        raise PolicyUnavailableError(name, version, installed)
    return cast(Callable[..., Policy], factory)

"""The facts of the public Python names, worded alike under every Python and NumPy."""

import enum
import inspect
import types
import typing
from collections import defaultdict
from functools import cached_property

from pydantic import BaseModel

import labquota
import labquota.labs
from scheduler.engine.evidence import Clock, Evidence
from scheduler.engine.plan import CampaignShape, SchedulerSettings
from scheduler.engine.verdict import Standing
from scheduler.history.advice import NextRound
from scheduler.results.result import CampaignCosts, RoundSummary
from scheduler.service.operator.controls import Controls
from scheduler.service.operator.overview import Overview
from scheduler.service.service import Service
from scheduler.state.events import Event
from simulations.sweeps.comparison import Performance
from simulations.sweeps.statistics import Estimate

# Only labquota makes these, so their constructors are free to change.
HANDED_OUT = {
    *("Advice", "Audit", "Backup", "Brief", "Comparison", "Plan", "Restored", "RoundView"),
    *("Study", "StudyResult", "Verdict"),
}
# Users reach these through the public names, and never import them.
REACHED = (
    *(CampaignCosts, CampaignShape, Clock, Estimate, Evidence, NextRound, Performance),
    *(RoundSummary, SchedulerSettings, Standing),
)
OF_A_SERVICE = {Service: ["ended"], Overview: ["status", "result"], Controls: ["perform"]}


def public_names():
    facts = defaultdict(list)
    for module in (labquota, labquota.labs):
        for name in module.__all__:
            subject, value = f"{module.__name__}.{name}", getattr(module, name)
            if inspect.isclass(value):
                _add_class(facts, subject, value, made_by_users=name not in HANDED_OUT)
            elif callable(value):
                facts[subject] += _of_function(value)
            else:
                facts[subject] += [f"has {key}" for key in value]
    for kind in REACHED:
        _add_class(facts, kind.__name__, kind, made_by_users=False)
    for kind, names in OF_A_SERVICE.items():
        for name in names:
            facts[f"{kind.__name__}.{name}"] += _of_member(vars(kind)[name])
    return facts


def _add_class(facts, subject, kind, made_by_users):
    own = facts[subject]
    own += [f"is a {base.__name__}" for base in kind.__mro__[1:] if _is_public(base)]
    if issubclass(kind, enum.Enum):
        own += [f"has {member.name} = {member.value!r}" for member in kind]
        return
    ours = [base for base in reversed(kind.__mro__) if _is_ours(base)]
    members = {name: member for base in ours for name, member in vars(base).items()}
    is_protocol = typing.Protocol in kind.__bases__
    constructor = issubclass(kind, tuple | BaseModel) or "__init__" in members
    if made_by_users and constructor and not is_protocol:
        own += [fact for fact in _of_function(kind) if not fact.startswith("returns")]
    fields = {name: hint for base in ours for name, hint in inspect.get_annotations(base).items()}
    for name in {**fields, **members}:
        if name.startswith(("_", "model_", "test_")):
            continue
        if name in fields:
            facts[f"{subject}.{name}"] += [f"gives {each}" for each in _kinds(fields[name])]
            continue
        facts[f"{subject}.{name}"] += (described := _of_member(members[name]))
        # Users write these, so even a new optional argument would break them.
        if is_protocol or name in getattr(kind, "__abstractmethods__", ()):
            own += [f"needs {name}, which {fact}" for fact in described if "takes" in fact]
            own.append(f"needs {name}")


def _of_member(member):
    if isinstance(member, property | cached_property):
        getter = member.fget if isinstance(member, property) else member.func
        return [f"gives {each}" for each in _kinds(inspect.signature(getter).return_annotation)]
    member = getattr(member, "__func__", member)
    return _of_function(member) if callable(member) else []


def _of_function(function):
    signature = inspect.signature(function)
    facts = [f"returns {_named(signature.return_annotation)}"]
    parameters = [p for p in signature.parameters.values() if p.name not in ("self", "cls")]
    for place, parameter in enumerate(parameters, 1):
        name, default = parameter.name, parameter.default
        facts += [f"takes {name}: {each}" for each in _kinds(parameter.annotation)]
        if parameter.kind <= parameter.POSITIONAL_OR_KEYWORD:
            facts.append(f"takes {name} in place {place}")
        if default is not parameter.empty:
            if isinstance(default, bool | int | float | str | tuple | None):
                facts.append(f"defaults {name} to {default!r}")
        elif parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            facts.append(f"needs {name}")
    return facts


def _kinds(hint):
    """The members of a union, each on its own, so that accepting one more is no break."""
    if hint != Event and typing.get_origin(hint) in (typing.Union, types.UnionType):
        return sorted(map(_named, typing.get_args(hint)))
    return [_named(hint)]


def _named(hint):
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if isinstance(hint, list):
        return f"[{', '.join(map(_named, hint))}]"
    if hint == Event:
        return "Event"
    if origin in (typing.Union, types.UnionType):
        return " | ".join(_kinds(hint))
    if origin is typing.Annotated:
        return _named(arguments[0])
    name = getattr(origin or hint, "__name__", str(hint))
    if name.lower() == "ndarray":
        return "ndarray"
    return f"{name}[{', '.join(map(_named, arguments))}]" if arguments else name


def _is_ours(kind):
    packages = ("labquota", "simulations", "scheduler", "priors", "lab_adapters", "labquota_base")
    return kind.__module__.partition(".")[0] in packages


def _is_public(base):
    public = {*labquota.__all__, *labquota.labs.__all__}
    return base is not object and (base.__name__ in public or base.__module__ == "builtins")

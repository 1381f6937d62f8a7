"""The facts of the command line, the HTTP API, the study file and the ledger."""

import inspect
import json
from collections import defaultdict

import click
from pydantic import TypeAdapter

from lab_adapters.inbox.settings import InboxSettings
from lab_adapters.madsci.settings import MadsciSettings
from lab_adapters.registry import BUILT_IN as LAB_KINDS
from lab_adapters.sila.settings import SilaSettings
from lab_adapters.twin.lab import FunctionSettings, TwinSettings
from labquota.cli.parsing import ListOption
from scheduler.engine.registry import BUILT_IN, policy_class
from scheduler.store.codec import KINDS
from scheduler.studyfile.schema import StudySpec
from simulations.agents.roster import RECIPES
from tests.command_line import COMMANDS, subcommands
from tests.compatibility.outputs import served
from tests.compatibility.schemas import add_schema

LABS = {
    "inbox": InboxSettings,
    "madsci": MadsciSettings,
    "sila": SilaSettings,
    "twin": TwinSettings,
    "function": FunctionSettings,
}
# Every ledger holds these, so their defaults may change. A later key's may not: it is what
# earlier ledgers are read as.
ALWAYS_STORED = (
    *("policy", "waves", "threshold", "prior_strength", "pooling", "stop_regret"),
    *("share_measurements", "budget", "retries", "round_deadline", "lockstep", "outcome_model"),
)


def commands():
    facts = defaultdict(list)
    for name, command in COMMANDS.items():
        _add_command(facts, name, command)
    return facts


def _add_command(facts, path, command):
    own, place = facts[path], 0
    for rule, names in command.exclusive.items():
        rivals = [each for each in command.params if each.name in names]
        labels = ["/".join(p.opts) if isinstance(p, click.Option) else "ARGUMENT" for p in rivals]
        own += [f"needs {rule} one of {' | '.join(labels)}"] * bool(rivals)
    for parameter in command.params:
        place += (positional := isinstance(parameter, click.Argument))
        for name in [f"ARGUMENT {place}"] if positional else parameter.opts:
            facts[f"{path} {name}"] += _of_parameter(parameter)
            own += [f"needs {name}"] * parameter.required
    for name, inner in subcommands(command).items():
        _add_command(facts, f"{path} {name}", inner)


def _of_parameter(parameter):
    if getattr(parameter, "is_flag", False):
        return ["takes 0 values"]
    # A type that checks its own range or form is recorded as text.
    kind = {click.INT: "int", click.FLOAT: "float"}.get(parameter.type, "text")
    facts = [f"takes {choice}" for choice in getattr(parameter.type, "choices", [kind])]
    facts.append(f"takes {abs(parameter.nargs)} values")
    if isinstance(parameter, click.Argument) and not parameter.required:
        facts.append("takes 0 values")
    if parameter.nargs == -1 or isinstance(parameter, ListOption):
        facts.append("takes many values")
    if parameter.multiple:
        facts.append("may be repeated")
    if (default := parameter.to_info_dict()["default"]) is not None:
        facts.append(f"defaults to {default}")
    return facts


def openapi():
    document, facts = served()["openapi"], defaultdict(list)
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            own = facts[route := f"{method.upper()} {path}"]
            own += [f"answers {status}" for status in operation["responses"]]
            own += [f"needs a {name}" for each in operation.get("security", ()) for name in each]
            for parameter in operation.get("parameters", ()):
                name = f"{parameter['in']} {parameter['name']}"
                add_schema(facts, f"{route} {name}", parameter["schema"], document)
                own += [f"needs {name}"] * parameter.get("required", False)
            body = operation.get("requestBody", {})
            own += ["needs a body"] * body.get("required", False)
            for kind, content in body.get("content", {}).items():
                add_schema(facts, f"{route} {kind}", content["schema"], document)
    return facts


def study_keys():
    facts = defaultdict(list)
    add_schema(facts, "study", StudySpec.model_json_schema())
    _free_defaults(facts, "study.scheduler")
    for kind in LAB_KINDS:
        schema = LABS[kind].model_json_schema() if kind != "replay" else {"type": "object"}
        add_schema(facts, f"lab {kind}", schema)
    for name in (name for name in BUILT_IN if "@" not in name):
        if "@" not in name:
            options = inspect.signature(policy_class(name)).parameters
            facts[f"policy {name}"] += [f"takes {option}" for option in options]
    facts["built-in agents"] += [f"has {name}" for name in RECIPES]
    return facts


def ledger():
    facts = defaultdict(list)
    for name, kind in KINDS.items():
        add_schema(facts, name, json.loads(json.dumps(TypeAdapter(kind).json_schema())))
    _free_defaults(facts, "StudyStarted.plan.settings")
    return facts


def _free_defaults(facts, table):
    for subject in (f"{table}.{key}" for key in ALWAYS_STORED):
        if subject in facts:
            facts[subject] = [fact for fact in facts[subject] if not fact.startswith("defaults")]

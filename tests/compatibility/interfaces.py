"""The facts of the command line, the HTTP API, the study file and the ledger."""

import argparse
import inspect
import json
from collections import defaultdict

from pydantic import TypeAdapter

from lab_adapters.inbox.settings import InboxSettings
from lab_adapters.madsci.settings import MadsciSettings
from lab_adapters.registry import BUILT_IN as LAB_KINDS
from lab_adapters.sila.settings import SilaSettings
from lab_adapters.twin.lab import TwinSettings
from labquota.cli.main import COMMANDS, build_parser
from scheduler.engine.registry import BUILT_IN, policy_class
from scheduler.store.codec import KINDS
from scheduler.studyfile.schema import StudySpec
from simulations.agents.roster import RECIPES
from tests.compatibility.outputs import served
from tests.compatibility.schemas import add_schema

LABS = {
    "inbox": InboxSettings,
    "madsci": MadsciSettings,
    "sila": SilaSettings,
    "twin": TwinSettings,
}
# Every ledger holds these, so their defaults may change. A later key's may not: it is what
# earlier ledgers are read as.
ALWAYS_STORED = (
    *("policy", "waves", "threshold", "prior_strength", "pooling", "stop_regret"),
    *("share_measurements", "budget", "retries", "round_deadline", "lockstep", "outcome_model"),
)


def commands():
    facts = defaultdict(list)
    for name in COMMANDS:
        (chooser,) = build_parser(name)._subparsers._group_actions
        _add_parser(facts, name, chooser.choices[name])
    return facts


def _add_parser(facts, command, parser):
    own, place = facts[command], 0
    for group in parser._mutually_exclusive_groups:
        names = " | ".join("/".join(a.option_strings) or "ARGUMENT" for a in group._group_actions)
        own.append(f"needs {'exactly' if group.required else 'at most'} one of {names}")
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for name, inner in action.choices.items():
                _add_parser(facts, f"{command} {name}", inner)
        elif not isinstance(action, argparse._HelpAction):
            place += not action.option_strings
            for name in action.option_strings or [f"ARGUMENT {place}"]:
                facts[f"{command} {name}"] += _of_argument(action)
                # Before Python 3.12, a positional that may be empty calls itself required.
                if action.required and action.nargs not in ("?", "*"):
                    own.append(f"needs {name}")


def _of_argument(action):
    counts = {None: "1", 0: "0", "?": "0 1", "+": "1 many", "*": "0 1 many"}
    facts = [f"takes {count} values" for count in counts.get(action.nargs, "many").split()]
    if action.nargs != 0:
        kind = action.type.__name__ if action.type in (int, float) else "text"
        facts += [f"takes {choice}" for choice in action.choices or [kind]]
    if isinstance(action, argparse._AppendAction):
        facts.append("may be repeated")
    if action.default not in (None, False, [], argparse.SUPPRESS):
        facts.append(f"defaults to {action.default}")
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
    for name in BUILT_IN:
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

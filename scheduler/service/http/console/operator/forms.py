"""A form for each of the operator's actions, made from the model that checks it."""

from typing import Any, NamedTuple

from scheduler.reports.formats import capitalised
from scheduler.service.operator.actions import ACTIONS, Action, Conditional

# Each action's title, and what is said once it has been taken.
_WORDS = {
    "pause": ("Pause", "The study is paused."),
    "resume": ("Resume", "The study goes on."),
    "capacity": ("Change capacity", "The capacity changes from the next round."),
    "add-agent": ("Add agent", "The agent has joined."),
    "withdraw-agent": ("Withdraw agent", "The agent is withdrawn."),
    "extend-deadline": ("Extend deadline", "The deadline is extended."),
    "override-quota": ("Override quota", "The quota is set."),
    "approve": ("Approve round", "The round is approved."),
    "decline": ("Decline round", "The round is declined."),
    "correct-result": ("Correct reading", "The reading is corrected."),
    "correct-setup": ("Correct reading", "The reading is corrected."),
    "retract-result": ("Retract reading", "The reading is retracted."),
    "correct-outcome": ("Correct outcome", "The outcome is corrected."),
    "void-trial": ("Void trial", "The trial is void."),
    "settle-job": ("Settle job", "The job is settled."),
    "reissue": ("Replace link or token", "The old secret no longer works."),
    "stop": ("Stop study", "The study is stopping."),
}
_LABELS = {"by": "Extra time", "builtin": "Built-in agent"}


class Input(NamedTuple):
    """One field of a form."""

    name: str
    label: str
    hint: str
    required: bool
    options: list[str]


class Form(NamedTuple):
    """An action, as a person is asked for it."""

    title: str
    done: str
    description: str
    inputs: list[Input]


def _form(action: str, model: type[Action]) -> Form:
    schema = model.model_json_schema()
    inputs = [
        _input(name, field, name in schema["required"])
        for name, field in schema["properties"].items()
        if name not in (*Conditional.model_fields, "results")
    ]
    return Form(*_WORDS[action], schema["description"], inputs)


def _input(name: str, field: dict[str, Any], required: bool) -> Input:
    hint = capitalised(field.get("description", ""))
    return Input(name, _LABELS.get(name, capitalised(name)), hint, required, field.get("enum", []))


FORMS = {name: _form(name, model) for name, model in ACTIONS.items()}

"""A form for each of the operator's actions, made from the model that checks it."""

from typing import Any, NamedTuple

from scheduler.reports.formats import capitalised
from scheduler.service.operator.actions import ACTIONS, Action

_TITLES = {"capacity": "Change capacity", "approve": "Approve round", "reissue": "Reissue secret"}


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
    description: str
    inputs: list[Input]


def _form(action: str, model: type[Action]) -> Form:
    schema = model.model_json_schema()
    inputs = [
        _input(name, field, name in schema["required"])
        for name, field in schema["properties"].items()
        if name not in (*Action.model_fields, "results")
    ]
    title = _TITLES.get(action, capitalised(action.replace("-", " ")))
    return Form(title, schema["description"], inputs)


def _input(name: str, field: dict[str, Any], required: bool) -> Input:
    hint = capitalised(field.get("description", ""))
    return Input(name, capitalised(name), hint, required, field.get("enum", []))


FORMS = {name: _form(name, model) for name, model in ACTIONS.items() if name != "correct-result"}

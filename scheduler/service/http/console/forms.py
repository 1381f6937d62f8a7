"""A form for each of the operator's actions, made from the model that checks it."""

from typing import Any, NamedTuple

from scheduler.reports.formats import capitalised
from scheduler.reports.replay import Document
from scheduler.service.http.console.uploads import Upload
from scheduler.service.operator.actions import ACTIONS, Action
from scheduler.service.service import Service

_TITLES = {"capacity": "Change capacity", "approve": "Approve round", "reissue": "Reissue secret"}
_LABELS = {
    "who": "Your name",
    "why": "Reason",
    "by": "Extend by",
    "decimal": "Decimal mark",
    "content": "Results file",
}
_KINDS = {"content": "file", "values": "readouts"}
_FROM_STUDY = ("campaign", "agent", "job")
# The script takes the name from the file. Measured results are uploaded, never typed.
_LEFT_OUT = ("filename", "results")


class Input(NamedTuple):
    """One field of a form.

    Attributes:
        kind: "text", "number", "choice", "file", "readouts", or "study" for a choice that the
            script fills in from `choices_of`.
    """

    name: str
    label: str
    hint: str
    kind: str
    required: bool
    options: list[str]


class Form(NamedTuple):
    """An action, by the name that it has in the API."""

    action: str
    title: str
    description: str
    inputs: list[Input]


def _form(action: str, model: type[Action]) -> Form:
    schema = model.model_json_schema()
    inputs = [
        _input(action, name, field, name in schema["required"])
        for name, field in schema["properties"].items()
        if name not in _LEFT_OUT
    ]
    inputs.sort(key=lambda each: each.name in Action.model_fields)
    title = _TITLES.get(action, capitalised(action.replace("-", " ")))
    return Form(action, title, schema["description"], inputs)


def _input(action: str, name: str, field: dict[str, Any], required: bool) -> Input:
    shape, hint = field.get("anyOf", [field])[0], field.get("description", "")
    options = shape.get("enum", [])
    kind = "choice" if options else "number" if shape.get("type") == "integer" else "text"
    if name in _FROM_STUDY and action != "add-agent":
        kind, hint = "study", "" if required else hint
    elif name in ("who", "why", "content"):
        hint = ""
    elif (action, name) == ("settle-job", "outcome"):
        options = [option for option in options if option != "measured"]
        hint += "; if it was measured, use Upload results"
    required |= field.get("default") is not None
    label = _LABELS.get(name, capitalised(name))
    return Input(name, label, hint, _KINDS.get(name, kind), required, options)


FORMS = [_form("upload-results", Upload), *(_form(*action) for action in ACTIONS.items())]


def choices_of(service: Service, status: Document, jobs: list[Document]) -> Document:
    """What the forms offer: the study's names, and the readouts of each job."""
    campaigns = service.live.campaigns
    return {
        "campaign": list(campaigns),
        "agent": [agent["name"] for agent in status["agents"]],
        "job": [job["key"] for job in reversed(jobs)],
        "readouts": {job["key"]: campaigns[job["campaign"]].readouts for job in jobs},
    }

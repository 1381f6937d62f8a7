"""Reads a workflow's definition, and judges from a workflow's record what physically happened."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml
from pydantic_core import to_jsonable_python

from lab_adapters.lab import JobState
from lab_adapters.madsci.server import errors_in
from lab_adapters.madsci.settings import MadsciSettings
from lab_adapters.remote.link import Sighting
from lab_adapters.remote.settings import read_file
from labquota_base.errors import InputError, suggest

Workflow = Mapping[str, Any]


def read_definition(folder: Path, settings: MadsciSettings) -> dict[str, Any]:
    """The workflow definition that the settings name. The workcell checks the rest of it."""
    assert settings.workflow is not None
    path = folder / settings.workflow
    try:
        definition = yaml.safe_load(read_file(folder, settings.workflow, "workflow"))
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        place = f"line {mark.line + 1}" if mark else ""
        raise InputError("this is neither YAML nor JSON", "Mend its syntax.", path, place) from None
    steps = definition.get("steps") if isinstance(definition, dict) else None
    if not (steps and isinstance(steps, list) and all(isinstance(step, dict) for step in steps)):
        raise InputError("the workflow has no steps", "List them under `steps`.", path)
    names = [str(step.get("name")) for step in steps]
    if settings.step is not None and settings.step not in names:
        remedy = suggest(settings.step, names)
        raise InputError(f"the workflow has no step {settings.step!r}", remedy)
    definition.pop("workflow_definition_id", None)  # Each upload needs an id of its own.
    return dict(to_jsonable_python(definition))  # YAML has dates, and JSON has none.


def datapoint_of(workflow: Workflow, step_name: str | None) -> str | None:
    """The id under which the data manager keeps the readings, once they exist."""
    named = [step for step in workflow["steps"] if step_name in (None, step["name"])]
    answer = _last_answer(named[-1])
    if answer.get("status") != "succeeded":
        return None
    found = (answer.get("datapoints") or {}).get("json_result")
    return None if found is None else str(found)


def cut_short(workflow: Workflow) -> Sighting:
    """What became of a workflow that ended without readings.

    The workcell's own flags do not tell: it marks a step cancelled or failed while the node goes
    on. Only the node's last answer shows that the work has stopped.
    """
    name, status = f"workflow {workflow['workflow_id']}", workflow["status"]
    begun = [step for step in workflow["steps"] if step["history"] or step["start_time"]]
    if status["cancelled"] and not (begun or status["has_started"]):
        return Sighting(JobState.NOT_RUN, f"{name} was cancelled before its first step")
    if status["completed"]:
        return Sighting(JobState.UNKNOWN, f"{name} ran, but its step returned no JSON result")
    answer = _last_answer(begun[-1]) if begun else {}
    # A node says NotFound to the workcell's retry of a start that did arrive.
    was_retried = any(each.get("error_type") == "NotFound" for each in answer.get("errors") or ())
    if answer.get("status") in ("succeeded", "failed", "cancelled") and not was_retried:
        return Sighting(JobState.FAILED, f"{name}: {errors_in(answer) or status['description']}")
    message = f"{name} ended ({status['description']}), but its node may have gone on"
    return Sighting(JobState.UNKNOWN, message)


def _last_answer(step: Mapping[str, Any]) -> Mapping[str, Any]:
    return step["history"][-1] if step["history"] else {}

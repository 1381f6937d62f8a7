"""Turns pydantic validation errors into messages that name the line and key."""

import json
from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from lab_adapters.settings import first_mistake, known_keys
from labquota_base.errors import InputError, suggest
from scheduler.studyfile.document import Document, Keys, value_at
from scheduler.studyfile.schema import StudySpec

Model = TypeVar("Model", bound=BaseModel)

_TABLE_PLACES = {
    "scheduler": "under [scheduler]",
    "priors": "under [priors]",
    "campaigns": "in a [[campaigns]] table",
    "agents": "in an [[agents]] table",
}
_REMEDIES = {
    "int_type": "Write a whole number, without quotes or a decimal point.",
    "float_type": "Write a number, without quotes.",
    "finite_number": "Write a finite number.",
    "string_type": "Write text, in quotes.",
    "string_pattern_mismatch": "It must not be blank.",
    "bool_type": "Write true or false.",
    "bool_parsing": "Write true or false.",
    "tuple_type": 'Write a list, such as ["a", "b"].',
    "list_type": 'Write a list, such as ["a", "b"].',
    "dict_type": "Write a table, such as { key = 1 }.",
    "model_type": "Write a table, such as { key = 1 }.",
    "model_attributes_type": "Write a table, such as { key = 1 }.",
    "too_short": "List at least one.",
}
_REMEDIES_BY_KEY = {
    "share_measurements": 'Write "round", "study" or false.',
    "round_deadline": 'Write a length of time in quotes, such as "8h".',
    "lab": 'Write a table such as { kind = "replay" }, or the name of a [labs.NAME] table.',
    "agents": "Start each agent with the line [[agents]], in double brackets.",
    "campaigns": "Start each campaign with the line [[campaigns]], in double brackets.",
    "scheduler": "Start the table with the line [scheduler], in single brackets.",
    "priors": "Start the table with the line [priors], in single brackets.",
    "labs": "Start each lab with a line such as [labs.robot].",
}


def validated(model: type[Model], document: Document, *keys: str | int) -> Model:
    """Validate the table at `keys` as a model. Raises InputError for its first mistake."""
    try:
        return model.model_validate(value_at(document.tables, keys))
    except ValidationError as error:
        raise _as_input_error(first_mistake(error), model, document, keys) from None


def _as_input_error(
    details: Mapping[str, Any], model: type[BaseModel], document: Document, start: Keys
) -> InputError:
    kind, location, context = details["type"], details["loc"], details.get("ctx", {})
    keys = start
    for part in location:  # Besides keys, a location names the branches of unions.
        if value_at(document.tables, (*keys, part)) is not None:
            keys = (*keys, part)
    if kind == "extra_forbidden":
        remedy = _remedy_for_unknown(str(location[-1]), known_keys(model, location[:-1]))
        return document.mistake(f"there is no key {location[-1]!r} here", remedy, *keys)
    if kind in ("missing", "union_tag_not_found"):
        key = str(location[-1] if kind == "missing" else context["discriminator"]).strip("'")
        remedy = _REMEDIES_BY_KEY.get(key, f"Add {key} = ... to this table.")
        return document.mistake(f"{key!r} is missing", remedy, *keys)
    if kind == "union_tag_invalid":
        key = context["discriminator"].strip("'")
        remedy = suggest(context["tag"], context["expected_tags"].replace("'", "").split(", "))
        return document.mistake(f"there is no {key} {context['tag']!r}", remedy, *keys, key)
    if kind == "value_error":
        return document.mistake(str(context["error"]), "", *keys)
    wanted = details["msg"].replace("Input should", "It must")
    remedy = _REMEDIES.get(kind, f"{wanted[0].upper()}{wanted[1:]}.")
    last_key = next((key for key in reversed(keys) if isinstance(key, str)), "")
    written = json.dumps(details["input"], ensure_ascii=False, default=str)
    shown = "a table" if isinstance(details["input"], dict) else written[:60]
    return document.mistake(
        f"{shown} is not allowed here", _REMEDIES_BY_KEY.get(last_key, remedy), *keys
    )


def _remedy_for_unknown(key: str, known: list[str]) -> str:
    if key in StudySpec.model_fields and key != "name":
        return "It belongs at the top of the file, above the first table."
    for table, place in _TABLE_PLACES.items():
        if key != "name" and key in known_keys(StudySpec, (table,)):
            return f"It belongs {place}."
    return suggest(key, known)

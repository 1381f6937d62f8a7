"""Between the JSON values of orders and readings, and the types that a SiLA command declares."""

import json
from typing import Any

from sila import client as sila

_BOOLEANS = {"true": True, "false": False, "1": True, "0": False}


def to_parameter(value: Any, data_type: Any) -> Any:
    """A value in a parameter's type. One that does not fit is left for the type to refuse."""
    while issubclass(data_type, sila.Constrained | sila.Custom):
        data_type = data_type.data_type
    if issubclass(data_type, sila.String | sila.Binary):
        text = value if isinstance(value, str) else json.dumps(value)
        return text.encode() if issubclass(data_type, sila.Binary) else text
    if issubclass(data_type, sila.List) and isinstance(value, list):
        return [to_parameter(each, data_type.data_type) for each in value]
    if issubclass(data_type, sila.Boolean):
        return _BOOLEANS.get(str(value).casefold(), value)
    if issubclass(data_type, sila.Real | sila.Integer):
        try:
            number = float(value)  # Factors are text, as the table wrote them.
        except (TypeError, ValueError):
            return value
        is_whole = issubclass(data_type, sila.Integer) and number.is_integer()
        return int(number) if is_whole else number
    return value


def from_response(value: Any) -> Any:
    """A response in JSON values."""
    if isinstance(value, dict):
        return {name: from_response(each) for name, each in value.items()}
    if isinstance(value, list):
        return [from_response(each) for each in value]
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return value if isinstance(value, str | int | float | None) else str(value)


def from_json(value: Any) -> Any:
    """The value in a JSON text. Anything else is left as it is."""
    try:
        return json.loads(value) if isinstance(value, str) else value
    except ValueError:
        return value

"""Events to JSON and back, and the hash that chains them."""

import hashlib
import json
import math
from dataclasses import replace
from functools import cache
from typing import Any, cast, get_args

from pydantic import TypeAdapter, ValidationError

from scheduler.state.events import Event, RehearsalStep

KINDS: dict[str, type] = {kind.__name__: kind for kind in get_args(Event)}


@cache
def _adapter(kind: str) -> TypeAdapter[Any]:
    return TypeAdapter(KINDS[kind])


def encode(event: Event) -> tuple[str, str]:
    """An event's kind, and its fields as JSON."""
    kind = type(event).__name__
    if isinstance(event, RehearsalStep):
        inner_kind, fields = encode(event.step)
        event = replace(event, step={"kind": inner_kind, "fields": json.loads(fields)})
    # The standard library's JSON keeps every float exactly, and escapes what a database refuses.
    payload = json.dumps(_adapter(kind).dump_python(event), separators=(",", ":"))
    # One event that cannot be read back would close the whole ledger for good.
    _adapter(kind).validate_python(json.loads(payload), extra="forbid")
    return kind, payload


def decode(kind: str, payload: str) -> Event:
    """The event that `encode` was given.

    Raises:
        ValueError: The kind or a field is unknown, or the JSON is not such an event.
    """
    if kind not in KINDS:
        raise ValueError(f"this version has no event {kind!r}")
    fields = json.loads(payload)
    if kind == "JobEnded":
        _mend_readings(fields)
    elif kind == "RehearsalStep":
        fields["step"] = decode(fields["step"]["kind"], json.dumps(fields["step"]["fields"]))
    try:
        # To ignore a field would be to replay another study than the one that ran.
        return cast(Event, _adapter(kind).validate_python(fields, extra="forbid"))
    except ValidationError as error:
        field = ".".join(map(str, error.errors()[0]["loc"]))
        raise ValueError(f"this version cannot read {field!r} of {kind}") from None


def _mend_readings(ended: dict[str, Any]) -> None:
    """Release 0.1 stored whatever an adapter gave. What is no number is read as NaN."""
    ended["message"] = str(ended.get("message") or "")
    for reading in ended.get("readings", ()):
        reading["note"] = str(reading.get("note") or "")
        for name, value in (values := reading.get("values", {})).items():
            try:
                values[name] = float(value)
            except (TypeError, ValueError):
                values[name] = math.nan


def link(previous: str, sequence: int, at: str, kind: str, payload: str) -> str:
    """An event's hash, which covers that of the one before."""
    return hashlib.sha256(f"{previous}\n{sequence}\n{at}\n{kind}\n{payload}".encode()).hexdigest()

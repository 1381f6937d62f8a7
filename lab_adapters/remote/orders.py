"""A job as a lab receives it, and the mapping of its parts to a command's parameters."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import AfterValidator

from lab_adapters.lab import Job, LabUnreachableError
from lab_adapters.remote.link import Order
from labquota_base.errors import suggest

_FACTOR = "factors."
_PARTS = ("order", "key", "campaign", "readouts", "wells", "designs")


def _known_part(part: str) -> str:
    if part not in _PARTS and not part.startswith(_FACTOR):
        remedy = suggest(part, [*_PARTS, f"{_FACTOR}NAME"])
        raise ValueError(f"an order has no part {part!r}. {remedy}")
    return part


Part = Annotated[str, AfterValidator(_known_part)]


def order_of(job: Job) -> Order:
    """A job in JSON values. It names no agent."""
    wells = [{"design": id_, "factors": dict(job.factors.get(id_, {}))} for id_ in job.designs]
    return {
        "key": job.key,
        "campaign": job.campaign,
        "readouts": list(job.readouts),
        "wells": wells,
    }


def arguments_of(
    order: Order, parameters: Mapping[str, str], constants: Mapping[str, Any]
) -> dict[str, Any]:
    """A value for each parameter: the part of the order that it is mapped to, or a constant."""
    return {**constants, **{name: _part(order, part) for name, part in parameters.items()}}


def _part(order: Order, part: str) -> Any:
    if part == "order":
        return dict(order)
    if part == "designs":
        return [well["design"] for well in order["wells"]]
    if not part.startswith(_FACTOR):
        return order[part]
    factor = part.removeprefix(_FACTOR)
    for well in order["wells"]:
        if factor not in well["factors"]:
            remedy = suggest(factor, well["factors"])
            raise LabUnreachableError(f"the designs have no factor {factor!r}. {remedy}")
    return [well["factors"][factor] for well in order["wells"]]

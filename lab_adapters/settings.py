"""The base of a study file's tables, and the one way that adapters check their keys."""

import json
from collections.abc import Collection, Mapping
from typing import Annotated, Any, Self, get_args

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationError

from labquota_base.errors import InputError, did_you_mean, suggest

_STUDY_KEYS = ("kind", "max_jobs")  # The study reads these itself, but they can be misspelt too.


def _low_comes_first(ranges: dict[str, tuple[float, float]]) -> dict[str, tuple[float, float]]:
    for name, (low, high) in ranges.items():
        if low >= high:
            raise ValueError(f"write the range of {name!r} as [lowest, highest]")
    return ranges


# The lowest and highest value that an instrument can measure, by readout.
Ranges = Annotated[dict[str, tuple[float, float]], AfterValidator(_low_comes_first)]


class Settings(BaseModel):
    """A table of a study file: frozen, with no unknown keys and only finite numbers."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True
    )


class LabSettings(Settings):
    """An adapter's keys, as the fields of a subclass. A validator's ValueError is shown as is."""

    @classmethod
    def read(cls, kind: str, settings: Mapping[str, Any]) -> Self:
        """The settings of a lab of some kind, or else an InputError for their first mistake."""
        try:
            return cls.model_validate(dict(settings))
        except ValidationError as error:
            # A misspelt key is also a missing one, and the spelling is the cause.
            first = min(error.errors(), key=lambda details: details["type"] != "extra_forbidden")
            raise _worded(first, cls, f"the {kind} lab") from None


def refuse_misspelt(names: Collection[str], readouts: Collection[str], setting: str) -> None:
    """Campaigns may share a lab, so only a name that is nearly one of ours is surely wrong."""
    unset = [readout for readout in readouts if readout not in names]
    for name in names:
        if name not in readouts and (remedy := did_you_mean(name, unset)):
            raise InputError(f"{setting} names {name!r}, which is not a readout", remedy)


def _worded(details: Mapping[str, Any], model: type[BaseModel], lab: str) -> InputError:
    kind, location = details["type"], details["loc"]
    if kind == "extra_forbidden":
        key = ".".join(map(str, location))
        remedy = suggest(str(location[-1]), _known_keys(model, location[:-1]))
        return InputError(f"{lab} has no key {key!r}", remedy)
    if kind == "missing":
        key = ".".join(map(str, location))
        return InputError(f"{lab} needs the key {key!r}", f"Add {key} = ... to its table.")
    subject = f"{lab}'s {location[0]!r}" if location else lab
    if kind == "value_error":  # The value stays out of the message, in case it is a secret.
        return InputError(f"{subject}: {details['ctx']['error']}")
    written = json.dumps(details["input"], ensure_ascii=False, default=str)[:60]
    wanted = details["msg"].replace("Input should", "It must")
    return InputError(f"{subject} cannot be {written}", f"{wanted}.")


def _known_keys(model: type[BaseModel], location: tuple[str | int, ...]) -> list[str]:
    for part in location:
        if part in model.model_fields:
            annotation = model.model_fields[str(part)].annotation
            for inner in (annotation, *get_args(annotation)):
                if isinstance(inner, type) and issubclass(inner, BaseModel):
                    model = inner
    return [*model.model_fields, *(() if location else _STUDY_KEYS)]

"""The base of a study file's tables, and the one way that adapters check their keys."""

import json
from collections.abc import Collection, Iterator, Mapping
from typing import Annotated, Any, Self, get_args

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationError

from labquota_base.errors import InputError, did_you_mean, suggest

LIMIT_KEYS = ("capacity", "period")
# The study reads these itself, but they can be misspelt too.
_STUDY_KEYS = ("kind", "max_jobs", *LIMIT_KEYS)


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
        keys = dict(settings)
        if all(key in keys for key in LIMIT_KEYS):  # They are the study's, unless it declares them.
            keys = {k: v for k, v in keys.items() if k not in LIMIT_KEYS or k in cls.model_fields}
        try:
            return cls.model_validate(keys)
        except ValidationError as error:
            raise _worded(first_mistake(error), cls, f"the {kind} lab") from None


def refuse_misspelt(names: Collection[str], readouts: Collection[str], setting: str) -> None:
    """Refuse a name that is nearly a readout's. Others may be for campaigns that share the lab."""
    unset = [readout for readout in readouts if readout not in names]
    for name in names:
        if name not in readouts and (remedy := did_you_mean(name, unset)):
            raise InputError(f"{setting} names {name!r}, which is not a readout", remedy)


def _worded(details: Mapping[str, Any], model: type[BaseModel], lab: str) -> InputError:
    kind, location = details["type"], details["loc"]
    key = ".".join(map(str, location))
    if kind == "extra_forbidden":
        known = [*known_keys(model, location[:-1]), *(() if location[:-1] else _STUDY_KEYS)]
        return InputError(f"{lab} has no key {key!r}", suggest(str(location[-1]), known))
    if kind == "missing":
        return InputError(f"{lab} needs the key {key!r}", f"Add {key} = ... to its table.")
    subject = f"{lab}'s {location[0]!r}" if location else lab
    if kind == "value_error":  # The value stays out of the message, in case it is a secret.
        return InputError(f"{subject}: {details['ctx']['error']}")
    written = json.dumps(details["input"], ensure_ascii=False, default=str)[:60]
    wanted = details["msg"].replace("Input should", "It must")
    return InputError(f"{subject} cannot be {written}", f"{wanted}.")


def first_mistake(error: ValidationError) -> Mapping[str, Any]:
    """The mistake to report. An unknown key comes first, as a misspelt key is also missing."""
    return min(error.errors(), key=lambda details: details["type"] != "extra_forbidden")


def known_keys(model: type[BaseModel], location: tuple[str | int, ...]) -> list[str]:
    """The keys that are allowed in the table at a pydantic error location."""
    models = [model]
    for part in location:
        fields = [each.model_fields[part] for each in models if part in each.model_fields]
        inner = [found for field in fields for found in _models_in(field.annotation)]
        models = inner or [each for each in models if _is_tagged(each, part)] or models
    return [key for each in models for key in each.model_fields]


def _is_tagged(model: type[BaseModel], tag: str | int) -> bool:
    return any(get_args(field.annotation) == (tag,) for field in model.model_fields.values())


def _models_in(annotation: object) -> Iterator[type[BaseModel]]:
    if arguments := get_args(annotation):
        for argument in arguments:
            yield from _models_in(argument)
    elif isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation

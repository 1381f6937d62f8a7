"""The keys that all labs on a network have."""

from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, JsonValue, model_validator

from lab_adapters.remote.credentials import VariableName
from lab_adapters.remote.orders import Part
from lab_adapters.settings import LabSettings, Ranges
from labquota_base.errors import InputError


class RemoteSettings(LabSettings):
    """The keys that all labs on a network share."""

    timeout: Annotated[float, Field(gt=0, strict=True)] = 30.0
    """The deadline of each call, in seconds. A job itself may take any time."""
    patience: Annotated[float, Field(ge=0, strict=True)] = 120.0
    """The seconds to look for a job whose start got no reply, before it is `unknown`."""
    ranges: Ranges = Field(default_factory=dict)
    """The lowest and highest value that can be measured, by readout."""
    parameters: dict[str, Part] = Field(default_factory=dict)
    """The part of the order that each of the command's parameters receives."""
    constants: dict[str, JsonValue] = Field(default_factory=dict)
    """Fixed values for the other parameters."""
    ca_file: str | None = None
    """A PEM file of certificates to trust in place of the public ones."""
    token_env: VariableName | None = None
    """The environment variable that holds an access token."""

    @model_validator(mode="after")
    def _has_one_value_for_each(self) -> Self:
        for name in self.parameters.keys() & self.constants.keys():
            raise ValueError(f"{name!r} is in both parameters and constants. Remove one.")
        return self


def read_file(folder: Path, name: str, key: str) -> bytes:
    """The bytes of the file that a setting names."""
    try:
        return (folder / name).read_bytes()
    except OSError as error:
        remedy = "Give a path from the study file's folder."
        raise InputError(f"cannot read {key} {name!r}: {error.strerror}", remedy) from None

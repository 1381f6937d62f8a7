"""The inbox's keys in a study file, and those that one job's folder may replace."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from lab_adapters.settings import LabSettings, Ranges
from labquota_base.errors import InputError
from labquota_base.tables import decode, read_bytes

FORMAT_FILE = "format.toml"


class Format(LabSettings):
    """How to read results. `ranges` holds the lowest and highest reading of each readout."""

    decimal: Literal[".", ","] | None = None
    delimiter: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    ranges: Ranges = Field(default_factory=dict)

    def overridden(self, keys: Mapping[str, Any]) -> "Format":
        """This format, under the keys that were given for one job or one file."""
        return Format.read("inbox", self.model_dump(include=set(Format.model_fields)) | dict(keys))


class InboxSettings(Format):
    """`docs/inbox.md` describes each key."""

    path: Annotated[str, Field(pattern=r"\S")] = "inbox"
    plate: Literal[96, 384] | None = None
    replicates: Annotated[int, Field(strict=True, ge=1, le=100)] = 1
    settle: Annotated[float, Field(strict=True, ge=0)] = 2.0


def format_of(settings: Format, path: Path | None) -> Format:
    """The study's format, under a job's own file: a study's keys are fixed while it runs."""
    if path is None:
        return settings
    try:
        return settings.overridden(tomllib.loads(decode(read_bytes(path), path)[0]))
    except tomllib.TOMLDecodeError as error:
        remedy = 'Write one setting on each line, such as decimal = ",".'
        raise InputError(f"this is not TOML: {error}", remedy, path) from None
    except InputError as error:
        raise error.at(path) from None

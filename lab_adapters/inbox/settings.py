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

Reduction = Literal["mean", "median", "min", "max", "sum", "first", "last", "replicates"]
_BlockNumber = Annotated[int, Field(strict=True, ge=1)]
_Level = str | float


class Format(LabSettings):
    """How to read a results file."""

    decimal: Literal[".", ","] | None = None
    """The decimal mark of numbers. By default it is detected."""
    delimiter: str | None = None
    """The column separator, such as `";"` or `"tab"`. By default it is detected."""
    encoding: str | None = None
    """The text encoding, such as `"cp1251"`. By default it is detected."""
    sheet: str | None = None
    """The sheet of a workbook to read. By default it is detected."""
    ranges: Ranges = Field(default_factory=dict)
    """The lowest and highest value that can be measured, by readout."""
    blocks: dict[str, Annotated[str, Field(min_length=1)] | _BlockNumber] = Field(
        default_factory=dict
    )
    """The label or number of the block that holds each readout, as `labquota read` lists them."""
    key_column: str | None = None
    """The column of a list that says which design or well a row is. By default it is detected."""
    select: dict[str, _Level | dict[str, _Level]] = Field(default_factory=dict)
    """The value that a row must have in each of these columns, or a table of values by readout."""
    reduce: Reduction | None = None
    """How to combine several values of one well. `"replicates"` counts each as a further well."""

    def overridden(self, keys: Mapping[str, Any]) -> "Format":
        """Returns this format with some keys replaced, for one job or one file."""
        return Format.read("inbox", self.model_dump(include=set(Format.model_fields)) | dict(keys))


class InboxSettings(Format):
    """A lab that exchanges files with a technician or an instrument."""

    path: Annotated[str, Field(pattern=r"\S")] = "inbox"
    """The inbox folder, which may be on a shared drive."""
    plate: Literal[96, 384] | None = None
    """The wells on a plate. It adds a plate map, and allows results by well or as a grid."""
    replicates: Annotated[int, Field(strict=True, ge=1, le=100)] = 1
    """The wells for each design. The reading is their mean, and each well is charged."""
    settle: Annotated[float, Field(strict=True, ge=0)] = 2.0
    """The seconds for which a results file must stay unchanged before it is read."""


def format_of(settings: Format, path: Path | None) -> Format:
    """Applies a job's own format file, which is needed because a running study is fixed."""
    if path is None:
        return settings
    try:
        return settings.overridden(tomllib.loads(decode(read_bytes(path), path)[0]))
    except tomllib.TOMLDecodeError as error:
        remedy = 'Write one setting on each line, such as decimal = ",".'
        raise InputError(f"this is not TOML: {error}", remedy, path) from None
    except InputError as error:
        raise error.at(path) from None

"""The `[priors]` table of a study file."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, StringConstraints, field_validator, model_validator

from lab_adapters.settings import Settings
from labquota_base.errors import InputError
from priors.record.rules import parse_rule


def _check_rule(text: str) -> str:
    try:
        parse_rule(text)
    except InputError as error:
        raise ValueError(str(error)) from None
    return text


RuleText = Annotated[str, AfterValidator(_check_rule)]
Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class Source(Settings):
    """One entry of `results`. A plain path stands for an entry with no other key."""

    path: Path
    """The file or folder of past results."""
    weight: float = Field(default=1.0, ge=0)
    """How much each of its trials counts."""
    success: RuleText | None = None
    """Its own success rule, in place of the one in `[priors]`."""
    columns: dict[str, str] = Field(default_factory=dict)
    """The file's own names for columns, as in `{ agent = "Team" }`."""
    agent: Name | None = None
    """The agent of all its trials, if the file has no column for it."""
    campaign: Name | None = None
    """The campaign of all its trials, if the file has no column for it."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark of numbers. By default it is detected."""
    delimiter: str | None = None
    """The column separator, such as `";"` or `"tab"`. By default it is detected."""
    encoding: str | None = None
    """The text encoding, such as `"cp1251"`. By default it is detected."""
    sheet: str | None = None
    """The sheet of a workbook to read. By default it is detected."""

    @model_validator(mode="before")
    @classmethod
    def _from_path(cls, given: object) -> object:
        return {"path": given} if isinstance(given, str | Path) else given


class Aliases(Settings):
    """The `[priors.aliases]` table, for names that differ between the record and the study."""

    agents: dict[str, str] = Field(default_factory=dict)
    """The study's name for each recorded agent name."""
    campaigns: dict[str, str] = Field(default_factory=dict)
    """The study's name for each recorded campaign name."""


class PriorSettings(Settings):
    """The `[priors]` table, which says where the past results are and how to read them."""

    results: tuple[Source, ...] = ()
    """The sources of past results. With none, all agents start with the same prior."""
    success: RuleText | None = None
    """The success rule of sources without their own. By default, the columns choose it."""
    aliases: Aliases = Aliases()
    """Recorded names to replace."""

    @field_validator("results", mode="before")
    @classmethod
    def _from_one_path(cls, given: object) -> object:
        return [given] if isinstance(given, str | Path) else given

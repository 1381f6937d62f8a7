"""The `[priors]` table of a study file."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, field_validator, model_validator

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


class Source(Settings):
    """A file or folder of recorded results. A bare path stands for one with no other setting.

    Attributes:
        path: The file or folder.
        weight: How much each of its trials counts.
        success: Its own success rule.
        columns: The file's name for a column, by the name that labquota knows.
        decimal, delimiter, encoding, sheet: As for the table reader.
    """

    path: Path
    weight: float = Field(default=1.0, ge=0)
    success: RuleText | None = None
    columns: dict[str, str] = Field(default_factory=dict)
    decimal: Literal[".", ","] | None = None
    delimiter: str | None = None
    encoding: str | None = None
    sheet: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_path(cls, given: object) -> object:
        return {"path": given} if isinstance(given, str | Path) else given


class Aliases(Settings):
    """The study's name for an agent or a campaign, by its recorded name."""

    agents: dict[str, str] = Field(default_factory=dict)
    campaigns: dict[str, str] = Field(default_factory=dict)


class PriorSettings(Settings):
    """Where the recorded results are and how to read them.

    Attributes:
        results: The sources. With none, every agent starts level.
        success: The success rule of each source that has none of its own.
        aliases: Recorded names to replace.
    """

    results: tuple[Source, ...] = ()
    success: RuleText | None = None
    aliases: Aliases = Aliases()

    @field_validator("results", mode="before")
    @classmethod
    def _from_one_path(cls, given: object) -> object:
        return [given] if isinstance(given, str | Path) else given

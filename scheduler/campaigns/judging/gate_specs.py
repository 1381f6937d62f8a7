"""The `discovery` and `learning` tables of a campaign."""

import math
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from scheduler.campaigns.settings import Bounds, Count, Name, Number, Positive, Settings


def _check_need(need: object) -> object:
    if isinstance(need, int | float) and not isinstance(need, bool) and 0 < need < math.inf:
        return need
    if need == "auto":
        return need
    raise ValueError(f'{need!r} is not a need: give a number above 0, or "auto"')


def _check_share_need(need: object) -> object:
    if isinstance(need, int | float) and need > 1:
        raise ValueError(f"this gate's score is at most 1, so a need of {need} cannot be met")
    return _check_need(need)


Need = Annotated[float | Literal["auto"], BeforeValidator(_check_need)]
ShareNeed = Annotated[float | Literal["auto"], BeforeValidator(_check_share_need)]


class FamiliesSpec(Settings):
    """Asks that hits be diverse: `need` families, or `share` families for each hit needed."""

    distance: Count
    need: Count | None = None
    share: Annotated[Positive, Field(le=1)] | None = None

    @model_validator(mode="after")
    def _one_demand(self) -> Self:
        if (self.need is None) == (self.share is None):
            raise ValueError("give either need (a count of families) or share (families per hit)")
        return self


class HitsSpec(Bounds):
    """A hit has its objective within these bounds and its other readouts within `limits`."""

    rule: Literal["hits"]
    limits: dict[Name, Bounds] = Field(default_factory=dict)
    families: FamiliesSpec | None = None
    need: Need

    @model_validator(mode="after")
    def _families_fit_hits(self) -> Self:
        if self.families is None or self.families.need is None:
            return self
        if self.need == "auto":
            raise ValueError('with need = "auto", give families a share, such as 0.9, not a need')
        if self.families.need > self.need:
            raise ValueError("families.need exceeds need, but each family takes a hit: raise need")
        return self

    @property
    def families_per_hit(self) -> float | None:
        """The share of families asked for, however it was written."""
        if self.families is None:
            return None
        if self.families.need is None or self.need == "auto":
            return self.families.share
        return self.families.need / self.need


class StandoutsSpec(Settings):
    """A standout is one of the `top` best of its group; at most `cap` count in each group."""

    rule: Literal["standouts"]
    top: Count
    among: Literal["all", "pool"] = "all"
    cap: Count | None = None
    need: Need


class PeaksSpec(Settings):
    """A peak joins designs at `level` or better within `radius`, and reaches `summit`."""

    rule: Literal["peaks"]
    radius: Positive
    level: Number
    summit: Number
    top: Count
    need: ShareNeed


DiscoverySpec = Annotated[HitsSpec | StandoutsSpec | PeaksSpec, Field(discriminator="rule")]


class LearningSpec(Settings):
    """NDCG@k. Relevance starts at `tau`, or else is scaled between two ranks of each group."""

    k: Count
    tau: Number | None = None
    zero_at: Count | None = None
    one_at: Count | None = None
    need: ShareNeed

    @model_validator(mode="after")
    def _one_scale(self) -> Self:
        if self.tau is not None and (self.zero_at or self.one_at):
            raise ValueError("give tau, or the ranks zero_at and one_at, not both")
        if self.zero_at is not None and self.zero_at <= (self.one_at or 1):
            raise ValueError("zero_at must be a larger rank than one_at, which defaults to 1")
        return self

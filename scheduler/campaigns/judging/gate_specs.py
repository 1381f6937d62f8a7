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
    """The `families` table of a `hits` gate, which requires the hits to be diverse."""

    distance: Count
    """The most substitutions by which two neighbours in a family differ."""
    need: Count | None = None
    """The number of families that passes."""
    share: Annotated[Positive, Field(le=1)] | None = None
    """In place of `need`, the families required per hit needed. Use it with `"auto"`."""

    @model_validator(mode="after")
    def _one_demand(self) -> Self:
        if (self.need is None) == (self.share is None):
            raise ValueError("give either need (a count of families) or share (families per hit)")
        return self


class HitsSpec(Bounds):
    """A discovery gate that counts designs whose objective is within the given bounds."""

    rule: Literal["hits"]
    """Selects this kind of gate."""
    limits: dict[Name, Bounds] = Field(default_factory=dict)
    """Bounds that a hit's other readouts must meet, by readout."""
    families: FamiliesSpec | None = None
    """Requires the hits to be diverse."""
    need: Need
    """The number of hits that passes."""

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
    """A discovery gate that counts designs that are among the best of their group."""

    rule: Literal["standouts"]
    """Selects this kind of gate."""
    top: Count
    """How many of a group's best designs are standouts."""
    among: Literal["all", "pool"] = "all"
    """Whether to rank the whole group, or only the designs that can be ordered."""
    cap: Count | None = None
    """The most standouts that count in one group."""
    need: Need
    """The number of standouts that passes."""


class PeaksSpec(Settings):
    """A discovery gate that rewards finding good designs in each separate peak."""

    rule: Literal["peaks"]
    """Selects this kind of gate."""
    radius: Positive
    """Designs within this Euclidean distance, in the factors' units, join one region."""
    level: Number
    """Only designs at this value or better belong to a region."""
    summit: Number
    """A region that reaches this value is a peak."""
    top: Count
    """How many of a peak's best orderable designs are standouts."""
    need: ShareNeed
    """The score that passes, at most 1."""


DiscoverySpec = Annotated[HitsSpec | StandoutsSpec | PeaksSpec, Field(discriminator="rule")]


class LearningSpec(Settings):
    """A learning gate, which scores a predictor's ranking of the held-out designs."""

    rule: Literal["ndcg", "gain"] = "ndcg"
    """`gain` is the discounted gain of the top `k`, and `ndcg` its share of the best possible."""
    k: Count
    """How many of the top predictions count."""
    tau: Number | None = None
    """In place of ranks: relevance is how far the objective is better than this, or 0."""
    zero_at: Count | None = None
    """The rank in the group at which relevance is 0. By default a sixth of it, rounded up."""
    one_at: Count | None = None
    """The rank in the group at which relevance is 1. By default, the best design."""
    among: Literal["all", "holdout"] = "all"
    """Whether `zero_at` and `one_at` rank the whole group, or only its held-out designs."""
    cap: Positive | None = None
    """The highest relevance that a design can have."""
    need: Need
    """The score that passes. Under `ndcg` it is at most 1."""

    @model_validator(mode="after")
    def _one_scale(self) -> Self:
        if self.rule == "ndcg" and self.need != "auto" and self.need > 1:
            raise ValueError('an NDCG need is a share, at most 1: lower it, or add rule = "gain"')
        if self.rule == "gain" and self.tau is None:
            raise ValueError("a gain is counted from a threshold of the objective: add tau")
        if self.tau is not None and (self.zero_at or self.one_at):
            raise ValueError("give tau, or the ranks zero_at and one_at, not both")
        if self.tau is not None and self.among != "all":
            raise ValueError("among says which designs to rank, and with tau none are ranked")
        if self.zero_at is not None and self.zero_at <= (self.one_at or 1):
            raise ValueError("zero_at must be a larger rank than one_at, which defaults to 1")
        return self

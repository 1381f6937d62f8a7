"""The `score` and `objectives` tables of a campaign."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, model_validator

from scheduler.campaigns.settings import Count, Name, Number, Settings

Direction = Literal["max", "min"]


def _low_comes_first(ends: tuple[float, float]) -> tuple[float, float]:
    if ends[0] >= ends[1]:
        raise ValueError("write the range as [lowest, highest], even if the objective is minimised")
    return ends


Range = Annotated[tuple[Number, Number], AfterValidator(_low_comes_first)]


class ObjectiveSpec(Settings):
    """One entry of `objectives`, for the `hypervolume` rule."""

    name: Name
    """The readout to optimise."""
    direction: Direction = "max"
    """Whether to maximise or minimise it."""
    range: Range | None = None
    """`[low, high]`. On a recorded table it defaults to the median and the best value."""
    unit: Name | None = None
    """Its unit, for display."""


class ScoreSpec(Settings):
    """The `score` table, which rates a trial from 0 to 1 on a campaign without gates."""

    rule: Literal["best", "top-mean", "curve", "hypervolume"]
    """How a trial's readings become its raw score."""
    range: Range | None = None
    """`[low, high]` in the objective's units, which maps a raw score to 0..1. On a recorded table
    it defaults to the median and the best value."""
    k: Count | None = None
    """For `top-mean`, how many of the best readings are averaged."""
    confirm: Count | None = None
    """For `best`, how many fresh readings of the best design are averaged in its place."""

    @model_validator(mode="after")
    def _keys_fit_the_rule(self) -> Self:
        if self.rule == "top-mean" and self.k is None:
            raise ValueError("top-mean averages the best k readings: add k = 3")
        if self.rule != "top-mean" and self.k is not None:
            raise ValueError('k is only for rule = "top-mean": remove it')
        if self.rule != "best" and self.confirm is not None:
            raise ValueError('confirm is only for rule = "best": remove it')
        if self.rule == "hypervolume" and self.range is not None:
            raise ValueError("each of the objectives has its own range: move it there")
        return self

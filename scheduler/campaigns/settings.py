"""What every table of a study file is made of."""

from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from lab_adapters.settings import Settings as Settings
from labquota_base.arrays import Bools, Floats

# Strict, because TOML has types: `rounds = true` or `rounds = "4"` is a slip, not a count.
Count = Annotated[int, Field(strict=True, gt=0)]
Whole = Annotated[int, Field(strict=True, ge=0)]
Number = Annotated[float, Field(strict=True)]
Positive = Annotated[float, Field(strict=True, gt=0)]
Name = Annotated[str, Field(pattern=r"\S")]


class Bounds(Settings):
    """A range of numbers, with at least one end."""

    at_least: Number | None = None
    """The lower bound, inclusive."""
    above: Number | None = None
    """The lower bound, exclusive."""
    at_most: Number | None = None
    """The upper bound, inclusive."""
    below: Number | None = None
    """The upper bound, exclusive."""

    @property
    def lower(self) -> float | None:
        return self.above if self.at_least is None else self.at_least

    @property
    def upper(self) -> float | None:
        return self.below if self.at_most is None else self.at_most

    @model_validator(mode="after")
    def _is_a_range(self) -> Self:
        if self.lower is None and self.upper is None:
            raise ValueError("give one of at_least, above, at_most and below")
        if self.at_least is not None and self.above is not None:
            raise ValueError("give at_least or above, not both")
        if self.at_most is not None and self.below is not None:
            raise ValueError("give at_most or below, not both")
        if self.lower is not None and self.upper is not None:
            closed = self.above is None and self.below is None
            if self.lower > self.upper or (self.lower == self.upper and not closed):
                raise ValueError(f"no number lies between {self.lower:g} and {self.upper:g}")
        return self

    def hold(self, numbers: Floats) -> Bools:
        """Which numbers are in range. NaN never is."""
        inside = np.ones(numbers.shape, dtype=np.bool_)
        if self.at_least is not None:
            inside &= numbers >= self.at_least
        if self.above is not None:
            inside &= numbers > self.above
        if self.at_most is not None:
            inside &= numbers <= self.at_most
        if self.below is not None:
            inside &= numbers < self.below
        return inside

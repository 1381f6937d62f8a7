"""The `space` and `constraints` keys of a campaign."""

import math
from typing import Annotated, Self

from pydantic import BeforeValidator, Discriminator, Field, Tag, model_validator

from scheduler.campaigns.settings import Name, Number, Positive, Settings

_MOST_STEPS = 10**9
_LARGEST = 1e15


class Range(Settings):
    """A numeric factor of a `space`."""

    low: Annotated[Number, Field(ge=-_LARGEST)]
    """The lowest value."""
    high: Annotated[Number, Field(le=_LARGEST)]
    """The highest value."""
    step: Positive | None = None
    """Values are rounded to `low` plus a whole number of steps. By default any value is allowed."""
    log: Annotated[bool, Field(strict=True)] = False
    """Whether designs are drawn and modelled on a logarithmic scale."""

    @model_validator(mode="after")
    def _has_values(self) -> Self:
        if self.low >= self.high:
            raise ValueError(f"low must be below high; to fix the factor, write [{self.low:g}]")
        if self.log and self.low <= 0:
            raise ValueError("a log scale needs a low above 0")
        if self.step and not 1 - 1e-9 <= (self.high - self.low) / self.step <= _MOST_STEPS:
            raise ValueError(f"the range must have from 1 to {_MOST_STEPS:,} steps: change step")
        return self


def _check_choices(choices: tuple[object, ...]) -> tuple[object, ...]:
    for number, choice in enumerate(choices):
        if isinstance(choice, bool) or not isinstance(choice, str | int | float):
            raise ValueError("each choice must be a number, or text in quotes")
        if not (choice.strip() if isinstance(choice, str) else abs(choice) <= _LARGEST):
            raise ValueError(f"{choice!r} cannot be a choice")
        if str(choice) in map(str, choices[:number]) or choice in choices[:number]:
            raise ValueError(f"the choice {choice!r} is listed twice")
    return choices


Choices = tuple[str | float, ...]
Factor = Annotated[
    Annotated[Range, Tag("<range>")]
    | Annotated[Choices, Field(min_length=1), BeforeValidator(_check_choices), Tag("<choices>")],
    Discriminator(
        lambda value: _KINDS.get(type(value)),
        custom_error_type="factor",
        custom_error_message="give a range such as { low = 0, high = 1 }, or a list of choices",
    ),
]
_KINDS = {dict: "<range>", Range: "<range>", list: "<choices>", tuple: "<choices>"}


def _as_weights(terms: object) -> object:
    if not isinstance(terms, list | tuple):
        return terms
    if not all(isinstance(name, str) for name in terms) or len(set(terms)) < len(terms):
        raise ValueError("list each factor's name once, or give weights, as in { a = 2, b = 1 }")
    return dict.fromkeys(terms, 1.0)


class Constraint(Settings):
    """A bound on a weighted sum of the numeric factors of a `space`."""

    sum: Annotated[dict[Name, Number], Field(min_length=1), BeforeValidator(_as_weights)]
    """The factors to add up: a list of names, or a table with the weight of each."""
    at_least: Number | None = None
    """The lowest that the sum may be."""
    at_most: Number | None = None
    """The highest that the sum may be."""
    equals: Number | None = None
    """The value that the sum must have, as in a mixture."""

    @property
    def bounds(self) -> tuple[float, float]:
        """The lowest and the highest sum."""
        if self.equals is not None:
            return self.equals, self.equals
        low, high = self.at_least, self.at_most
        return -math.inf if low is None else low, math.inf if high is None else high

    @property
    def formula(self) -> str:
        """The sum as it would be written by hand, such as `a - 2 * b`."""
        terms = [
            ("- " if weight < 0 else "+ ") + f"{abs(weight):.12g} * " * (abs(weight) != 1) + name
            for name, weight in self.sum.items()
        ]
        return " ".join(terms).removeprefix("+ ")

    @property
    def demand(self) -> str:
        """The bounds in words, such as `at most 100`."""
        words = {"at least": self.at_least, "at most": self.at_most, "equal to": self.equals}
        return " and ".join(f"{w} {bound:.12g}" for w, bound in words.items() if bound is not None)

    @model_validator(mode="after")
    def _is_bounded(self) -> Self:
        if (self.equals is None) == (self.at_least is None and self.at_most is None):
            raise ValueError("give either equals, or one or both of at_least and at_most")
        if not all(self.sum.values()):
            raise ValueError("a weight is 0: leave that factor out of the sum")
        return self

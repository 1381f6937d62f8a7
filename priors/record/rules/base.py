"""The interface of a success rule, and helpers that read one trial's values."""

from collections.abc import Collection, Mapping
from enum import Enum, auto
from typing import NamedTuple, Protocol

from labquota_base.errors import InputError, suggest
from labquota_base.tables import parse_flag

# One trial's values by lower-case name: a row of a table, or an outcome that a verifier posted.
Evidence = Mapping[str, object]

SCORED_EXPORT = {"score", "final", "offered"}  # The columns that mark a study's export of scores.
OUTCOME_NAMES = ("resolved", "success", "passed", "pass", "solved", "correct", "outcome", "result")
TOLERANCE = 1e-12
LARGEST = 1e100  # Sums and ratios of smaller numbers stay finite.
_NUMBER = (float, int)


class Kind(Enum):
    """How a column is read."""

    NUMBER = auto()
    FLAG = auto()
    TEXT = auto()


class Verdict(NamedTuple):
    """A rule's judgement of one trial. The fields after `resolved` are those of a Record."""

    resolved: bool
    discovery: float | None = None
    learning: float | None = None
    score: float | None = None
    marks: tuple[tuple[str, float], ...] = ()


class Rule(Protocol):
    """Decides whether a trial succeeded. `str(rule)` is the text that `parse_rule` takes."""

    def reads(self, available: Collection[str]) -> dict[str, Kind]:
        """Which of the available names the rule uses. Raises InputError if they do not suffice."""

    def judge(self, evidence: Evidence) -> Verdict | None:
        """The verdict, or None if the evidence gives no outcome."""


def first_of(names: Collection[str], available: Collection[str]) -> str | None:
    """The first of `names` that is available, or None."""
    return next((name for name in names if name in available), None)


def require(names: tuple[str, ...], available: Collection[str], rule: Rule) -> str:
    """The first of `names` that is available. Raises InputError if none is."""
    if (name := first_of(names, available)) is None:
        problem = f"the success rule '{rule}' needs a column {names[0]!r}"
        raise InputError(problem, suggest(names[0], available))
    return name


def number(evidence: Evidence, *names: str) -> float | None:
    """The first of the named values that is given, as a finite number."""
    for name in names:
        if (value := evidence.get(name)) is not None:
            if isinstance(value, _NUMBER) and -LARGEST < value < LARGEST:
                return float(value)
            raise InputError(f"{name} is {value!r}", "It must be a finite number below 1e100.")
    return None


def flag(evidence: Evidence, *names: str) -> bool | None:
    """The first of the named values that is given, as yes or no."""
    for name in names:
        if (value := evidence.get(name)) is not None:
            parsed = value if isinstance(value, bool) else parse_flag(str(value))
            if parsed is None:
                raise InputError(f"{name} is {value!r}", "It must be true or false.")
            return parsed
    return None


def reaches(score: float, need: float) -> bool:
    """Whether a score is at least `need`, allowing for floating-point rounding."""
    return score >= need - TOLERANCE


def check_share(name: str, value: float) -> None:
    """Refuse a value outside 0 to 1. Such a value is usually a percentage."""
    if not 0 <= value <= 1:
        raise InputError(f"{name} is {value:g}", "It must be between 0 and 1.")

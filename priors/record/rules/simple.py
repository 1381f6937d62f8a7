"""The two simplest success rules: the recorded outcome, and a threshold on one score."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

from priors.record.rules.base import (
    OUTCOME_NAMES,
    Evidence,
    Kind,
    Verdict,
    flag,
    number,
    reaches,
    require,
)


@dataclass(frozen=True)
class Recorded:
    """Uses the outcome that was recorded with the trial."""

    def __str__(self) -> str:
        return "recorded"

    def reads(self, available: Collection[str]) -> dict[str, Kind]:
        score = {"score": Kind.NUMBER} if "score" in available else {}
        return {require(OUTCOME_NAMES, available, self): Kind.FLAG, **score}

    def judge(self, evidence: Evidence) -> Verdict | None:
        resolved = flag(evidence, *OUTCOME_NAMES)
        return None if resolved is None else Verdict(resolved, score=number(evidence, "score"))


@dataclass(frozen=True)
class Threshold:
    """A score compared with a number, as in `reward>=0.8` or `rmse<2`."""

    column: str
    comparison: Literal[">=", ">", "<=", "<"]
    need: float

    def __str__(self) -> str:
        return f"{self.column}{self.comparison}{self.need:.15g}"

    def reads(self, available: Collection[str]) -> dict[str, Kind]:
        return {require((self.column,), available, self): Kind.NUMBER}

    def judge(self, evidence: Evidence) -> Verdict | None:
        score = number(evidence, self.column)
        if score is None:
            return None
        high, low = (score, self.need) if self.comparison[0] == ">" else (self.need, score)
        resolved = reaches(high, low) if "=" in self.comparison else not reaches(low, high)
        return Verdict(resolved, score=score)

"""The simplest rules: the recorded outcome, a threshold on one score, and the score itself."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

from labquota_base.errors import InputError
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
from priors.record.rules.gates import Gates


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


@dataclass(frozen=True)
class Scores:
    """Keeps each trial's score, from 0 to 1, in place of a pass or a failure.

    In the export of a study with both kinds of campaign, rows without a score go by their gates.

    Attributes:
        ends: The values that score 0 and 1, if the column is not on that scale already.
    """

    column: str = "score"
    ends: tuple[float, float] | None = None

    def __str__(self) -> str:
        settings = [f"column={self.column}"] if self.column != "score" else []
        if self.ends:
            settings.append(f"worst={self.ends[0]:.15g},best={self.ends[1]:.15g}")
        return f"scores:{','.join(settings)}".removesuffix(":")

    def reads(self, available: Collection[str]) -> dict[str, Kind]:
        gates = Gates().reads(available) if "discovery" in available else {}
        final = {"final": Kind.FLAG} if "final" in available else {}
        return {**gates, **final, require((self.column,), available, self): Kind.NUMBER}

    def judge(self, evidence: Evidence) -> Verdict | None:
        score = number(evidence, self.column)
        if score is None:
            return Gates().judge(evidence) if "discovery" in evidence else None
        if flag(evidence, "final") is False:
            return None
        if self.ends:
            worst, best = self.ends
            score = min(max((score - worst) / (best - worst), 0.0), 1.0)
        elif not 0 <= score <= 1:
            remedy = f"Give its range, as in scores:column={self.column},worst=0,best=100."
            raise InputError(f"{self.column} is {score:g}, which is not between 0 and 1", remedy)
        return Verdict(False, score=score)

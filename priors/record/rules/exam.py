"""SCI-AGENT-EXAM's two tracks (arXiv 2610.32441)."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

from priors.record.rules.base import Evidence, Kind, Verdict, check_share, number, reaches, require

PROGRAMMATIC_NAMES = ("programmatic", "programmatic_score")
JUDGE_NAMES = ("judge", "judge_score")
_COMBINED_NAMES = ("combined", "combined_score")


@dataclass(frozen=True)
class TwoTracks:
    """A programmatic score of the execution and a judge's score of the report, each from 0 to 1.

    Attributes:
        level: What counts as success: a strict pass, or passing both tracks.
        weight: The programmatic share of the combined score, where none is recorded.
        strict: The combined score of a strict pass.
        programmatic: The cut-off of the programmatic track.
        judge_need: The cut-off of the judge's track.
    """

    level: Literal["strict-pass", "both-tracks"] = "strict-pass"
    weight: float = 0.5
    strict: float = 0.95
    programmatic: float = 0.8
    judge_need: float = 0.8

    def __post_init__(self) -> None:
        for name, value in self.settings().items():
            check_share(name, value)

    def __str__(self) -> str:
        settings = ",".join(f"{name}={value:.15g}" for name, value in self.settings().items())
        return f"{self.level}:{settings}"

    def settings(self) -> dict[str, float]:
        """The settings under the names that a user writes, in the order of the fields."""
        return {
            "weight": self.weight,
            "strict": self.strict,
            "programmatic": self.programmatic,
            "judge": self.judge_need,
        }

    def reads(self, available: Collection[str]) -> dict[str, Kind]:
        tracks = [require(names, available, self) for names in (PROGRAMMATIC_NAMES, JUDGE_NAMES)]
        combined = [name for name in _COMBINED_NAMES if name in available]
        return dict.fromkeys(tracks + combined, Kind.NUMBER)

    def judge(self, evidence: Evidence) -> Verdict | None:
        execution, report = number(evidence, *PROGRAMMATIC_NAMES), number(evidence, *JUDGE_NAMES)
        if execution is None or report is None:
            return None
        check_share("the programmatic score", execution)
        check_share("the judge's score", report)
        combined = number(evidence, *_COMBINED_NAMES)
        if combined is None:
            combined = self.weight * execution + (1 - self.weight) * report
        else:
            check_share("the combined score", combined)
        executed, reported = reaches(execution, self.programmatic), reaches(report, self.judge_need)
        strict, both = reaches(combined, self.strict), executed and reported
        marks = (
            ("strict_pass", strict),
            ("both_tracks", both),
            ("report_only", reported and not executed),
            ("programmatic", execution),
            ("judge", report),
            ("combined", combined),
        )
        return Verdict(strict if self.level == "strict-pass" else both, score=combined, marks=marks)

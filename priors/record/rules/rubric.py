"""AgentActionBench's weighted rubric (arXiv 2609.11117)."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from labquota_base.errors import InputError
from labquota_base.tables import fold
from priors.record.rules.base import (
    OUTCOME_NAMES,
    Evidence,
    Kind,
    Verdict,
    check_share,
    first_of,
    flag,
    number,
    reaches,
    require,
)

WEIGHT_NAMES = ("weight", "importance")
OVERALL = "overall"


@dataclass(frozen=True)
class Rubric:
    """The weighted share of rubric items passed, against a pass mark.

    The evidence holds `rubric`, a list of items, each with `passed` and optionally `stage` and
    `weight`. `reads` names the columns of one item.

    Attributes:
        need: The pass mark.
        stage: Judge this stage alone.
    """

    need: float
    stage: str | None = None

    def __post_init__(self) -> None:
        check_share("the pass mark", self.need)

    def __str__(self) -> str:
        return f"rubric:pass={self.need:.15g}" + (f",stage={self.stage}" if self.stage else "")

    def reads(self, available: Collection[str]) -> dict[str, Kind]:
        columns = {require(("passed", *OUTCOME_NAMES), available, self): Kind.FLAG}
        if self.stage or "stage" in available:
            columns[require(("stage",), available, self)] = Kind.TEXT
        if weight := first_of(WEIGHT_NAMES, available):
            columns[weight] = Kind.NUMBER
        return columns

    def judge(self, evidence: Evidence) -> Verdict | None:
        items = evidence.get("rubric") or []
        if not isinstance(items, list) or not all(isinstance(item, Mapping) for item in items):
            raise InputError("rubric is not a list of items", "Give each a stage, weight, passed.")
        earned: defaultdict[str, float] = defaultdict(float)
        possible: defaultdict[str, float] = defaultdict(float)
        for item in items:
            passed, weight = flag(item, *OUTCOME_NAMES), number(item, *WEIGHT_NAMES)
            if passed is None:
                return None  # Half a grading says little about the whole.
            if weight is None and first_of(WEIGHT_NAMES, item) is None:
                weight = 1
            if weight is None or weight < 0:
                raise InputError("an item's weight is missing or negative", "Give 0 or more.")
            for part in dict.fromkeys((OVERALL, fold(str(item.get("stage") or OVERALL)))):
                earned[part] += weight * passed
                possible[part] += weight
        rates = {part: earned[part] / total for part, total in possible.items() if total}
        rate = rates.get(fold(self.stage or OVERALL))
        if rate is None:
            return None
        return Verdict(reaches(rate, self.need), score=rate, marks=tuple(rates.items()))

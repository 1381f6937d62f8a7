"""NatureBench's comparison with the published state of the art (arXiv 2606.24530)."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

from labquota_base.errors import InputError, suggest
from priors.record.rules.base import (
    Evidence,
    Kind,
    Verdict,
    first_of,
    flag,
    number,
    reaches,
    require,
)

SURPASS_MARGIN = 0.1
_GAIN_NAMES = ("g", "score")
_STATES = ("valid", "invalid", "none")
_DIRECTIONS = {"max": 1, "higher": 1, "1": 1, "+1": 1, "min": -1, "lower": -1, "-1": -1}


@dataclass(frozen=True)
class StateOfTheArt:
    """Surpass is a relative gain g above 0.1, and match is g of 0 or more.

    The gain is `g` or `score`, or is worked out from `metric`, `sota` and `direction`. A trial with
    no gain, or whose `state` is not valid, fails. The leaderboard's flags, `success` beside
    `match_sota`, take precedence over its rounded gain.
    """

    level: Literal["surpass", "match"] = "surpass"

    def __str__(self) -> str:
        return self.level

    def reads(self, available: Collection[str]) -> dict[str, Kind]:
        columns = {"state": Kind.TEXT}
        if "match_sota" in available:
            columns |= {"match_sota": Kind.FLAG, "success": Kind.FLAG}
        if "sota" in available and first_of(_GAIN_NAMES, available) is None:
            columns["sota"] = columns[require(("metric",), available, self)] = Kind.NUMBER
            columns[require(("direction",), available, self)] = Kind.TEXT
        else:
            columns[require(_GAIN_NAMES, available, self)] = Kind.NUMBER
        return {name: kind for name, kind in columns.items() if name in available}

    def judge(self, evidence: Evidence) -> Verdict:
        gain = _gain(evidence)
        state = str(evidence.get("state") or ("none" if gain is None else "valid")).casefold()
        if state not in _STATES:
            raise InputError(f"the state {state!r} is unknown", suggest(state, _STATES))
        if state != "valid":
            gain = None
        surpass = gain is not None and not reaches(SURPASS_MARGIN, gain)
        match = gain is not None and reaches(gain, 0)
        if state == "valid" and (matched := flag(evidence, "match_sota")) is not None:
            surpassed = flag(evidence, "success")
            match, surpass = matched, surpass if surpassed is None else surpassed
        marks = (
            ("surpass", surpass),
            ("match", match),
            ("completion", state == "valid"),
            ("scored", state != "none"),
        )
        return Verdict(surpass if self.level == "surpass" else match, score=gain, marks=marks)


def _gain(evidence: Evidence) -> float | None:
    if (gain := number(evidence, *_GAIN_NAMES)) is not None:
        return gain
    if (metric := number(evidence, "metric")) is None:
        return None
    if not (sota := number(evidence, "sota")):
        raise InputError("sota is 0 or missing, so the gain is undefined", "Give g instead.")
    direction = str(evidence.get("direction")).casefold().removesuffix(".0")
    if direction not in _DIRECTIONS:
        raise InputError(f"the direction {direction!r} is unknown", "Write max or min.")
    return _DIRECTIONS[direction] * (metric - sota) / abs(sota)

"""The two gates of Autonomous Science Bench, as recorded or at new thresholds."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import lru_cache

from labquota_base.errors import InputError
from priors.record.rules.base import (
    OUTCOME_NAMES,
    Evidence,
    Kind,
    Verdict,
    first_of,
    flag,
    number,
    reaches,
    require,
)

GATES = ("discovery", "learning")
PASSED = "_passed"
_OUTCOMES = (*OUTCOME_NAMES, "reward")


@dataclass(frozen=True)
class Gates:
    """Resolved if the discovery gate and the learning gate both pass.

    `discovery` and `learning` are scores divided by their gates. A flag `NAME_passed` takes
    precedence over its score, which may be rounded. The recorded outcome overrides both.

    Attributes:
        needs: New thresholds for those scores or for a verifier's raw metrics. They overrule the
            flags of the scores that they name.
    """

    needs: tuple[tuple[str, float], ...] = ()

    def __post_init__(self) -> None:
        for name, need in self.needs:
            if need <= 0:
                raise InputError(f"the gate on {name} is {need:g}", "It must be above 0.")

    def __str__(self) -> str:
        needs = ",".join(f"{name}={need:.15g}" for name, need in self.needs)
        return f"gates:{needs}" if needs else "gates"

    def reads(self, available: Collection[str]) -> dict[str, Kind]:
        columns = {name: Kind.FLAG for name in available if name.endswith(PASSED)}
        columns |= {name: Kind.NUMBER for name in GATES if name in available}
        columns |= {require((name,), available, self): Kind.NUMBER for name, _ in self.needs}
        if outcome := first_of(_OUTCOMES, available):
            columns[outcome] = Kind.NUMBER if outcome == "reward" else Kind.FLAG
        if not columns:
            require(GATES, available, self)
        return columns

    def judge(self, evidence: Evidence) -> Verdict | None:
        passes: dict[str, bool] = {}
        scores: dict[str, float | None] = {}
        regraded = incomplete = False
        for name, flag_name, gate, need in _criteria(tuple(evidence), self.needs):
            score, passed = number(evidence, name), flag(evidence, flag_name)
            if score is not None and need is not None:
                passed, score, regraded = reaches(score, need), score / need, True
            elif name != gate:
                score = None  # A raw metric has no scale without its threshold.
            elif passed is None and score is not None:
                passed = reaches(score, 1)
            if passed is None:
                incomplete |= name == gate
                continue
            passes[gate] = passes.get(gate, True) and passed
            least = scores.get(gate, score)
            scores[gate] = None if least is None or score is None else min(least, score)
        recorded = _recorded_outcome(evidence)
        resolved = None if regraded else recorded
        if resolved is None:
            if not passes or (incomplete and all(passes.values()) and recorded is None):
                return None
            resolved = all(passes.values()) and not (incomplete and recorded is False)
        marks = tuple([(gate, passed or resolved) for gate, passed in passes.items()])
        return Verdict(resolved, scores.get("discovery"), scores.get("learning"), marks=marks)


def _recorded_outcome(evidence: Evidence) -> bool | None:
    resolved = flag(evidence, *OUTCOME_NAMES)
    if resolved is None and (reward := number(evidence, "reward")) is not None:
        return reaches(reward, 1)
    return resolved


def _gate_of(score: str) -> str:
    return "learning" if "learning" in score or "ndcg" in score else "discovery"


@lru_cache(maxsize=64)
def _criteria(
    names: tuple[str, ...], needs: tuple[tuple[str, float], ...]
) -> tuple[tuple[str, str, str, float | None], ...]:
    """Each gated score's name, the name of its flag, its gate, and its new threshold if any."""
    scores = [name.removesuffix(PASSED) for name in names if name.endswith(PASSED) or name in GATES]
    return tuple(
        (name, name + PASSED, _gate_of(name), dict(needs).get(name))
        for name in dict.fromkeys([*scores, *dict(needs)])
    )

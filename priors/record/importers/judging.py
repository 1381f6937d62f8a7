"""Judges a table's rows quickly, by asking the rule only once about rows that are alike."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import repeat
from typing import Any

from priors.record.rules import Gates, Rule, Verdict
from priors.record.rules.base import LARGEST, reaches
from priors.record.rules.gates import GATES

_REMEMBERED_ROWS = 4096


def judge_rows(rule: Rule, columns: Mapping[str, Sequence[Any]]) -> Iterator[Verdict | None]:
    """What `rule.judge` says of each row. It raises on reaching a row that the rule refuses."""
    if rule != Gates():
        return _judge_each(rule, columns)
    # At the recorded thresholds, all that matters of a score is which side of its gate it is on.
    sides = {name: map(_side, columns[name]) for name in GATES if name in columns}
    scores = (columns.get(name, repeat(None)) for name in GATES)
    return map(_with_scores, _judge_each(rule, {**columns, **sides}), *scores)


def _judge_each(rule: Rule, columns: Mapping[str, Iterable[Any]]) -> Iterator[Verdict | None]:
    @lru_cache(_REMEMBERED_ROWS)
    def judge(*values: object) -> Verdict | None:
        return rule.judge(dict(zip(columns, values, strict=True)))

    return map(judge, *columns.values())


def _side(score: float | None) -> float | None:
    return float(reaches(score, 1)) if score is not None and abs(score) < LARGEST else score


def _with_scores(
    verdict: Verdict | None, discovery: float | None, learning: float | None
) -> Verdict | None:
    return verdict and Verdict(
        verdict.resolved,
        None if verdict.discovery is None else discovery,
        None if verdict.learning is None else learning,
        None,
        verdict.marks,
    )

"""Makes a success rule from the text of `--success`, or chooses one from a table's columns."""

import math
import re
from collections.abc import Collection
from typing import Literal, cast

from labquota_base.errors import InputError, suggest
from labquota_base.tables import fold
from priors.record.rules.base import OUTCOME_NAMES, SCORED_EXPORT, Rule, first_of
from priors.record.rules.exam import JUDGE_NAMES, PROGRAMMATIC_NAMES, TwoTracks
from priors.record.rules.gates import GATES, PASSED, Gates
from priors.record.rules.nature import StateOfTheArt
from priors.record.rules.rubric import WEIGHT_NAMES, Rubric
from priors.record.rules.simple import Recorded, Scores, Threshold

NAMES = ("recorded", "gates", "surpass", "match", "strict-pass", "both-tracks", "rubric", "scores")
_THRESHOLD = re.compile(r"([^<>=]+)([<>]=?)([^<>=]+)")


def parse_rule(text: str) -> Rule:
    """Parse a rule such as `surpass`, `score>=0.8` or `gates:learning=0.9`."""
    if (parts := _THRESHOLD.fullmatch(text.strip())) and not fold(text).startswith("gates:"):
        comparison = cast(Literal[">=", ">", "<=", "<"], parts[2])
        return Threshold(fold(parts[1]), comparison, _number(parts[3], text))
    name, _, rest = text.partition(":")
    name = fold(name).replace("_", "-")
    if name == "gates":
        needs = _settings(rest, None)
        return Gates(tuple((key, _number(value, text)) for key, value in needs.items()))
    if name == "scores":
        given = _settings(rest, ("column", "worst", "best"))
        ends = [_number(given[key], text) for key in ("worst", "best") if key in given]
        if len(set(ends)) == 1:
            problem = "a range of scores needs two different ends"
            raise InputError(problem, "Write it as scores:worst=0,best=100.")
        return Scores(fold(given.get("column", "score")), (ends[0], ends[1]) if ends else None)
    if name == "rubric":
        given = _settings(rest, ("pass", "stage"))
        if "pass" not in given:
            raise InputError("a rubric needs a pass mark", "Write it as rubric:pass=0.7.")
        return Rubric(_number(given["pass"], text), given.get("stage"))
    if name in ("strict-pass", "both-tracks"):
        settings = TwoTracks().settings()
        settings |= {key: _number(value, text) for key, value in _settings(rest, settings).items()}
        return TwoTracks(
            "strict-pass" if name == "strict-pass" else "both-tracks", *settings.values()
        )
    if name not in NAMES:
        remedy = f"{suggest(name, NAMES)} A threshold is written as score>=0.8."
        raise InputError(f"{text!r} is not a success rule", remedy)
    if rest:
        raise InputError(f"the rule {name!r} has no settings", f"Write only {name}.")
    if name == "recorded":
        return Recorded()
    return StateOfTheArt("surpass" if name == "surpass" else "match")


def default_rule(available: Collection[str]) -> Rule:
    """Choose the rule of the benchmark that publishes results with these columns."""
    if "rubric_item" in available or ("stage" in available and first_of(WEIGHT_NAMES, available)):
        remedy = 'Give its pass mark, as in success = "rubric:pass=0.7" or with --success.'
        raise InputError("the rows are items of a rubric", remedy)
    if "sota" in available or ("match_sota" in available and first_of(("g", "score"), available)):
        return StateOfTheArt()
    if SCORED_EXPORT.issubset(available):
        return Scores()
    if any(name.removesuffix(PASSED) in GATES or _is_ndcg_flag(name) for name in available):
        return Gates()
    if first_of(OUTCOME_NAMES, available):
        return Recorded()
    if first_of(PROGRAMMATIC_NAMES, available) and first_of(JUDGE_NAMES, available):
        return TwoTracks()
    if "reward" in available:
        return Threshold("reward", ">=", 1)
    raise InputError(
        f"no column says whether a trial succeeded; there are {', '.join(list(available)[:20])}",
        "Name one 'resolved', point to it with --column resolved=NAME or the setting columns, or "
        "give a rule such as --success 'score>=0.8'. To keep the scores, give --success scores.",
    )


def _is_ndcg_flag(name: str) -> bool:
    return "ndcg" in name and name.endswith(PASSED)


def _settings(text: str, known: Collection[str] | None) -> dict[str, str]:
    settings = {}
    for part in filter(str.strip, text.split(",")):
        key, equals, value = part.partition("=")
        if not equals or key.endswith(("<", ">")):
            raise InputError(f"{part!r} is not a setting", "Write NAME=VALUE, with decimal points.")
        if known is not None and fold(key) not in known:
            raise InputError(f"the rule has no setting {key!r}", suggest(key, known))
        settings[fold(key)] = value.strip()
    return settings


def _number(text: str, rule: str) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise InputError(f"{text!r} in the rule {rule!r} is not a number", "Write it as 0.8.")
    return value

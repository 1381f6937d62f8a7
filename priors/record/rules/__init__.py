"""Success rules, which decide whether a recorded trial or a posted outcome is a success."""

from priors.record.rules.base import Evidence, Kind, Rule, Verdict
from priors.record.rules.exam import TwoTracks
from priors.record.rules.gates import Gates
from priors.record.rules.nature import StateOfTheArt
from priors.record.rules.parsing import default_rule, parse_rule
from priors.record.rules.rubric import Rubric
from priors.record.rules.simple import Recorded, Scores, Threshold

__all__ = [
    "Evidence",
    "Gates",
    "Kind",
    "Recorded",
    "Rubric",
    "Rule",
    "Scores",
    "StateOfTheArt",
    "Threshold",
    "TwoTracks",
    "Verdict",
    "default_rule",
    "parse_rule",
]

"""Success rules: pure objects that judge a recorded trial or a posted outcome alike."""

from priors.rules.base import Evidence, Kind, Rule, Verdict
from priors.rules.exam import TwoTracks
from priors.rules.gates import Gates
from priors.rules.nature import StateOfTheArt
from priors.rules.parsing import default_rule, parse_rule
from priors.rules.rubric import Rubric
from priors.rules.simple import Recorded, Threshold

__all__ = [
    "Evidence",
    "Gates",
    "Kind",
    "Recorded",
    "Rubric",
    "Rule",
    "StateOfTheArt",
    "Threshold",
    "TwoTracks",
    "Verdict",
    "default_rule",
    "parse_rule",
]

"""Tunes each policy's options and stopping rule, using only the tuning world.

Every policy gets the same studies and the same rule: the cheapest settings whose saving is valid
in every scenario, or else those with the least regret. Studies without a record are tuned apart.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from statistics import fmean
from typing import Any

from simulations.benchmark.runner import BenchmarkRunner
from simulations.sources.source import PROTOCOL_SCENARIOS, WITHOUT_RECORD
from simulations.sweeps import statistics as st
from simulations.sweeps.arms import Arm
from simulations.sweeps.play import Played
from simulations.sweeps.statistics import stopped_at

STUDIES = 80  # On each split.
STOPS = 0.004, 0.006, 0.008, 0.01, 0.0125, 0.015, 0.0175, 0.02, 0.025, 0.03, 0.035, 0.04, 0.05
REHEARSALS = 10
FROZEN = Path(__file__).with_name("tuned.json")
GROUPS = {"record": ("honest", "memorised", "late-bloomer"), "cold": ("cold",)}

_BY_SCORES = {"belief": "scores", "record_weight": 0.3}
_BY_OUTCOMES = {"belief": "outcomes", "record_weight": 0.3}
CANDIDATES: dict[str, list[dict[str, Any]]] = {
    "thompson": [
        _BY_OUTCOMES,
        _BY_OUTCOMES | {"most": 2},
        _BY_SCORES | {"most": 2},
        _BY_OUTCOMES | {"most": 2, "record_weight": 0.7},
    ],
    "halving": [
        _BY_SCORES,
        _BY_OUTCOMES,
        _BY_SCORES | {"head_start": 1},
        _BY_OUTCOMES | {"head_start": 1},
    ],
    "ucb-e": [
        _BY_OUTCOMES,
        _BY_OUTCOMES | {"most": 2},
        _BY_SCORES | {"most": 2},
        _BY_OUTCOMES | {"most": 2, "exploration": 0.4},
    ],
    "paper": [{}],
    "optuna": [_BY_OUTCOMES | {"min_resource": 2}, _BY_SCORES | {"min_resource": 2}, _BY_OUTCOMES],
    "ocba": [_BY_OUTCOMES, _BY_SCORES],
    "pybandits": [_BY_OUTCOMES, _BY_SCORES],
    "uniform": [{}],
    # Rehearsals are many and may mislead, so these also try a record that counts for less.
    "halving+rehearsals": [_BY_OUTCOMES | {"record_weight": w} for w in (0.03, 0.1, 0.3)],
    "ucb-e+rehearsals": [_BY_OUTCOMES | {"record_weight": w, "most": 2} for w in (0.03, 0.1, 0.3)],
}


def tune(runner: BenchmarkRunner, policies: Sequence[str]) -> dict[str, Any]:
    """Each policy's best settings with a record and without one, and their results."""
    cases = [(scenario, runner.reference) for scenario in PROTOCOL_SCENARIOS]
    references = dict(zip(PROTOCOL_SCENARIOS, runner.play(cases, STUDIES), strict=True))
    return {
        policy: {
            group: _best(runner, policy, {s: references[s] for s in GROUPS[group]})
            for group in GROUPS
        }
        for policy in policies
    }


def _best(runner: BenchmarkRunner, policy: str, references: Mapping[str, Played]) -> dict[str, Any]:
    ranked = []
    for options in CANDIDATES[policy]:
        # One run to the strictest stop shows what every laxer one would have given.
        arm = _rival(policy, options, STOPS[0])
        runs = runner.play([(scenario, arm) for scenario in references], STUDIES)
        for stop in STOPS:
            ends = [stopped_at(played, stop) for played in runs]
            excesses = [
                st.mean(played.at_checkpoints("regret")[rows] - reference["regret"])
                for played, rows, reference in zip(runs, ends, references.values(), strict=True)
            ]
            ordered = fmean(
                p.at_checkpoints("ordered")[rows].mean() for p, rows in zip(runs, ends, strict=True)
            )
            valid = max(excess.high for excess in excesses) < st.REGRET_ALLOWANCE
            excess = fmean(each.value for each in excesses)
            found = {
                "options": options,
                "stop_regret": stop,
                "valid": valid,
                "excess_regret": round(excess, 4),
                "ordered": round(ordered),
            }
            ranked.append(((0, ordered) if valid else (1, round(excess, 4), ordered), found))
    return min(ranked, key=lambda pair: pair[0])[1]


@cache
def _frozen() -> dict[str, Any]:
    return dict(json.loads(FROZEN.read_text(encoding="utf-8")))


def frozen_arm(policy: str, scenario: str) -> Arm:
    """A policy with its tuned settings. `race` keeps its defaults, and the oracle stops itself."""
    if policy not in CANDIDATES:
        return Arm(policy, settings={"stop_regret": 0.0} if policy == "oracle" else {})
    chosen = _frozen()[policy]["cold" if scenario in WITHOUT_RECORD else "record"]
    return _rival(policy, chosen["options"], chosen["stop_regret"])


def _rival(name: str, options: Mapping[str, object], stop: float) -> Arm:
    """NAME+rehearsals pays for a twin, and is given its rehearsals as a record."""
    policy, rehearsed, _ = name.partition("+")
    arm = Arm(policy, options, {"stop_regret": stop})
    return replace(arm.changed(rehearsals=REHEARSALS), twins="record") if rehearsed else arm

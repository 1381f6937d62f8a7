"""Which policies the main benchmark plays, in which scenarios.

All arms judge on demand, and all but the reference share wells.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from simulations.benchmark.race_variants import FullThenPooled
from simulations.benchmark.runner import BenchmarkRunner
from simulations.benchmark.tuning import REHEARSALS, frozen_arm
from simulations.sources.source import PROTOCOL_SCENARIOS
from simulations.sweeps.arms import Arm
from simulations.sweeps.play import Played

SCENARIOS = *PROTOCOL_SCENARIOS, "informed"
MAIN_SCENARIOS = "honest", "cold"
POOLED_REFERENCE = "reference+race"
RIVALS = "thompson", "halving", "ucb-e", "optuna", "ocba", "pybandits"
REHEARSED_RIVALS = "halving+rehearsals", "ucb-e+rehearsals"
REHEARSING = "race+rehearsals"  # Its twins come when a live study's would.
PREPAYING = "race+prepaid"  # Like those rivals, it first pays for other trials to feed its twins.
POLICIES = (
    *("reference", "race", REHEARSING, PREPAYING, "race@1", "paper", *RIVALS),
    *(*REHEARSED_RIVALS, POOLED_REFERENCE, "uniform", "oracle"),
)
FIRST_RACE_STOP = 0.012  # What `race@1` was tuned to on one campaign with a score.

Splits = Sequence[Played]
Arms = Mapping[str, Splits]  # By policy.
Results = Mapping[tuple[str, str], Arms]  # By world and scenario.


def scenarios_of(policy: str) -> Sequence[str]:
    """The scenarios that a policy plays."""
    if policy in ("reference", "race"):
        return SCENARIOS
    return (*MAIN_SCENARIOS, "informed") if policy == REHEARSING else MAIN_SCENARIOS


def arm_for(runner: BenchmarkRunner, policy: str, scenario: str) -> Arm:
    """The arm behind one of `POLICIES`."""
    rehearsing = Arm("race").changed(rehearsals=REHEARSALS)
    special = {
        "reference": runner.reference,
        POOLED_REFERENCE: replace(runner.reference, policy=FullThenPooled),
        REHEARSING: rehearsing,
        PREPAYING: replace(rehearsing, twins="paid"),
    }
    arm = special.get(policy) or frozen_arm(policy, scenario)
    specs = runner.world.specs
    if policy == "race@1" and all(spec.score for spec in specs):
        return arm.changed(stop_regret=FIRST_RACE_STOP / len(specs) ** 0.5)
    return arm.changed(rehearsals=1) if runner.quick and "rehearsals" in arm.settings else arm


def play_arms(runner: BenchmarkRunner, scenario: str) -> Arms:
    """The studies of each policy that plays this scenario."""
    arms = {}
    for policy in POLICIES:
        if policy not in runner.without and scenario in scenarios_of(policy):
            studies = min(runner.fewer.get(name, runner.studies) for name in (policy, scenario))
            case = scenario, arm_for(runner, policy, scenario)
            (arms[policy],) = runner.by_split([case], studies)
    return arms


def paired(*arms: Splits) -> list[Played]:
    """Each arm's results on the studies that all of the arms played."""
    studies = min(len(splits[0]) for splits in arms)
    return [Played.joined([split.first(studies) for split in splits]) for splits in arms]

"""The main benchmark: compares every policy with a full evaluation, in every scenario."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from labquota_base.arrays import Floats
from simulations.benchmark.race_variants import FullThenPooled
from simulations.benchmark.runner import BenchmarkRunner
from simulations.benchmark.tables import Table, Tables, percent, times
from simulations.benchmark.tuning import frozen_arm, stopped_at
from simulations.sources.source import PROTOCOL_SCENARIOS
from simulations.sweeps import statistics as st
from simulations.sweeps.arms import Arm
from simulations.sweeps.play import EQUAL, Played

STUDIES = 2000  # On each split.
POOLED_REFERENCE = "reference+race"
RIVALS = "thompson", "halving", "ucb-e", "optuna", "ocba", "pybandits"
POLICIES = "reference", POOLED_REFERENCE, "race", "paper", *RIVALS, "uniform", "oracle"
LAXER_STOPS = np.geomspace(0.004, 0.3, 60)

Splits = Sequence[Played]


def arm_for(runner: BenchmarkRunner, policy: str, scenario: str) -> Arm:
    """The arm behind one row of the table of savings."""
    if policy == POOLED_REFERENCE:
        return replace(runner.reference, policy=FullThenPooled)
    return runner.reference if policy == "reference" else frozen_arm(policy, scenario)


def play_policy(runner: BenchmarkRunner, policy: str) -> dict[str, Splits]:
    """A policy's studies in each scenario."""
    cases = [(scenario, arm_for(runner, policy, scenario)) for scenario in PROTOCOL_SCENARIOS]
    studies = min(STUDIES, runner.fewer.get(policy, STUDIES))
    return dict(zip(PROTOCOL_SCENARIOS, runner.by_split(cases, studies), strict=True))


def paired(*arms: Splits) -> list[Played]:
    """Each arm's results on the studies that all of the arms played."""
    studies = min(len(splits[0]) for splits in arms)
    return [Played.joined([split.first(studies) for split in splits]) for splits in arms]


def savings(runner: BenchmarkRunner) -> Tables:
    """The savings in each scenario, `race` against each rival, and the calibration of `race`."""
    results = {
        policy: play_policy(runner, policy) for policy in POLICIES if policy not in runner.without
    }
    scenarios = {s: {policy: results[policy][s] for policy in results} for s in PROTOCOL_SCENARIOS}
    race = {scenario: Played.joined(arms["race"]) for scenario, arms in scenarios.items()}
    return {
        **{f"savings-{scenario}": _savings(arms) for scenario, arms in scenarios.items()},
        "against": _against(scenarios),
        "splits": _by_split(scenarios, runner.world.splits),
        "claims": Table(["Scenario", *CLAIMS], [[name, *claims(p)] for name, p in race.items()]),
    }


def _savings(arms: Mapping[str, Splits]) -> Table:
    header = [
        "Policy",
        "Studies",
        "Regret before",
        "Regret",
        "Over the reference",
        "Claimed",
        "Right pick",
    ]
    header += ["Rounds", "Ordered", "Saving: ordered", "shared by round", "shared by study"]
    rows = []
    for policy, splits in arms.items():
        played, reference = paired(splits, arms["reference"])
        rows.append(
            [
                policy,
                f"{len(played):,}",
                f"{played['blind_regret'].mean():.3f}",
                st.mean(played["regret"]).text(4),
                st.excess_regret(played, reference).text(4),
                f"{played['claimed'].mean():.4f}",
                percent(st.share(played["regret"] <= EQUAL)),
                f"{played['rounds'].mean():.0f}",
                st.mean(played["ordered"]).text(0),
                *(
                    times(st.saving(played, reference, cost))
                    for cost in ("ordered", "by_round", "by_study")
                ),
            ]
        )
    return Table(header, rows)


def cost_at(played: Played, regret: float) -> Floats:
    """The designs ordered under the loosest stopping rule that meets a mean of `regret`."""
    ordered = played["ordered"]
    for stop in LAXER_STOPS:
        rows = stopped_at(played, stop)
        if played.at_checkpoints("regret")[rows].mean() <= regret + EQUAL:
            ordered = played.at_checkpoints("ordered")[rows]
    return ordered


def _against(scenarios: Mapping[str, Mapping[str, Splits]]) -> Table:
    rows = []
    for rival in ("paper", *RIVALS):
        if rival in next(iter(scenarios.values())):
            pairs = [paired(arms[rival], arms["race"]) for arms in scenarios.values()]
            frozen = (times(st.ratio(theirs["ordered"], ours["ordered"])) for theirs, ours in pairs)
            level = (at_equal_regret(theirs, ours) for theirs, ours in pairs)
            rows += [[rival, "as frozen", *frozen], [rival, "at equal regret", *level]]
    return Table(["Rival", "Its cost over race's", *scenarios], rows)


def at_equal_regret(theirs: Played, ours: Played) -> str:
    """Their cost divided by ours, after the one with less regret is stopped early to match.

    Regret changes slowly with cost, so the range comes from that of the difference in regret.
    """

    def ratio(gap: float) -> float:
        their_cost = (
            cost_at(theirs, theirs["regret"].mean() - gap) if gap < 0 else theirs["ordered"]
        )
        our_cost = cost_at(ours, ours["regret"].mean() + gap) if gap > 0 else ours["ordered"]
        return float(their_cost.mean() / our_cost.mean())

    value, low, high = map(ratio, st.excess_regret(theirs, ours))
    return f"{value:.1f}x ({low:.1f} to {high:.1f})"


def _by_split(scenarios: Mapping[str, Mapping[str, Splits]], splits: Sequence[int]) -> Table:
    rows = [
        [
            scenario,
            str(split),
            st.mean(reference["regret"]).text(4),
            st.excess_regret(race, reference).text(4),
            times(st.ratio(race["regret"], race["claimed"])),
            times(st.ratio(reference["ordered"], race["ordered"])),
        ]
        for scenario, arms in scenarios.items()
        for split, race, reference in zip(splits, arms["race"], arms["reference"], strict=True)
    ]
    header = [
        "Reference's regret",
        "race's, over it",
        "Real over claimed",
        "Cost ratio, valid or not",
    ]
    return Table(["Scenario", "Split", *header], rows)


CLAIMS = (
    "Real over claimed regret",
    "Early stops",
    "The same among them",
    "Rate covered",
    "Width",
    "Lead covered",
    "Width",
)


def claims(played: Played) -> list[str]:
    """How well the studies' claimed regret and intervals held, as the columns in `CLAIMS`."""
    early = played["early"] > 0
    among_early = st.ratio(played["regret"][early], played["claimed"][early])
    return [
        times(st.ratio(played["regret"], played["claimed"])),
        f"{early.mean():.0%}",
        times(among_early),
        percent(st.share(played["covered"])),
        f"{played['width'].mean():.2f}",
        percent(st.share(played["lead_covered"])),
        f"{played['lead_width'].mean():.2f}",
    ]

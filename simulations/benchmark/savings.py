"""The main benchmark: compares every policy with a full evaluation, in every world and scenario.

All arms judge on demand, and all but the reference share wells. The reference's wells are counted
three ways, which splits a saving into three factors.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from statistics import median

import numpy as np

from simulations.benchmark.measures import CLAIMS, at_equal_regret, claims, wells_at
from simulations.benchmark.race_variants import FullThenPooled
from simulations.benchmark.runner import BenchmarkRunner
from simulations.benchmark.tables import Table, Tables, percent, times
from simulations.benchmark.tuning import frozen_arm
from simulations.sources.source import PROTOCOL_SCENARIOS
from simulations.sweeps import statistics as st
from simulations.sweeps.arms import Arm
from simulations.sweeps.play import EQUAL, Played
from simulations.sweeps.statistics import stopped_at

SCENARIOS = *PROTOCOL_SCENARIOS, "informed"
MAIN_SCENARIOS = "honest", "cold"
POOLED_REFERENCE = "reference+race"
RIVALS = "thompson", "halving", "ucb-e", "optuna", "ocba", "pybandits"
POLICIES = "reference", POOLED_REFERENCE, "race", "paper", *RIVALS, "uniform", "oracle"
CURVE_STOPS = 0.2, 0.1, 0.07, 0.05, 0.035, 0.025, 0.0
CURVE_HEADER = "World", "Scenario", "Policy", "All-in wells", "Regret", "Low", "High"
NOT_VALID = " †"

Splits = Sequence[Played]
Arms = Mapping[str, Splits]  # By policy.
Results = Mapping[tuple[str, str], Arms]  # By world and scenario.


def arm_for(runner: BenchmarkRunner, policy: str, scenario: str) -> Arm:
    """The arm behind one row of the table of savings."""
    if policy == POOLED_REFERENCE:
        return replace(runner.reference, policy=FullThenPooled)
    return runner.reference if policy == "reference" else frozen_arm(policy, scenario)


def play_policy(runner: BenchmarkRunner, policy: str, studies: int) -> list[tuple[Played, ...]]:
    """A policy's studies in each scenario."""
    cases = [(scenario, arm_for(runner, policy, scenario)) for scenario in SCENARIOS]
    on_each_split = -(-studies // len(runner.world.splits))
    return runner.by_split(cases, min(on_each_split, runner.fewer.get(policy, studies)))


def paired(*arms: Splits) -> list[Played]:
    """Each arm's results on the studies that all of the arms played."""
    studies = min(len(splits[0]) for splits in arms)
    return [Played.joined([split.first(studies) for split in splits]) for splits in arms]


def savings(runners: Sequence[BenchmarkRunner], studies: int) -> Tables:
    """The savings in each world and scenario, on `studies` that are divided among the splits."""
    results: dict[tuple[str, str], dict[str, Splits]] = {}
    for runner in runners:
        for policy in (policy for policy in POLICIES if policy not in runner.without):
            for case, splits in zip(SCENARIOS, play_policy(runner, policy, studies), strict=True):
                results.setdefault((runner.world_name, case), {})[policy] = splits
    claimed = [[*case, *claims(Played.joined(arms["race"]))] for case, arms in results.items()]
    return {
        "headline": _headline(results),
        "factors": _factors(results),
        "policies": _policies(results),
        "against": _against(results),
        "splits": _by_split(results),
        "claims": Table(["World", "Scenario", *CLAIMS], claimed),
        "curves": Table(CURVE_HEADER, list(_curves(results))),
    }


def _saving(arms: Arms, policy: str = "race") -> tuple[float, str]:
    """The all-in saving, and a mark unless the policy's regret is surely no higher."""
    played, reference = paired(arms[policy], arms["reference"])
    is_valid = st.saving(played, reference, "all_in", "all_in_first") is not None
    return reference["all_in_first"].mean() / played["all_in"].mean(), NOT_VALID * (not is_valid)


def _headline(results: Results) -> Table:
    worlds = list(dict.fromkeys(world for world, _ in results))
    columns = []
    for scenario in SCENARIOS:
        found = [_saving(results[world, scenario]) for world in worlds]
        middle = median(value for value, _ in found)
        marks = [mark for value, mark in found if value == middle] or [m for _, m in found]
        cells = (middle, max(marks)), min(found), *found
        columns.append([f"{value:.1f}x{mark}" for value, mark in cells])
    names = "**Median**", "**Worst**", *(f"`{world}`" for world in worlds)
    return Table(["World", *SCENARIOS], list(zip(names, *columns, strict=True)))


def _factors(results: Results) -> Table:
    rows = []
    for (world, scenario), arms in results.items():
        if scenario in MAIN_SCENARIOS:
            race, full = paired(arms["race"], arms["reference"])
            wells = [full[cost].mean() for cost in ("all_in_first", "all_in", "all_in_shared")]
            wells.append(race["all_in"].mean())
            rivals = [(*_saving(arms, rival), rival) for rival in RIVALS if rival in arms]
            rows.append(
                [
                    f"`{world}`, {scenario}",
                    f"{wells[0]:,.0f}",
                    st.mean(race["all_in"]).text(0),
                    *(f"{factor:.2f}x" for factor in np.divide(wells[:-1], wells[1:])),
                    f"{full['regret'].mean():.3f}",
                    st.excess_regret(race, full).text(3),
                    "{:.1f}x{} (`{}`)".format(*max(rivals)) if rivals else "",
                ]
            )
    header = ["World", "Reference's wells", "`race`'s", "On demand", "Sharing", "Allocation"]
    return Table([*header, "Reference's regret", "`race`'s, over it", "Cheapest rival"], rows)


def _policies(results: Results) -> Table:
    rows = []
    for case, arms in results.items():
        for policy, splits in arms.items():
            played, full = paired(splits, arms["reference"])
            trials = played["all_in"] - played["setup_wells"]
            by_round = played["setup_wells"] + np.maximum(trials, played["by_round"])
            rows.append(
                [
                    *case,
                    policy,
                    f"{len(played):,}",
                    f"{played['blind_regret'].mean():.3f}",
                    st.mean(played["regret"]).text(4),
                    st.excess_regret(played, full).text(4),
                    percent(st.share(played["regret"] <= EQUAL)),
                    f"{played['rounds'].mean():.0f}",
                    *(st.mean(played[cost]).text(0) for cost in ("setup_wells", "all_in")),
                    "no" if _saving(arms, policy)[1] else "yes",
                    times(st.ratio(full["all_in_first"], played["all_in"])),
                    times(st.ratio(full["all_in_first"], by_round)),
                    times(st.ratio(full["all_in"], played["all_in"])),
                    times(st.ratio(full["all_in_shared"], played["all_in"])),
                    times(st.ratio(full["ordered"], played["ordered"])),
                ]
            )
    header = ["World", "Scenario", "Policy", "Studies", "Regret before", "Regret"]
    header += ["Over the reference", "Right pick", "Rounds", "Set-up wells", "All-in wells"]
    header += ["Valid", "All-in saving", "If shared only within rounds"]
    header += ["If the reference judges on demand", "If it also shares", "In ordered designs"]
    return Table(header, rows)


def _against(results: Results) -> Table:
    rows = []
    for case, arms in results.items():
        for rival in (rival for rival in ("paper", *RIVALS) if rival in arms):
            theirs, ours = paired(arms[rival], arms["race"])
            frozen = times(st.ratio(theirs["all_in"], ours["all_in"]))
            rows.append([*case, rival, frozen, at_equal_regret(theirs, ours)])
    return Table(["World", "Scenario", "Rival", "Its wells over race's", "At equal regret"], rows)


def _by_split(results: Results) -> Table:
    rows = [
        [
            *case,
            str(number),
            st.mean(full["regret"]).text(4),
            st.excess_regret(race, full).text(4),
            times(st.ratio(full["all_in_first"], race["all_in"])),
        ]
        for case, arms in results.items()
        for number, (race, full) in enumerate(zip(arms["race"], arms["reference"], strict=True), 1)
    ]
    header = ["Reference's regret", "race's, over it", "All-in saving, valid or not"]
    return Table(["World", "Scenario", "Split", *header], rows)


def _curves(results: Results) -> Iterator[list[str]]:
    """Regret and wells under ever stricter stopping rules, up to each policy's own."""
    for case, arms in results.items():
        if case[1] not in MAIN_SCENARIOS:
            continue
        full = Played.joined(arms["reference"])
        points = [("reference", full["all_in_first"], full["regret"])]
        for policy in (policy for policy in ("race", *RIVALS) if policy in arms):
            played = Played.joined(arms[policy])
            for stop in CURVE_STOPS:
                rows = stopped_at(played, stop)
                regrets = played.at_checkpoints("regret")[rows]
                points.append((policy, wells_at(played, rows), regrets))
        for policy, wells, regrets in points:
            yield [*case, policy, f"{wells.mean():.0f}", *(f"{x:.4f}" for x in st.mean(regrets))]

"""The main benchmark: compares every policy with a full evaluation, in every world and scenario.

The reference's wells are counted three ways, which splits a saving into three factors.
"""

from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np

from labquota_base.arrays import Floats
from simulations.benchmark.arms import (
    MAIN_SCENARIOS,
    PREPAYING,
    REHEARSED_RIVALS,
    REHEARSING,
    RIVALS,
    SCENARIOS,
    Arms,
    Results,
    paired,
    play_arms,
    scenarios_of,
)
from simulations.benchmark.measures import (
    CLAIMS,
    claims,
    equal_regret_ratio,
    interval,
    resampled,
    under_stops,
)
from simulations.benchmark.runner import BenchmarkRunner
from simulations.benchmark.tables import Table, Tables, percent, span, times
from simulations.sweeps import statistics as st
from simulations.sweeps.play import EQUAL, Played

CURVE_STOPS = 0.2, 0.1, 0.07, 0.05, 0.035, 0.025, 0.015, 0.01, 0.0
CURVE_HEADER = "World", "Scenario", "Policy", "All-in wells", "Regret", "Low", "High"
PLOTTED = "race", REHEARSING, "race@1", "ucb-e", "halving"
# Each compares one policy with whichever of some others comes closest to it.
CONTESTS = {
    "`race` against the best rival": ("race", RIVALS),
    "`race` against `race@1`": ("race", ("race@1",)),
    "Rehearsing, against `race@1`": (REHEARSING, ("race@1",)),
    "Rehearsing, against not": (REHEARSING, ("race",)),
    "Prepaid, against `race@1`": (PREPAYING, ("race@1",)),
    "Prepaid, against a rival given the rehearsals": (PREPAYING, REHEARSED_RIVALS),
}


def savings(runners: Sequence[BenchmarkRunner]) -> Tables:
    """The savings in each world and scenario, and the comparisons behind them."""
    results = {
        (runner.world_name, scenario): play_arms(runner, scenario)
        for runner in runners
        for scenario in SCENARIOS
    }
    worlds = [runner.world_name for runner in runners]
    ours = [policy for policy in ("race", REHEARSING) if policy not in runners[0].without]
    claimed = [
        [*case, policy, *claims(Played.joined(arms[policy]))]
        for case, arms in results.items()
        for policy in arms
        if policy.startswith("race")
    ]
    tables = {
        name + policy.removeprefix("race"): make(results, worlds, policy)
        for name, make in (("headline", headline), ("overclaim", _overclaim))
        for policy in ours
    }
    return tables | {
        "factors": _factors(results),
        **_contests(results, worlds),
        "claims": Table(["World", "Scenario", "Policy", *CLAIMS], claimed),
        "policies": _policies(results),
        "splits": _by_split(results),
        "curves": Table(CURVE_HEADER, list(_curves(results))),
    }


def _is_valid(arms: Arms, policy: str) -> bool:
    played, full = paired(arms[policy], arms["reference"])
    return st.saving(played, full, "all_in") is not None


def _saving(arms: Arms, policy: str) -> Floats:
    played, full = paired(arms[policy], arms["reference"])
    return resampled(full["all_in_first"]) / resampled(played["all_in"])


def _median_and_worst(by_world: Sequence[Floats]) -> list[Floats]:
    return [np.median(by_world, axis=0), np.min(by_world, axis=0)]


def headline(results: Results, worlds: Sequence[str], policy: str) -> Table:
    """A dagger marks a saving that is not valid, and a median or worst that rests on one."""
    columns = []
    for scenario in scenarios_of(policy):
        cases = [results[world, scenario] for world in worlds]
        found = [_saving(arms, policy) for arms in cases]
        valid = np.array([_is_valid(arms, policy) for arms in cases])
        ranked = valid[np.argsort([draws[0] for draws in found])]
        middle = ranked[(len(ranked) - 1) // 2] and ranked[len(ranked) // 2]
        cells = zip([*_median_and_worst(found), *found], [middle, ranked[0], *valid], strict=True)
        columns.append([interval(draws).text(1, "x") + " †" * (not ok) for draws, ok in cells])
    names = "**Median**", "**Worst**", *(f"`{world}`" for world in worlds)
    return Table(["World", *scenarios_of(policy)], list(zip(names, *columns, strict=True)))


def _factors(results: Results) -> Table:
    rows = []
    for (world, scenario), arms in results.items():
        if scenario in MAIN_SCENARIOS:
            race, full = paired(arms["race"], arms["reference"])
            wells = [full[cost].mean() for cost in ("all_in_first", "all_in", "all_in_shared")]
            wells.append(race["all_in"].mean())
            rows.append(
                [
                    f"`{world}`, {scenario}",
                    f"{wells[0]:,.0f} to {wells[-1]:,.0f}",
                    *(f"{factor:.2f}x" for factor in np.divide(wells[:-1], wells[1:])),
                    f"{full['regret'].mean():.3f}",
                    st.excess_regret(race, full).text(3),
                    f"{full['rounds'].mean():.0f} to {race['rounds'].mean():.0f}",
                ]
            )
    header = ["World", "Wells", "On demand", "Sharing", "Allocation"]
    return Table([*header, "Reference's regret", "Regret added", "Rounds"], rows)


def _contests(results: Results, worlds: Sequence[str]) -> Tables:
    """Wells at equal regret: each contest over the worlds, and every pair of policies behind it."""
    summary, pairs = [], []
    for (title, (policy, others)), scenario in product(CONTESTS.items(), SCENARIOS):
        closest = []
        for world in worlds:
            arms, ratios = results[world, scenario], []
            for other in (other for other in others if {policy, other} <= arms.keys()):
                theirs, ours = paired(arms[other], arms[policy])
                ratios.append(equal_regret_ratio(theirs, ours))
                figures = (
                    span(interval(ratios[-1])),
                    times(st.ratio(theirs["all_in"], ours["all_in"])),
                    st.excess_regret(ours, theirs).text(4),
                    times(st.ratio(ours["rounds"], theirs["rounds"])),
                )
                pairs.append([world, scenario, policy, other, f"{len(ours):,}", *figures])
            closest += sorted(ratios, key=lambda draws: draws[0])[:1]
        if closest and scenario in MAIN_SCENARIOS:
            spans = [span(interval(draws)) for draws in _median_and_worst(closest)]
            summary.append([title, scenario, *spans])
    header = ["World", "Scenario", "Policy", "Other", "Studies", "Fewer wells at equal regret"]
    header += ["Fewer wells as both stop", "Regret added", "Rounds, over the other's"]
    return {
        "contests": Table(["Fewer wells", "Scenario", "Median world", "Worst world"], summary),
        "against": Table(header, pairs),
    }


def _overclaim(results: Results, worlds: Sequence[str], policy: str) -> Table:
    rows = []
    for world in worlds:
        cases = (Played.joined(results[world, each][policy]) for each in scenarios_of(policy))
        rows.append([f"`{world}`", *(times(st.ratio(p["regret"], p["claimed"])) for p in cases)])
    return Table(["World", *scenarios_of(policy)], rows)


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
                    st.mean(played["rounds"]).text(1),
                    *(st.mean(played[cost]).text(0) for cost in ("setup_wells", "all_in")),
                    "yes" if _is_valid(arms, policy) else "no",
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
        for policy in (policy for policy in PLOTTED if policy in arms):
            wells, regrets = under_stops(Played.joined(arms[policy]), CURVE_STOPS)
            points += [(policy, *point) for point in zip(wells.T, regrets.T, strict=True)]
        for policy, wells, regrets in points:
            yield [*case, policy, f"{wells.mean():.0f}", *(f"{x:.4f}" for x in st.mean(regrets))]

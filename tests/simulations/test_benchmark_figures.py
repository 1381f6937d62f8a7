import numpy as np
import pytest

from simulations.benchmark import savings
from simulations.benchmark.arms import SCENARIOS
from simulations.benchmark.measures import equal_regret_ratio, interval, resampled
from simulations.sweeps import statistics as st
from simulations.sweeps.play import Played, StudyMetrics

NOISE = np.random.default_rng(0).normal(size=(2, 400))
NOISE -= NOISE.mean(axis=1, keepdims=True)


def studies(*checkpoints, noise=0.0, beforehand=0, **metrics):
    """Studies that all pass through these pairs of wells and claimed regret."""
    luck = np.broadcast_to(noise, 400)
    wells, regret = checkpoints[-1]
    given = {"measured": wells, "all_in": wells + beforehand, "regret": regret + luck, **metrics}
    columns = [np.broadcast_to(given.get(name, 1.0), 400) for name in StudyMetrics._fields]
    rows = [(n, w, w, r + luck[n], r, w > 0) for n in range(400) for w, r in checkpoints]
    return Played(np.column_stack(columns), np.array(rows))


def test_the_bootstrap_agrees_with_the_delta_method_and_keeps_studies_paired():
    below = 10 + 3 * NOISE[0]
    above = 2 * below + NOISE[1]
    found, expected = interval(resampled(above) / resampled(below)), st.ratio(above, below)
    assert found.value == pytest.approx(expected.value)
    assert found.error == pytest.approx(expected.error, rel=0.1)


def test_the_more_accurate_policy_is_stopped_where_it_matches_the_other():
    ours = studies((0, 0.4), (100, 0.05), (200, 0.01), beforehand=50)
    theirs = studies((0, 0.4), (550, 0.03), beforehand=50)
    # Ours has a regret of 0.03 halfway between its checkpoints, at 150 + 50 wells.
    assert interval(equal_regret_ratio(theirs, ours)) == pytest.approx((3, 3, 3))
    assert equal_regret_ratio(ours, theirs)[0] == pytest.approx(1 / 3)


def test_only_luck_that_the_policies_do_not_share_widens_the_interval():
    ours = studies((0, 0.4), (100, 0.05), (200, 0.01), noise=0.05 * NOISE[0])
    shared, apart = (studies((0, 0.4), (450, 0.03), noise=0.05 * luck) for luck in NOISE)
    assert interval(equal_regret_ratio(shared, ours)).error == pytest.approx(0, abs=1e-6)
    half = 100 / 0.04 * st.Z * 0.05 * (NOISE[0] - NOISE[1]).std() / 400**0.5
    assert interval(equal_regret_ratio(apart, ours)) == pytest.approx(
        (3, 450 / (150 + half), 450 / (150 - half)), rel=0.02
    )


def test_the_headline_leads_with_the_median_and_worst_and_marks_what_is_not_valid():
    full = studies((0, 0.4), (600, 0.02), all_in_first=1200)
    ends = {"a": (100, 0.02), "b": (400, 0.03), "c": (200, 0.01)}
    results = {
        (world, scenario): {"reference": [full], "race": [studies((0, 0.4), end)]}
        for world, end in ends.items()
        for scenario in SCENARIOS
    }
    assert [row[:2] for row in savings.headline(results, list(ends), "race").rows] == [
        ("**Median**", "6.0x ± 0.0"),
        ("**Worst**", "3.0x ± 0.0 †"),
        ("`a`", "12.0x ± 0.0"),
        ("`b`", "3.0x ± 0.0 †"),
        ("`c`", "6.0x ± 0.0"),
    ]

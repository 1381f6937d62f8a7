import itertools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from scheduler.campaigns.designs.sequences import read_sites
from scheduler.campaigns.judging.gates import normalised, passes


def grade(campaign, *rows):
    rows = np.array(rows, dtype=np.int64)
    return campaign.discovery.score(rows, campaign.values[rows])


def qualifying(campaign):
    return np.flatnonzero(campaign.discovery.qualifying).tolist()


def hits(**keys):
    return {"rule": "hits", "need": 1} | keys


def test_a_score_within_rounding_of_its_gate_passes():
    assert passes(1 - 9e-13)
    assert passes(normalised(0.37 - 9e-13, 0.37))
    assert not passes(normalised(0.37 - 2e-12, 0.37))
    assert not passes(math.nan)


@pytest.mark.parametrize(
    ("bounds", "direction", "rows"),
    [
        ({"at_least": 5}, "max", [2, 3]),
        ({"above": 5}, "max", [3]),
        ({"at_most": 3}, "min", [0, 1]),
        ({"below": 3}, "min", [0]),
        ({"at_least": 3, "below": 7}, "max", [1, 2]),
    ],
)
def test_thresholds(load, bounds, direction, rows):
    campaign = load({"y": [1, 3, 5, 7]}, discovery=hits(**bounds), direction=direction)
    assert qualifying(campaign) == rows
    assert grade(campaign, 0, 1, 2, 3) == (len(rows),) * 3
    assert grade(campaign) == (0, 0, 0)


def test_thresholds_judge_the_readings_given_and_only_in_the_pool(load):
    campaign = load({"y": [9, 1, 1, 9, 9]}, seed_designs={"x": 4})
    readings = np.array([[np.nan], [np.inf], [6], [-np.inf], [9]])
    assert campaign.discovery.score(np.arange(5), readings).hits == 2


def test_a_hit_keeps_every_limit(load):
    rule = hits(at_least=1.087, limits={"zinc": {"at_most": 1.0}}, need=2)
    columns = {"y": [1.087, 2, 2, 0.5, 3], "zinc": [1.0, 1.1, 0.2, 0.2, ""]}
    campaign = load(columns, discovery=rule)
    assert campaign.readouts == ("y", "zinc")
    assert qualifying(campaign) == [0, 2]
    assert grade(campaign, 0, 1, 3, 4) == (1, 1, 0.5)
    assert campaign.brief().merit(campaign.values).tolist() == [1.087, 0, 2, 0.5, 0]


def test_breaking_a_limit_never_flatters_a_minimised_objective(load):
    rule = hits(at_most=0.3, limits={"zinc": {"below": 1}})
    campaign = load({"y": [0.2, 0.1, 0.4], "zinc": [0, 5, 0]}, discovery=rule, direction="min")
    assert np.argsort(-campaign.brief().merit(campaign.values)).tolist() == [0, 2, 1]


@pytest.mark.parametrize(
    "variants",
    [
        ["AAAA", "CAAA", "CCAA", "AAGG", "TTTT"],
        ["WT", "A1C", "A1C A2C", "A3G:A4G", "A1T+A2T+A3T+A4T"],
    ],
)
def test_families_score_the_smaller_ratio(load, variants):
    rule = hits(at_least=5, need=4, families={"distance": 1, "need": 3})
    campaign = load({"x": variants, "y": [9] * 5}, sequence="x", discovery=rule)
    assert grade(campaign, 0, 2, 3).score == pytest.approx(3 / 4)
    assert grade(campaign, 0, 1, 2, 3).score == pytest.approx(2 / 3)  # Row 1 joins rows 0 and 2.
    assert grade(campaign, 0, 1, 2, 3).hits == 4
    assert passes(grade(campaign, 0, 1, 3, 4).score)

    easier = campaign.with_needs(discovery=2)
    assert easier.fingerprint == campaign.fingerprint
    assert grade(easier, 0, 1, 2).raw == grade(campaign, 0, 1, 2).raw
    assert grade(easier, 0, 1, 2).score == pytest.approx(1 / 1.5)


@given(st.lists(st.text("ACG", min_size=6, max_size=6), min_size=1, max_size=12), st.integers(1, 6))
def test_families_agree_with_merging_by_hand(variants, distance):
    family = list(range(len(variants)))
    for one, other in itertools.combinations(range(len(variants)), 2):
        if sum(a != b for a, b in zip(variants[one], variants[other], strict=True)) <= distance:
            family = [family[one] if label == family[other] else label for label in family]
    assert read_sites(variants, str).families(distance) == len(set(family))


GROUPED = {"plate": "aaaabbbb", "y": [9, 8, 7, 1, 4, 3, 3, 2]}


@pytest.mark.parametrize(
    ("keys", "direction", "rows"),
    [({}, "max", [1, 4, 5]), ({"among": "pool"}, "max", [1, 2, 4, 5]), ({}, "min", [2, 3, 5, 7])],
)
def test_standouts_are_the_best_of_their_own_group(load, keys, direction, rows):
    rule = {"rule": "standouts", "top": 2, "need": 2} | keys
    campaign = load(
        GROUPED, group_by=["plate"], seed_designs={"x": 0}, discovery=rule, direction=direction
    )
    assert qualifying(campaign) == rows
    assert campaign.discovery.most == len(rows)


def test_a_cap_limits_the_score_but_not_the_hits(load):
    rule = {"rule": "standouts", "top": 3, "cap": 2, "need": 4}
    campaign = load(GROUPED, group_by=["plate"], discovery=rule)
    assert grade(campaign, 0, 1, 2, 4) == (4, 3, 0.75)
    assert grade(campaign, 3) == (0, 0, 0)
    assert campaign.discovery.most == 4


#        a peak       a shoulder   a lower peak
RIDGE = [8, 12, 9, 1, 8, 9, 8, 1, 8, 10, 1]


def peaks(sign=1, **keys):
    rule = {"rule": "peaks", "radius": 1, "level": 8 * sign, "summit": 10 * sign}
    return rule | {"top": 3, "need": 0.5} | keys


@pytest.mark.parametrize(("sign", "direction"), [(1, "max"), (-1, "min")])
def test_peaks_reward_covering_every_region(load, sign, direction):
    campaign = load({"y": [sign * y for y in RIDGE]}, discovery=peaks(sign), direction=direction)
    assert [region.tolist() for region in campaign.discovery.regions] == [[0, 1, 2], [8, 9]]
    assert grade(campaign, 0, 1, 2, 5) == pytest.approx((3, 0.3, 0.6))
    assert grade(campaign, 0, 1, 9).raw == pytest.approx((1 / 2 + 3 / 5) / 2)
    assert campaign.discovery.hits_needed == 2.5
    assert campaign.discovery.most == 1


def test_designs_outside_the_pool_join_a_peak_but_are_not_its_standouts(load):
    campaign = load({"y": RIDGE}, discovery=peaks(top=2), holdout={"x": [1, 8, 9]})
    assert qualifying(campaign) == [0, 2]
    assert grade(campaign, 0, 2).raw == 1


def test_neighbours_exactly_a_radius_apart_are_joined(load):
    campaign = load({"x": [0.7, 0.8, 0.9], "y": [8, 8, 10]}, discovery=peaks(radius=0.1))
    assert qualifying(campaign) == [0, 1, 2]


@pytest.mark.parametrize("batch", [1, 2, 3, 4])
def test_the_highest_peak_score_is_that_of_the_best_order(load, batch):
    campaign = load({"y": RIDGE}, discovery=peaks(need="auto"), rounds=1, batch=batch)
    best = max(grade(campaign, *rows).raw for rows in itertools.combinations(range(11), batch))
    assert campaign.discovery.most == pytest.approx(best)


def test_an_uncalibrated_gate_counts_but_never_passes(load):
    campaign = load({"y": [9, 9, 1]}, discovery=hits(at_least=5, need="auto"))
    found = grade(campaign, 0, 1)
    assert campaign.uncalibrated
    assert (found.hits, found.raw, passes(found.score)) == (2, 2, False)
    assert not campaign.with_needs(discovery=2).uncalibrated
    assert passes(grade(campaign.with_needs(discovery=2), 0, 1).score)

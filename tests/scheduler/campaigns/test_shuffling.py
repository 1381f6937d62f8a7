"""Nothing that an agent is shown depends on how the table is sorted."""

from pathlib import Path

import numpy as np
import pytest

from labquota_base.errors import InputError
from scheduler.campaigns.loading import load_campaign, resplit
from scheduler.campaigns.rules import LATEST_RULES, Rules

EXPORTS = Path(__file__).parent / "exports"
X = np.random.default_rng(0).permutation(2000)
SORTED = {"x": X, "kind": [f"k{n // 100}" for n in range(2000)], "y": range(2000, 0, -1)}
KEYS = {
    "holdout": 0.5,
    "batch": 16,
    "discovery": {"rule": "standouts", "top": 100, "need": 8},
    "learning": {"k": 50, "need": 0.5},
}


@pytest.fixture
def load(load):
    return lambda columns, rules=LATEST_RULES, **keys: load(columns, rules=rules, **keys)


def test_the_first_rows_and_a_constant_predictor_score_as_chance_does(load):
    campaign = load(SORTED, **KEYS)
    for rows in (campaign.pool[:32], sorted(campaign.pool, key=campaign.ids.__getitem__)[:32]):
        assert campaign.discovery.qualifying[rows].sum() <= 5  # 1.6 are expected.
    assert campaign.learning.raw(np.zeros(1000)) < 0.25  # About 0.09 is expected.


def test_agents_see_the_same_however_the_table_is_sorted(load):
    keys = {"factors": ["x", "kind"], "group_by": ["kind"]}
    turned = {name: column[::-1] for name, column in SORTED.items()}
    one, other = (load(columns, **keys).brief() for columns in (SORTED, turned))
    assert (one.ids, one.factors) == (other.ids, other.factors)
    assert np.array_equal(one.features, other.features)
    assert np.array_equal(one.groups, other.groups)


def test_tied_standouts_are_not_the_first_that_agents_see(load):
    campaign = load({"y": [1] * 2000}, batch=16, discovery=KEYS["discovery"])
    assert campaign.discovery.qualifying.sum() == 100
    assert campaign.discovery.qualifying[:100].sum() <= 12  # 5 are expected.
    assert campaign.discovery.qualifying[np.argsort(campaign.designs.lines)[:100]].sum() <= 12


def test_the_rules_agree_on_which_designs_are_in_each_part(load):
    def parts(rules):
        campaign = resplit(load(SORTED, rules, seed_designs=9, controls=3, **KEYS), 5)
        controls = [campaign.rows[name] for name in campaign.controls]
        chosen = (campaign.seed_rows, campaign.holdout, controls)
        return [sorted(campaign.designs.lines[rows]) for rows in chosen]

    assert parts(Rules.TABLE_ORDER) == parts(Rules.SHUFFLED)


def test_a_study_file_may_still_name_a_design_by_its_row(load):
    campaign = load(SORTED, controls=["3"])
    row = campaign.rows[campaign.controls[0]]
    assert (campaign.values[row, 0], campaign.designs.lines[row]) == (1998, 4)


def test_the_users_own_ids_are_kept_with_a_warning_if_they_follow_the_objective(load):
    ranked = load(SORTED | {"name": [f"w{n}" for n in range(2000)]}, id="name")
    assert ranked.values[ranked.rows["w0"], 0] == 2000
    assert "give agents the answer" in " ".join(ranked.notes)
    assert not load(SORTED | {"name": [f"w{n}" for n in X]}, id="name").notes


@pytest.mark.parametrize("ids", [{}, {"id": "name"}])
def test_rows_with_the_same_factors_are_one_design(load, ids):
    columns = {"x": [1, "1.0", 2, 0, "-0", 1], "name": "abcdea", "y": [4, 8, 1, 2, 3, 9]}
    campaign = load(columns, **ids)
    read = zip(campaign.designs.numeric["x"], campaign.values[:, 0], strict=True)
    assert dict(read) == {1: 7, 2: 1, 0: 2.5}
    assert "leaves 3 designs" in campaign.notes[0]


def test_one_variant_written_in_two_ways_is_one_design(load):
    assert len(load({"x": ["A1G D4N", "D4N A1G", "WT"], "y": [9] * 3}, sequence="x").ids) == 2


def test_a_design_cannot_be_a_seed_by_one_row_and_held_out_by_another(load):
    columns = {"x": [1, 1, 2], "part": ["seed", "test", "pool"], "y": [9] * 3}
    with pytest.raises(InputError, match=r"also held out, such as .* on line 2"):
        load(columns, seed_designs={"part": "seed"}, holdout={"part": "test"})


@pytest.mark.parametrize("seed", range(5))
def test_no_repeated_design_is_on_both_sides_of_the_split(spec, seed):
    keys = {"factors": ["temperature", "loading"], "objective": "yield"}
    settings = spec(designs="03-repeated-designs.csv", seed_designs=4, holdout=0.3, **keys)
    campaign = load_campaign(settings, EXPORTS, seed)
    designs = list(zip(*campaign.designs.factors.values(), strict=True))
    assert len(set(designs)) == 16
    seen = {designs[row] for row in (*campaign.pool, *campaign.seed_rows)}
    assert seen.isdisjoint(designs[row] for row in campaign.holdout)

from itertools import combinations

import numpy as np
import pytest
from scipy.sparse.csgraph import connected_components

from labquota_base.errors import InputError
from scheduler.campaigns.designs.sequences import read_sites
from scheduler.campaigns.rules import Rules
from simulations.agents import builtin_agent

GATE = {"rule": "hits", "at_least": 5, "need": 1, "families": {"distance": 3, "need": 1}}


def families(campaign):
    return campaign.discovery.score(campaign.pool, campaign.values[campaign.pool]).raw


@pytest.mark.parametrize(("rules", "count"), [(Rules.TABLE_ORDER, 1), (Rules.SHUFFLED, 2)])
def test_two_substitutions_at_one_site_are_two_apart(load, rules, count):
    columns = {"x": ["A12G D45N", "A12V D45K"], "y": [9, 9]}
    assert families(load(columns, rules=rules, sequence="x", discovery=GATE)) == count


def test_full_sequences_need_their_wild_type_for_that(load):
    columns = {"x": ["GCN", "VCK"], "y": [9, 9]}
    keys = {"rules": Rules.SHUFFLED, "sequence": "x", "discovery": GATE}
    assert families(load(columns, wild_type="ACD", **keys)) == 2
    assert families(load(columns, wild_type="GCD", **keys)) == 1
    without = load(columns, **keys)
    assert families(without) == 1
    assert "Without `wild_type`" in " ".join(without.notes)
    with pytest.raises(InputError, match="wild_type: The wild type has 2 letters"):
        load(columns, wild_type="AC", **keys)


@pytest.mark.parametrize("distance", [1, 2, 3, 4])
def test_families_agree_with_symmetric_differences_of_sets(distance):
    rng = np.random.default_rng(distance)
    variants = [
        {f"A{site}{rng.choice(list('CDE'))}" for site in rng.choice(9, rng.integers(1, 5), False)}
        for _ in range(40)
    ]
    linked = np.zeros((40, 40))
    for one, other in combinations(range(40), 2):
        linked[one, other] = len(variants[one] ^ variants[other]) <= distance
    sites = read_sites([" ".join(variant) for variant in variants], str)
    assert sites.families(distance) == connected_components(linked, directed=False)[0]


def test_many_long_sequences_fit_in_memory_and_an_agent_can_model_them(load):
    rng = np.random.default_rng(0)
    letters = np.frombuffer(b"ACDEFGHIKLMNPQRSTVWY", np.uint8)[rng.integers(20, size=(20_000, 300))]
    columns = {"x": [row.tobytes().decode() for row in letters], "y": rng.random(20_000) * 9}
    brief = load(columns, rules=Rules.SHUFFLED, sequence="x", seed_designs=8).brief()
    assert brief.features.shape == (20_000, 6_000)
    assert brief.features.nbytes < 250e6
    assert len(builtin_agent("gp-ucb").start(brief, rng).choose(1, 3)) == 3

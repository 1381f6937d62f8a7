import pytest

from lab_adapters.bundled import BUNDLED
from labquota_base.errors import InputError
from simulations.sources.bank import load_bank
from simulations.worlds import WORLDS, load_world


def tables(world):
    return {spec.designs.removeprefix("bundled:") for spec in world.specs}


def test_nothing_that_is_tuned_on_is_reported_on():
    tuning, benchmark = load_world("tuning"), load_world("benchmark")
    assert not tables(tuning) & tables(benchmark)
    assert not set(tuning.agents) & set(benchmark.agents)
    assert not set(tuning.splits) & set(benchmark.splits)


def test_the_benchmark_is_as_broad_as_its_protocol_asks():
    world = load_world("benchmark")
    assert (len(tables(world)), len(world.agents), len(world.splits), world.runs) == (5, 24, 3, 100)
    assert len({BUNDLED[table].science for table in tables(world)}) == 3
    assert max(len(campaign.pool) for campaign in world.campaigns(1)) >= 20_000


@pytest.mark.parametrize("name", WORLDS)
def test_frozen_gates_are_set_within_reach_and_beyond_chance(name):
    world = load_world(name)
    for split in world.splits:
        for campaign in world.campaigns(split):
            assert not campaign.uncalibrated
            assert (campaign.rounds, campaign.capacity) == (4, 3 * campaign.batch)
            assert campaign.discovery.need <= campaign.discovery.qualifying.sum() / 2
            assert campaign.learning.relevant >= campaign.learning.k
            assert load_bank(campaign, "random", 1).pass_rate == 0


def test_unknown_worlds_and_splits_are_refused():
    with pytest.raises(InputError, match="Did you mean 'tuning'"):
        load_world("tunning")
    with pytest.raises(InputError, match="Choose from 11, 12"):
        load_world("tuning").campaigns(1)

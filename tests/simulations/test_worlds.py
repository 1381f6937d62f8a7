import json
from itertools import combinations

import numpy as np
import pytest

from lab_adapters.bundled import BUNDLED, bundled_path
from labquota_base.errors import InputError
from simulations.benchmark.publishing import publish
from simulations.benchmark.tables import Table
from simulations.sources.bank import load_bank
from simulations.worlds import OPEN_WORLDS, WORLDS, World, load_world


def tables(world):
    twins = {twin["table"] for twin in world.twins.values()}
    return twins | {spec.designs.removeprefix("bundled:") for spec in world.specs if spec.designs}


def test_nothing_that_is_tuned_on_is_reported_on():
    worlds = list(map(load_world, WORLDS))
    assert tuple(world.name for world in worlds if world.role == "open") == OPEN_WORLDS
    for one, other in combinations(worlds, 2):
        assert not set(one.splits) & set(other.splits)
        assert not tables(one) & tables(other) or one.role == other.role == "tuning"
        if (one.role == "tuning") != (other.role == "tuning"):
            assert not set(one.agents) & set(other.agents)


@pytest.mark.parametrize("name", sorted(set(WORLDS) - {"benchmark", "tuning"}))
def test_a_new_world_has_fresh_starts_and_nothing_set_by_hand(name):
    world = load_world(name)
    assert not world.needs
    for spec in world.specs:
        assert spec.fresh_seeds and spec.batch <= 16
        if spec.score is None:
            assert spec.discovery.need == spec.learning.need == "auto"
            continue
        twin = world.twins[spec.name]
        values = np.loadtxt(bundled_path(twin["table"]), delimiter=",", skiprows=1, usecols=-1)
        best = values.max() if spec.direction == "max" else values.min()
        low, high = sorted([np.median(values), best])
        assert spec.score.range == pytest.approx((low, high), rel=0.005)
        assert twin["noise"] == pytest.approx((high - low) / 20, rel=0.05)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--world", "sealed"], "Add --unseal"),
        (["--world", "small", "--world", "sealed", "--part", "speed"], "Add --unseal"),
        (["--world", "sealed", "--unseal", "--tune", "tuned.json"], "one tuning world"),
        (["--world", "small", "--tune", "tuned.json"], "one tuning world"),
    ],
)
def test_no_policy_is_run_on_a_sealed_world_or_tuned_on_a_reported_one(
    cli, monkeypatch, flags, message
):
    monkeypatch.setattr(World, "campaigns", lambda *_: pytest.fail("a world was loaded"))
    status, _, error = cli("benchmark", "--quick", "--policy", "halving", *flags)
    assert status == 2
    assert message in error


def test_the_data_file_keeps_the_tables_that_were_not_measured_again(tmp_path):
    page, old = tmp_path / "page.md", Table(["a"], [["1], 2"]])
    page.write_text("<!-- new -->\n<!-- end -->")
    publish(page, {"old": old, "new": old})
    publish(page, {"new": Table(["b"], [["3"]])})
    assert "| 3 |" in page.read_text()
    assert json.loads((tmp_path / "page.json").read_text()) == {
        "old": old._asdict(),
        "new": {"header": ["b"], "rows": [["3"]]},
    }


def test_the_benchmark_is_as_broad_as_its_protocol_asks():
    world = load_world("benchmark")
    assert (len(tables(world)), len(world.agents), len(world.splits), world.runs) == (5, 24, 3, 100)
    assert len({BUNDLED[table].science for table in tables(world)}) == 3
    assert max(len(campaign.pool) for campaign in world.campaigns(1)) >= 20_000


@pytest.mark.parametrize("name", ["benchmark", "tuning"])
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

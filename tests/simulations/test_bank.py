from dataclasses import fields
from unittest.mock import DEFAULT, patch

import numpy as np
import pytest

from labquota_base.errors import InputError
from simulations.agents import builtin_agent, registry
from simulations.sources.bank import NO_ORDER, bank_path, build_banks, load_bank, run_rng
from simulations.sources.runs import run_trial

pytestmark = pytest.mark.usefixtures("own_cache")
AGENT = "ridge-epsilon"


def assert_same(left, right):
    for field in fields(left):
        np.testing.assert_array_equal(getattr(left, field.name), getattr(right, field.name))


def count_made(campaign, runs):
    with patch("simulations.sources.bank.run_trial", wraps=run_trial) as made:
        load_bank(campaign, AGENT, runs)
    return made.call_count


def test_a_banked_run_is_a_real_one(hill):
    campaign = hill()
    bank = load_bank(campaign, AGENT, 4)
    run = run_trial(campaign, builtin_agent(AGENT), [8] * 4, run_rng(campaign, AGENT, 3))
    assert bank.orders[3].tolist() == np.concatenate(run.orders).tolist()
    assert (bank.discovery[3], bank.learning[3]) == (run.discovery / 12, run.learning / 0.7)
    hits = campaign.discovery.qualifying[bank.orders].sum(axis=1)
    np.testing.assert_array_equal(bank.discovery, hits / 12)
    assert len({row.tobytes() for row in bank.orders}) == 4


def test_a_bigger_bank_extends_a_smaller_one(hill):
    assert [count_made(hill(), runs) for runs in (3, 5, 2)] == [3, 2, 0]
    extended = load_bank(hill(), AGENT, 5)
    bank_path(hill(), AGENT).unlink()
    assert_same(extended, load_bank(hill(), AGENT, 5))


def test_new_gates_regrade_without_new_runs(hill):
    easy = hill().with_needs(discovery=1, learning=0.01)
    assert load_bank(easy, AGENT, 4).pass_rate == 1
    for hard in (easy.with_needs(discovery=32), easy.with_needs(learning=1)):
        assert count_made(hard, 4) == 0
        assert load_bank(hard, AGENT, 4).pass_rate == 0


def test_all_that_affects_a_run_is_in_its_key(hill, monkeypatch):
    campaigns = [hill(), hill(2), hill(batch=9), hill(direction="min"), hill(objective="noise")]
    paths = [bank_path(campaign, AGENT) for campaign in campaigns]
    paths.append(bank_path(hill(), "random"))
    monkeypatch.setattr(registry, "BEHAVIOUR_VERSION", -1)
    paths.append(bank_path(hill(), AGENT))
    assert len(set(paths)) == len(paths)


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: b"",
        lambda content: b"not an archive",
        lambda content: content[: len(content) // 2],
        lambda content: content[:100] + bytes(20) + content[120:],
    ],
)
def test_a_damaged_file_is_rebuilt(hill, damage):
    bank, path = load_bank(hill(), AGENT, 2), bank_path(hill(), AGENT)
    path.write_bytes(damage(path.read_bytes()))
    assert count_made(hill(), 2) == 2
    assert_same(bank, load_bank(hill(), AGENT, 2))


def test_an_interrupted_build_keeps_what_it_saved(hill, monkeypatch):
    monkeypatch.setattr("simulations.sources.bank._RUNS_BETWEEN_SAVES", 2)
    fifth_fails = [DEFAULT] * 4 + [KeyboardInterrupt]
    with (
        patch("simulations.sources.bank.run_trial", wraps=run_trial, side_effect=fifth_fails),
        pytest.raises(KeyboardInterrupt),
    ):
        load_bank(hill(), AGENT, 6)
    assert build_banks([hill()], [AGENT], 6, jobs=1) == 2


def test_two_cores_make_the_same_runs_as_one(hill, capsys):
    names = ["gp-thompson", "forest-thompson"]
    assert build_banks([hill(), hill()], names, 2, jobs=2) == 4
    assert build_banks([hill()], names, 2, jobs=2) == 0
    assert capsys.readouterr().out == ""
    for name in names:
        parallel = load_bank(hill(), name, 2)
        bank_path(hill(), name).unlink()
        assert_same(parallel, load_bank(hill(), name, 2))


def test_short_rounds_are_padded_and_discovery_alone_can_resolve(hill):
    discovery = {"rule": "standouts", "top": 3, "need": 3}
    campaign = hill(sample=11, seed_designs=None, holdout=None, learning=None, discovery=discovery)
    bank = load_bank(campaign, AGENT, 2)
    assert (bank.orders[:, :11] >= 0).all()
    assert (bank.orders[:, 11:] == NO_ORDER).all()
    assert np.isnan(bank.learning).all()
    assert bank.pass_rate == 1


def test_unset_gates_cannot_grade(hill):
    with pytest.raises(ValueError, match="with_auto_gates"):
        load_bank(hill().with_needs(discovery="auto"), AGENT, 1)


def test_a_cache_that_cannot_be_written_names_the_remedy(hill, own_cache):
    own_cache.write_text("a file, not a folder")
    with pytest.raises(InputError, match="Set LABQUOTA_CACHE"):
        load_bank(hill(), AGENT, 1)


@pytest.mark.parametrize(
    ("order", "problem"),
    [
        (lambda brief: brief.pool[:9], "9 designs on a quota of 8"),
        (lambda brief: brief.pool[[0, 0]], "one design twice"),
        (lambda brief: brief.holdout[:1], "outside the pool"),
        (lambda brief: [-1], "outside the pool"),
        (lambda brief: brief.pool[:1], r"round 2 .* already ordered"),
    ],
)
def test_an_agent_that_breaks_the_rules_is_refused(hill, order, problem):
    class Unruly:
        def start(self, brief, rng):
            self.brief = brief
            return self

        def choose(self, round_number, quota):
            return order(self.brief)

        def observe(self, rows, values):
            assert len(rows) == len(values) == 1

    with pytest.raises(InputError, match=problem):
        run_trial(hill(), Unruly(), [8, 8], np.random.default_rng(0))

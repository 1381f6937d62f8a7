import json
import shutil
import tomllib
from dataclasses import replace

import numpy as np
import pytest

from labquota_base.errors import InputError
from scheduler.campaigns.loading import resplit
from simulations import calibration
from simulations.calibration import calibrate, with_auto_gates
from simulations.sources.bank import load_bank

pytestmark = pytest.mark.usefixtures("own_cache")
QUICK = {"splits": 10, "runs": 3}
STUDY = """
[[campaigns]]
name = "hill"
designs = "hill.csv"
factors = ["a", "b", "c", "d"]
objective = "height"
rounds = 4
batch = 8
seed_designs = 3
holdout = 0.3
"""
GATES = """
discovery = { rule = "hits", at_least = 3.5, limits = { noise = { below = 0.95 } }, need = "auto" }
learning = { k = 10, tau = 3, need = "auto" }
"""


def unmet(found):
    return {rule.name for rule in found.unmet}


@pytest.fixture
def study(hill_folder, tmp_path):
    shutil.copy(hill_folder / "hill.csv", tmp_path)
    (tmp_path / "study.toml").write_text(STUDY + GATES)
    return tmp_path / "study.toml"


def test_gates_on_a_learnable_table_meet_every_rule_and_hold_on_new_splits(hill):
    found = calibrate(hill(), **QUICK)
    assert len(found.rules) == 7
    assert not found.unmet
    gated = hill().with_needs(discovery=found.discovery, learning=found.learning)
    rates = {
        name: np.mean([load_bank(resplit(gated, seed), name, 1).pass_rate for seed in range(12)])
        for name in ("gp-ucb", "random")
    }
    assert rates["gp-ucb"] >= 0.4
    assert rates["random"] == 0


def test_on_pure_noise_it_says_that_no_gates_will_do(hill):
    assert "no-measurements" in unmet(calibrate(hill(objective="noise"), **QUICK))
    assert "random" in unmet(calibrate(hill(objective="noise", learning=None), **QUICK))


def test_discovery_asks_for_at_most_half_of_what_qualifies(hill):
    campaign = hill(learning=None, discovery={"rule": "standouts", "top": 12, "need": "auto"})
    found = calibrate(campaign, **QUICK)
    assert found.discovery == campaign.discovery.qualifying.sum() // 2
    assert found.learning is None


def test_peak_coverage_is_calibrated_as_a_share(hill):
    peaks = {"rule": "peaks", "radius": 0.5, "level": 4, "summit": 7, "top": 10, "need": "auto"}
    assert calibrate(hill(discovery=peaks, learning=None), **QUICK).discovery == 0.5


def test_too_few_relevant_designs_are_reported(hill):
    found = calibrate(hill(learning={"k": 100, "need": "auto"}), splits=2, runs=1)
    assert "relevant" in unmet(found)


def test_given_needs_are_judged_and_not_changed(hill):
    found = calibrate(hill().with_needs(discovery=32), keep_needs=True, **QUICK)
    assert (found.discovery, found.learning) == (32, 0.7)
    assert unmet(found) == {"margin", "reference", "qualifying"}


def test_auto_gates_keep_given_needs_are_cached_and_warn_each_time(hill, monkeypatch, caplog):
    calls = []

    def counted(campaign, **options):
        calls.append(campaign)
        return calibrate(campaign, splits=4, runs=1, **options)

    monkeypatch.setattr(calibration, "calibrate", counted)
    fixed = hill()
    assert with_auto_gates(fixed) is fixed

    campaign = fixed.with_needs(discovery=1, learning="auto")
    first, again = with_auto_gates(campaign), with_auto_gates(campaign)
    assert len(calls) == 1
    assert first.discovery.need == 1
    assert 0 < first.learning.need == again.learning.need < 1
    assert caplog.text.count("on which space-filling fails") == 2

    assert with_auto_gates(campaign.with_needs(discovery=2)).discovery.need == 2
    for path in (calibration.cache_dir() / "gates").iterdir():
        path.write_text("{")
    assert with_auto_gates(campaign).learning.need == first.learning.need


def test_a_table_without_every_reading_cannot_be_calibrated(hill):
    campaign = hill()
    values = campaign.values.copy()
    values[campaign.pool[:5]] = np.nan
    with pytest.raises(InputError, match="5 designs have no reading"):
        calibrate(replace(campaign, designs=replace(campaign.designs, values=values)))


def test_the_printed_lines_can_be_pasted_into_the_study(cli, study):
    status, out, _ = cli("calibrate", study, "--splits", 4)
    assert status == 0
    lines = [line for line in out.splitlines() if line.startswith(("discovery =", "learning ="))]
    pasted, before = tomllib.loads("\n".join(lines)), tomllib.loads(GATES)
    assert {gate: {**keys, "need": "auto"} for gate, keys in pasted.items()} == before

    study.write_text(STUDY + "\n".join(lines))
    status, out, _ = cli("calibrate", study, "--splits", 4, "--keep", "--json")
    (entry,) = json.loads(out)["campaigns"]
    assert (status, entry["toml"]) == (0, lines)
    assert entry["discovery"] == pasted["discovery"]["need"]


def test_the_command_shows_a_missed_rule(cli, study):
    study.write_text(STUDY + GATES.replace("k = 10", "k = 100"))
    _, out, err = cli("calibrate", study, "--splits", 2)
    assert "NOT MET  The number of relevant" in out
    assert "relevant" in err


@pytest.mark.parametrize(
    ("flag", "value", "message"),
    [
        ("--campaign", "hil", "Did you mean 'hill'"),
        ("--reference", "gp-ubc", "Did you mean 'gp-ucb'"),
        ("--splits", 0, "at least one split"),
    ],
)
def test_a_mistake_in_the_flags_has_a_remedy(cli, study, flag, value, message):
    status, out, err = cli("calibrate", study, flag, value)
    assert (status, out) == (2, "")
    assert message in err

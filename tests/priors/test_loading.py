import gc

import pytest
from pydantic import ValidationError

from labquota_base.errors import InputError
from labquota_base.tables import limits
from priors.record.loading import Loaded, load_priors, load_records
from priors.record.settings import PriorSettings


@pytest.fixture
def load(tmp_path):
    (tmp_path / "a.csv").write_text("agent,campaign,resolved\nGP UCB,Suzuki,yes\nold-name,oer,no\n")
    (tmp_path / "b.csv").write_text("agent;campaign;score\nforest;oer;1,250\n")

    def load_for(agents=(), campaigns=(), **settings):
        return load_priors(PriorSettings(**settings), tmp_path, agents, campaigns)

    return load_for


def test_no_results_give_no_records_and_no_warnings(load):
    assert load(["a"], ["x"]) == Loaded()


def test_each_source_has_its_own_weight_rule_and_format(load):
    second = {"path": "b.csv", "weight": 0.5, "success": "score>=1.2", "decimal": ","}
    loaded = load(results=["a.csv", second], success="recorded")
    found = [(record.successes, record.weight, record.score) for record in loaded.records]
    assert found == [(1, 1, None), (0, 1, None), (1, 0.5, 1.25)]
    assert [str(rule) for rule, _ in loaded.by_rule] == ["recorded", "score>=1.2"]


def test_a_near_match_gives_a_warning_with_the_alias_that_mends_it(load):
    near, level, campaign = load(
        ["gp-ucb", "newcomer"], ["suzuki", "oer"], results="a.csv"
    ).warnings
    assert '"GP UCB" = "gp-ucb" under [priors.aliases.agents]' in near
    assert "'newcomer' has no record, so its prior is level" in level
    assert '"Suzuki" = "suzuki" under [priors.aliases.campaigns]' in campaign


def test_aliases_rename_and_campaigns_outside_the_study_stay(load):
    aliases = {"agents": {"GP UCB": "gp-ucb", "old-name": "new"}, "campaigns": {"Suzuki": "suzuki"}}
    loaded = load(["gp-ucb", "new"], ["suzuki"], results=["a.csv"], aliases=aliases)
    assert [(r.agent, r.campaign) for r in loaded.records] == [("gp-ucb", "suzuki"), ("new", "oer")]
    assert not loaded.warnings


def test_an_alias_that_matches_nothing_gives_a_warning(load):
    (warning,) = load(results=["a.csv"], aliases={"agents": {"old_name": "new"}}).warnings
    assert "Did you mean 'old-name'" in warning


def test_two_spellings_of_a_recorded_name_give_a_warning(load, tmp_path):
    (tmp_path / "c.csv").write_text("agent,campaign,resolved\na,oer,1\na,OER.,1\n")
    (warning,) = load(results=["c.csv"]).warnings
    assert "'oer' and 'OER.' are read as different campaigns" in warning


@pytest.mark.parametrize(
    "settings",
    [
        {"result": []},
        {"success": "surpas"},
        {"results": [{"path": "a", "wieght": 1}]},
        {"results": [{"path": "a", "weight": -1}]},
        {"results": [{"path": "a", "weight": float("inf")}]},
    ],
)
def test_bad_settings_are_refused(settings):
    with pytest.raises(ValidationError):
        PriorSettings(**settings)


def test_settings_survive_json():
    settings = PriorSettings(results=["a.csv", {"path": "b", "columns": {"agent": "Team"}}])
    assert PriorSettings.model_validate_json(settings.model_dump_json()) == settings


@pytest.mark.parametrize("text", ['{"a": 1}\n{"a": 2}\n{"a": broken}\n', '[{"a": 1}, 2, 3]'])
def test_too_many_json_rows_are_refused_before_any_is_read(tmp_path, monkeypatch, text):
    monkeypatch.setattr(limits, "MAX_ROWS", 2)
    (tmp_path / "runs.json").write_text(text)
    with pytest.raises(InputError, match="limit of 2 rows"):
        load_records([tmp_path / "runs.json"])
    assert gc.isenabled()

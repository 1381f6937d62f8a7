import pytest

from lab_adapters.replay import ReplayLab
from labquota_base.errors import InputError
from priors.outcome.model import OutcomeModel, default_outcome_model, write_outcome_model
from scheduler.studyfile.durations import seconds_of
from scheduler.studyfile.study import load_study
from tests.small_study import AGENTS, CAMPAIGN, study_text, write_study


def refusal(path):
    with pytest.raises(InputError) as caught:
        load_study(path).plan()
    return str(caught.value)


def test_a_study_loads_with_its_defaults(tmp_path):
    study = load_study(write_study(tmp_path))
    plan = study.plan()
    assert (study.name, study.seed, study.records) == ("study", 3, ())
    assert plan.agents == ("ada", "bob", "cy")
    (shape,) = plan.campaigns
    assert (shape.rounds, shape.batch, shape.capacity, shape.hits_needed) == (2, 4, 9, 4)
    assert shape.sharing == "study"
    assert plan.outcome_model == default_outcome_model()
    assert isinstance(study.labs()[0], ReplayLab)


# The text to replace, its replacement, and what the message must hold. The line marked with `#!`
# is the one that it must name.
MISTAKES = [
    ("waves = 2", "wavs = 2 #!", "[scheduler]", "Did you mean 'waves'?"),
    ("waves = 2", 'waves = "2" #!', "key waves", "whole number"),
    ("waves = 2", "waves = 0 #!", "greater than or equal to 1"),
    ("waves = 2", "seed = 2 #!", "top of the file"),
    ("seed = 3", "budget = 3 #!", "under [scheduler]"),
    ("seed = 3", "seed = -1 #!", "key seed", "greater than or equal to 0"),
    ("waves = 2", "budget = nan #!", "key budget"),
    ("waves = 2", "share_measurements = true #!", '"round", "study" or false'),
    ("waves = 2", 'round_deadline = "soon" #!', "length of time", '"8h"'),
    ("waves = 2", "round_deadline = 8 #!", '"8h"'),
    ("waves = 2", "options = { sample = 3 } #!", "Did you mean 'samples'?"),
    ("waves = 2", "options = { samples = 1 } #!", "2 or more"),
    ("waves = 2", 'outcome_model = "gone.json" #!', "gone.json"),
    ('policy = "paper"', 'policy = "papr" #!', "Did you mean 'paper'?"),
    ('name = "bob"', 'name = "ADA" #!', "two agents"),
    ('name = "bob"', 'name = " " #!', "blank"),
    ('builtin = "random"', 'bultin = "random" #!', "[[agents]] 'bob'", "'builtin'"),
    ('builtin = "random"', 'command = "agent --go" #!', "Write a list"),
    ('builtin = "random"', 'builtin = "random"\ncommand = ["a"]', "not both"),
    ("rounds = 2", "round = 2 #!", "[[campaigns]] 'north'", "Did you mean 'rounds'?"),
    ("rounds = 2", "", "'rounds' is missing"),
    ("rounds = 2", 'rounds = 2\nround_deadline = "0h" #!', "length of time"),
    ('factors = ["x", "y"]', 'factors = [ #!\n"x",\n3]', "key factors", "in quotes"),
    ("at_least = 11, need = 4 }", "atleast = 11, need = 4 } #!", "Did you mean 'at_least'?"),
    ('rule = "hits"', 'rule = "hit"', "key discovery.rule", "Did you mean 'hits'?"),
    ('rule = "hits", ', "", "'rule' is missing"),
    ("need = 4 }", "need = 400 } #!", "key discovery.need", "cannot be met"),
    ("need = 4 }", 'need = "auto" }', "labquota calibrate"),
    ('"designs.csv"', '"gone.csv" #!', "key designs", "gone.csv"),
    ('"designs.csv"', '"bundled:suzki" #!', "'suzuki'"),
    ("batch = 4", 'batch = 4\nlab = "robot" #!', "[labs.robot]"),
    ("batch = 4", "batch = 4\nlab = 3 #!", 'kind = "replay"'),
    ("batch = 4", 'batch = 4\nlab = { kind = "replai" } #!', "Did you mean 'replay'?"),
    ("batch = 4", 'batch = 4\nlab = { kind = "replay", path = "x" } #!', "no key 'path'"),
    ("need = 0.8 }", "need = 0.8 }\n[labs.robot]\nmax_jobs = 0 #!", "[labs.robot]", "max_jobs"),
    ("need = 0.8 }", 'need = 0.8 }\n[priors]\nresult = ["a"] #!', "Did you mean 'results'?"),
    ("[[campaigns]]", "[campaigns] #!", "double brackets"),
    ("[[campaigns]]", "[[campaign]] #!", "Did you mean 'campaigns'?"),
    (CAMPAIGN, "", "'campaigns' is missing"),
    (CAMPAIGN, CAMPAIGN * 2, "two campaigns"),
    (AGENTS, "", "no agents"),
    ("batch = 4", "batch = 4\nbatch = 5 #!", "once"),
    ("batch = 4", "batch = #!", "not valid TOML"),
    ('id = "id"', "id = id #!", "no quotes"),
    ('id = "id"', "id = \u201cid\u201d #!", "curly quotes"),
    ("batch = 4", "batch\u00a0= 4 #!", "non-breaking"),
    ("holdout = 0.25", "holdout = 0,25 #!", "comma"),
    ('"designs.csv"', r'"C:\Users\me\designs.csv" #!', "backslash", "forward slashes"),
    ('"designs.csv"', r'"data\table.csv" #!', "backslash", "forward slashes"),
]


@pytest.mark.parametrize("case", MISTAKES, ids=lambda case: case[-1])
def test_a_mistake_is_named_with_its_place_and_remedy(tmp_path, case):
    old, new, *expected = case
    text = study_text().replace(old, new)
    path = write_study(tmp_path, text)
    if "#!" in text:
        number = text[: text.index("#!")].count("\n") + 1
        expected.append(f"{path}, line {number}")
    message = refusal(path)
    assert message.startswith(str(path))
    assert [part for part in expected if part not in message] == [], message


def test_what_is_not_a_study_file_is_refused(tmp_path):
    path = write_study(tmp_path)
    assert "Did you mean 'study.toml'?" in refusal(tmp_path / "stdy.toml")
    assert f"Name the study file, such as {path}" in refusal(tmp_path)
    assert "line 1" in refusal(tmp_path / "designs.csv")
    path.write_bytes(b"PK\x03\x04\x00\x00\xff\xfe" + bytes(range(256)))
    assert "plain text" in refusal(path)


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
def test_a_file_saved_on_windows_reads_like_a_clean_one(tmp_path, encoding, newline):
    text = "# The lab\u2019s study\n" + study_text().replace("ada", "Zoë")
    clean = load_study(write_study(tmp_path, text))
    clean.path.write_bytes(text.replace("\n", newline).encode(encoding))
    assert load_study(clean.path).plan() == clean.plan()
    assert clean.agents[0].name == "Zoë"


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("capacity = 9", "capacity = 3", "below the batch"),
        ("rounds = 2", "rounds = 30", "runs out"),
        ("waves = 2", "budget = 7", "cannot pay for one full-budget trial"),
    ],
)
def test_a_study_that_can_give_no_outcome_is_warned_of(tmp_path, old, new, expected):
    assert load_study(write_study(tmp_path)).warnings == ()
    (warning,) = load_study(write_study(tmp_path, study_text().replace(old, new))).warnings
    assert warning.startswith("north: ")
    assert expected in warning


def test_sharing_defaults_to_the_round_on_a_live_lab(tmp_path, monkeypatch):
    heard = []
    monkeypatch.setattr(
        "scheduler.studyfile.study.make_lab",
        lambda kind, settings, _: heard.append((kind, settings)),
    )
    campaigns = CAMPAIGN + 'lab = "robot"\n[labs.robot]\nkind = "arm"\nmax_jobs = 2\nport = 1\n'
    study = load_study(write_study(tmp_path, campaigns=campaigns))
    assert study.sharing(study.campaigns[0]) == "round"
    assert (study.lab_specs["north"].max_jobs, heard) == (2, [("arm", {"port": 1})])
    path = write_study(tmp_path, scheduler="share_measurements = false", campaigns=campaigns)
    assert load_study(path).plan().campaigns[0].sharing is False


def test_a_record_and_an_outcome_model_are_read_beside_the_file(tmp_path):
    (tmp_path / "record.csv").write_text("agent,campaign,resolved\nada,north,1\nbob,north,0\n")
    model = OutcomeModel((0.5,) * 12, 0.25, (0.1,) * 7, 9.0)
    write_outcome_model(model, tmp_path / "model.json")
    scheduler = 'outcome_model = "model.json"\n[priors]\nresults = ["record.csv"]'
    plan = load_study(write_study(tmp_path, scheduler=scheduler)).plan()
    assert [(record.agent, record.successes) for record in plan.records] == [("ada", 1), ("bob", 0)]
    assert plan.outcome_model == model


def test_another_policy_drops_the_options_and_another_seed_changes_the_split(tmp_path):
    path = write_study(tmp_path, scheduler='policy = "paper"\noptions = { samples = 8 }')
    first, other = load_study(path, policy="paper"), load_study(path, policy="full", seed=4)
    assert (first.settings.options, other.settings.options) == ({"samples": 8}, {})
    assert first.campaigns[0].fingerprint != other.campaigns[0].fingerprint


def test_durations_add_up_their_parts():
    assert [seconds_of(text) for text in ("45s", "1.5h", "1d 12h")] == [45, 5400, 129_600]

"""An Autonomous Science Bench campaign folder is replayed as it stands."""

import json

import pytest

from labquota import load_study, run_study
from labquota_base.errors import InputError
from scheduler.campaigns.catalog import Catalog
from tests.small_study import study_text

IDS = [f"{number:03}" for number in range(20)]
VALUES = {design: {"loss": float(design), "mass": 1.5} for design in IDS[:-1]}
CARD = {
    "campaign_id": "toy",
    "objective": "Lose as little as you can.",
    "design_id_field": "well",
    "measurements": [{"name": "loss", "higher_is_better": False}, {"name": "mass"}],
    "stages": [{"stage": n, "batch_size": 3, "catalog": f"stage-{n}.csv"} for n in (1, 2)],
    "backend": {"kind": "replay", "table": "values.json"},
}
CAMPAIGN = """
[[campaigns]]
name = "toy"
designs = "task"
discovery = { rule = "hits", at_most = 6, need = 2 }
"""


@pytest.fixture
def study(tmp_path):
    folder = tmp_path / "task"
    folder.mkdir()
    (folder / "campaign.json").write_text(json.dumps(CARD))
    (folder / "values.json").write_text(json.dumps({"format_version": 1, "values": VALUES}))
    for stage, designs in ((1, IDS[:15]), (2, IDS[5:])):
        rows = [f"{design},{int(design)},{'ab'[int(design) % 2]}\n" for design in designs]
        (folder / f"stage-{stage}.csv").write_text("".join(["well,dose,salt\n", *rows]))
    (tmp_path / "study.toml").write_text(study_text(campaigns=CAMPAIGN))
    return tmp_path / "study.toml"


def test_the_folder_gives_the_designs_the_values_and_the_settings(study):
    (campaign,) = load_study(study).campaigns
    assert sorted(campaign.ids) == list(IDS[:-1])
    assert campaign.values.tolist() == [[float(design), 1.5] for design in campaign.ids]
    assert (campaign.rounds, campaign.batch, campaign.spec.direction) == (2, 3, "min")
    assert (campaign.spec.factors, campaign.readouts) == (("dose", "salt"), ("loss", "mass"))
    assert "catalogs differ" in campaign.notes[0]
    assert any(trial.outcome for trial in run_study(study).trials)


def test_the_study_file_overrules_the_folder(study):
    study.write_text(study.read_text().replace('"task"', '"task/campaign.json"\nbatch = 4'))
    assert load_study(study).campaigns[0].batch == 4


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("campaign.json", "{", "campaign.json, line 1: this is not JSON"),
        pytest.param("campaign.json", "[" * 100_000, "nested too deep", id="deep"),
        ("campaign.json", json.dumps(CARD | {"stages": []}), "campaign.json, stages"),
        ("values.json", '{"format_version": 2, "values": {}}', "values.json, format_version"),
        ("values.json", '{"format_version": 1, "values": {}}', "No design has a value"),
        ("stage-2.csv", "well,dose,salt\n005,9,a\n", "line 2: the design '005' is listed twice"),
    ],
)
def test_a_damaged_folder_is_explained(study, name, content, message):
    (study.parent / "task" / name).write_text(content)
    with pytest.raises(InputError, match=message):
        load_study(study)


def with_predictor(study, keys="", **deliverable):
    card = CARD | {"deliverable": {"kind": "js-predictor", **deliverable}}
    (study.parent / "task" / "campaign.json").write_text(json.dumps(card))
    study.write_text(study.read_text().replace('"task"', f'"task"\nholdout = 4\n{keys}'))
    return load_study(study).campaigns[0]


def test_a_predictor_is_given_the_folders_input_field(study):
    campaign = with_predictor(study, input_field="dose", max_bytes=999)
    inputs = Catalog(campaign).inputs
    assert len(inputs) == 4
    assert inputs == {design: str(int(design)) for design in inputs}
    assert campaign.spec.deliverable.max_bytes == 999


def test_the_study_file_overrules_the_folders_input_field(study):
    keys = 'deliverable = { input_field = "well" }'
    campaign = with_predictor(study, keys, input_field="dose", max_bytes=999)
    assert (Catalog(campaign).input_field, campaign.spec.deliverable.max_bytes) == ("well", 999)


def test_a_study_of_the_first_rules_keeps_its_input_and_its_identity(study):
    study.write_text("rules = 1\n" + study.read_text())
    campaign = with_predictor(study, input_field="dose", max_bytes=999)
    (study.parent / "task" / "campaign.json").write_text(json.dumps(CARD))
    assert Catalog(campaign).input_field == "design"
    assert campaign.identity == load_study(study).campaigns[0].identity


@pytest.mark.parametrize(
    ("deliverable", "message"),
    [
        ({"input_field": "loss"}, "'loss' is neither the id nor a factor"),
        ({"max_bytes": 2**23}, "Add deliverable.max_bytes = 4194304"),
        ({"max_bytes": 0}, "campaign.json, deliverable.max_bytes"),
    ],
)
def test_a_contract_that_cannot_be_honoured_is_refused(study, deliverable, message):
    with pytest.raises(InputError, match=message):
        with_predictor(study, **deliverable)

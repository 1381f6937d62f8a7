"""Release 0.1 stored this study, from logs that the importers now read differently."""

import shutil
from pathlib import Path

import pytest

import labquota
from scheduler.store.database import Database
from scheduler.store.ledger import Ledger

FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.fixture
def study(tmp_path):
    for folder in ("inputs/logs", "study-with-logs"):
        shutil.copytree(FIXTURES / folder, tmp_path, dirs_exist_ok=True)
    return tmp_path / "study.toml"


def successes_in_ledger(study, name):
    with Database(study.with_suffix(".db")) as database:
        return [record.successes for record in Ledger.read(database, name).started.plan.records]


def test_it_goes_on_with_the_record_in_its_ledger(cli, study):
    status, _, err = cli("run", study)
    assert status == 0, err
    assert "Resuming" in err and "keeps the recorded results in its ledger" in err
    assert labquota.audit(study.with_suffix(".db")).ok
    assert successes_in_ledger(study, "study") == [1, 1, 1, 1, 0, 1]
    labquota.run_study(study, name="afresh")
    assert successes_in_ledger(study, "afresh") == [1, 0, 0, 0, 1, 1]


def test_other_sources_are_still_a_change(cli, study):
    study.write_text(study.read_text().replace("harbor-late-pass", "harbor-crash"))
    status, _, err = cli("run", study)
    assert (status, "the recorded results changed" in err) == (2, True)


def test_a_changed_log_is_a_change_for_a_study_that_this_version_stored(cli, study):
    study.with_suffix(".db").unlink()
    labquota.run_study(study)
    shutil.rmtree(study.parent / "harbor-late-pass" / "assay__latewin")
    assert "the recorded results changed" in cli("run", study)[2]


def test_it_goes_on_even_if_no_trial_of_a_source_counts_any_more(cli, study):
    for path in (study.parent / "harbor-late-pass").rglob("result.json"):
        shutil.copy(study.parent / "harbor-crash" / "assay__unpaid1" / "result.json", path)
    status, _, err = cli("run", study)
    assert (status, "Resuming" in err, "none of its trials counts" in err) == (0, True, True)
    assert cli("priors", study.parent / "harbor-late-pass")[0] == 2

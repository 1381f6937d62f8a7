"""Whatever a release has stored, this version opens, resumes, reports and audits."""

import json
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from alembic import command

import labquota
from priors.outcome.model import read_outcome_model
from scheduler.state import events as ev
from scheduler.store.copying import copy_database
from scheduler.store.database import Database
from scheduler.store.schema import alembic_config, known_revisions
from tests.compatibility import make_fixtures
from tests.compatibility.stored import (
    EVERY_RELEASE,
    RELEASES,
    clients,
    contents,
    json_of,
    model_answers,
    moved,
)
from tests.postgres import postgres_server
from tests.scheduler.service import rig
from tests.scheduler.service.console.people import Person
from tests.scheduler.service.player import play
from tests.technician import Technician

WORDING = {"sentence", "reasons", "notes", "warnings"}


def assert_holds(now, then, place=""):
    """Everything that a release gave is still given. Keys may be added, and words improved."""
    if isinstance(then, dict):
        for key in then.keys() - WORDING:
            assert_holds(now[key], then[key], f"{place}.{key}")
    elif isinstance(then, list):
        assert len(now) == len(then), place
        for number, pair in enumerate(zip(now, then, strict=True)):
            assert_holds(*pair, f"{place}[{number}]")
    else:
        assert now == (pytest.approx(then, abs=1e-6) if isinstance(then, float) else then), place


def finish(live, db, expected, first=lambda remote: None):
    """Serve the stored study, and play it to its end through the links that it gave out then."""
    stored = json.loads((live.parent / "live" / "links.json").read_bytes())
    before = rig.stored(db)
    with labquota.serve(live / "study.toml", db) as service:
        links = moved(stored, service.keyring.url)
        remote, trials = rig.Remote(links), clients(links)
        first(remote)
        revoked = expected["revoked"].replace(stored["url"], links["url"])
        assert rig.Caller(remote.http, revoked).get("/v1/status")["code"] == 401
        assert trials["ada", "south", 1].results() == expected["results"]
        assert trials["ada", "west", 1].submit(expected["placed"])["stage"] == 1
        assert trials["bob", "west", 1].status()["quota"] == 3
        with Technician(live) as technician, ThreadPoolExecutor(len(trials)) as pool:
            players = [pool.submit(play, trial, 1) for trial in trials.values()]
            result = remote.result()
            assert [player.exception() for player in players] == [None] * len(trials)

    after = rig.stored(db)
    assert after[: len(before)] == before
    assert result["ending"] in ("waves", "nothing_to_gain")
    assert not [event for event in after if isinstance(event, ev.AgentForfeited)]
    (ended,) = [e for e in after if isinstance(e, ev.JobEnded) and e.key == expected["at_lab"]]
    assert ended.readings and all(reading.values for reading in ended.readings)
    sent = [e for e in after if isinstance(e, ev.JobSent) and e.campaign == "north"]
    assert len(technician.batches) == len(sent) + 1  # And the one of `prepare`.
    found = labquota.audit(db)
    assert (found.ok, found.study) == (True, "study")
    assert found.allocations > expected["audit"]["allocations"]
    page = labquota.write_report(labquota.read_result(db), live / "report.html")
    assert result["recommended"] in page.read_text("utf-8")


def test_this_release_has_its_files():
    this = re.match(r"\d+\.\d+", labquota.__version__)[0]
    assert this in EVERY_RELEASE, "Store this release's files with `make fixtures`."


def test_a_releases_files_are_not_overwritten_by_a_slip(tmp_path):
    copy = shutil.copytree(RELEASES, tmp_path / "releases")
    before = contents(copy)
    with pytest.raises(SystemExit, match="--overwrite"):
        make_fixtures.main([], copy)
    assert contents(copy) == before


def test_a_live_study_is_read_whole_and_left_unchanged(release, expected, tmp_path):
    db, before = release / "live" / "study.db", contents(release)
    found = json_of("audit", "--db", db, "--regrade", db.with_suffix(".toml"))
    assert found["regraded"] > 0
    assert_holds(found | {"regraded": None}, expected["live"]["audit"])
    result = json.loads(json.dumps(labquota.read_result(db).to_json()))
    assert_holds(result, expected["live"]["result"])
    json_of("report", "--db", db, "--out", tmp_path / "report.html")
    json_of("export", "--db", db, "--out", tmp_path / "export")
    assert "a test" in (tmp_path / "export" / "actions.csv").read_text("utf-8")
    assert contents(release) == before


def test_a_live_study_resumes_to_its_end_on_its_old_links(release, expected):
    finish(release / "live", release / "live" / "study.db", expected["live"])


def test_a_backup_is_restored_and_resumes_to_its_end(release, expected):
    restored = labquota.restore(release / "backup.zip", release / "restored")
    assert restored.studies == {"study": expected["live"]["audit"]["head"]}

    def reconcile(remote):
        assert remote.act("reconcile", received=[expected["live"]["at_lab"]])["ok"]

    finish(restored.study.parent, restored.database, expected["live"], reconcile)


@pytest.mark.extras
def test_a_live_study_resumes_on_postgresql(release, expected):
    with postgres_server() as server:
        db = server.new_database("stored")
        with Database(release / "live" / "study.db") as old, Database(db, writable=True) as new:
            copy_database(old, new)
        assert_holds(json_of("audit", "--db", db), expected["live"]["audit"])
        finish(release / "live", db, expected["live"])


def test_the_console_shows_a_stored_study(release):
    with labquota.serve(release / "live" / "study.toml") as service:
        service.forecast, remote = None, rig.Remote(service.keyring.links())
        with remote.http, closing((operator := Person(remote, "operator")).http):
            operator.browse()
            assert "to 12.5" in operator.get("log", text="reading corrected").text


def test_an_interrupted_run_ends_as_it_would_have(release, expected):
    study, db = release / "offline" / "study.toml", release / "offline" / "study.db"
    assert labquota.read_result(db).ending is None
    assert_holds(json_of("run", study), expected["offline"]["whole"])
    assert labquota.audit(db).ok


@pytest.mark.parametrize("release", EVERY_RELEASE[1:], indirect=True)
def test_a_study_with_spaces_rehearsals_and_a_robot_resumes(release, expected):
    study, db = release / "robot" / "study.toml", release / "robot" / "study.db"
    before = labquota.read_result(db)
    assert_holds(json.loads(json.dumps(before.to_json())), expected["robot"]["result"])
    assert_holds(json_of("audit", "--db", db), expected["robot"]["audit"])
    after = labquota.run_study(study)
    assert after.ending and not before.ending
    assert after.events[: len(before.events)] == before.events
    assert labquota.audit(db).ok
    json_of("report", "--db", db, "--out", release / "report.html")


def test_a_finished_study_is_shown_and_not_run_again(release, expected):
    study, before = release / "offline" / "study.toml", contents(release)
    shown = json_of("run", study, "--policy", "paper", "--study", "paper")
    assert_holds(shown, expected["offline"]["paper"])
    assert labquota.audit(study.with_suffix(".db"), "paper").ok
    assert contents(release) == before


def test_a_fitted_model_gives_the_same_chances(release, expected):
    model = read_outcome_model(release / "live" / "outcome-model.json")
    assert_holds(model_answers(model), expected["live"]["model"])


def test_a_prepared_campaign_is_not_measured_again(release):
    before = contents(release)
    north = labquota.prepare_study(release / "live" / "study.toml").campaigns[0]
    assert (len(north.unprepared), north.preparation.wells) == (0, 28)
    assert contents(release) == before


def test_an_export_is_a_record(release, expected):
    assert_holds(json_of("priors", release / "offline" / "export"), expected["offline"]["priors"])


def test_a_history_is_read_to_its_last_round(release, expected):
    study, history = release / "offline" / "study.toml", release / "offline" / "history.csv"
    advice = json_of("allocate", study, "--history", history, "--policy", "paper")
    # `allocate` stores nothing, so it decides under the latest policy and defaults.
    assert_holds(advice["campaigns"], expected["offline"]["allocate"])


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.extras)])
def empty_database(request, tmp_path):
    if request.param == "sqlite":
        yield tmp_path / "old.db"
    else:
        with postgres_server() as server:
            yield server.new_database("old")


def test_older_tables_are_read_as_they_are_and_upgraded_by_a_run(release, expected, empty_database):
    db, first = empty_database, known_revisions()[-1]
    with Database(release / "offline" / "study.db") as stored, Database(db, writable=True) as old:
        copy_database(stored, old)
        with old.transaction() as connection:
            command.downgrade(alembic_config(connection), first)

        def revision():
            with old.transaction(reading=True) as connection:
                return connection.exec_driver_sql("SELECT * FROM labquota_version").scalar()

        assert labquota.audit(db, "paper").ok
        assert labquota.read_result(db, "paper").ordered == expected["offline"]["paper"]["ordered"]
        assert revision() == first
        ran = json_of("run", release / "offline" / "study.toml", "--db", db)
        assert_holds(ran, expected["offline"]["whole"])
        assert revision() == known_revisions()[0]

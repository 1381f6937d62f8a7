"""A study keeps the rules that it started under, and a new one gets the latest rules and limits."""

import json

import pytest

import labquota
from labquota.cli.main import main
from labquota_base.errors import InputError
from scheduler.campaigns.prepared import PreparedJobs
from scheduler.state import identity
from scheduler.studyfile import limits
from tests.small_study import CAMPAIGN, study_text, write_study

NO_IDS = CAMPAIGN.replace('id = "id"\n', "")
TEXT = study_text('policy = "uniform"\nwaves = 1', campaigns=NO_IDS)


class KilledError(Exception):
    pass


def kill_at_an_order(event):
    if type(event).__name__ == "OrderPlaced":
        raise KilledError


def ordered(result):
    return [e.designs for e in result.events if type(e).__name__ == "OrderPlaced"]


@pytest.mark.parametrize("text", [TEXT, TEXT.replace("need = 4", 'need = "auto"')])
def test_a_study_resumes_under_its_rules_and_the_next_one_gets_the_latest(tmp_path, text):
    path = write_study(tmp_path, "rules = 1\n" + text)
    whole = labquota.run_study(path, tmp_path / "whole.db")
    with pytest.raises(KilledError):
        labquota.run_study(path, on_event=kill_at_an_order)

    path.write_text("rules = 2\n" + text)
    with pytest.raises(InputError, match="rules was 1 and is now 2"):
        labquota.run_study(path)

    path.write_text(text)
    resumed = labquota.run_study(labquota.load_study(path))
    assert ordered(resumed) == ordered(whole)
    assert ordered(resumed)[0][0].isdigit()
    assert main(["audit", "--db", str(tmp_path / "study.db"), "--regrade", str(path)]) == 0

    another = labquota.run_study(path, policy="full")
    assert (another.plan.name, another.source["rules"]) == ("study-2", 2)
    assert not ordered(another)[0][0].isdigit()
    assert labquota.run_study(path).plan.name == "study"


def test_a_study_under_later_rules_is_not_resumed(tmp_path, monkeypatch):
    path = write_study(tmp_path, TEXT)
    with monkeypatch.context() as patch:
        patch.setattr(identity, "choices_of", lambda study: {"rules": 99, "written": None})
        with pytest.raises(InputError):
            labquota.run_study(path)
    with pytest.raises(InputError, match="rules = 99, from a newer labquota"):
        labquota.run_study(path)


def test_a_job_that_was_prepared_without_a_version_keeps_the_first_rules(tmp_path):
    text = TEXT + 'lab = { kind = "inbox" }\n'
    path = write_study(tmp_path, "rules = 1\n" + text)
    (tmp_path / "designs.csv").write_text("x,y\n" + "".join(f"{n},1\n" for n in range(40)))
    (before,) = labquota.load_study(path).campaigns
    PreparedJobs(tmp_path, "north").begin(before, "inbox")
    (file,) = (tmp_path / "prepared").glob("*/entry.json")
    stored = json.loads(file.read_text())
    del stored["entry"]["rules"]
    file.write_text(json.dumps(stored))

    path.write_text(text)
    (after,) = labquota.load_study(path).campaigns
    assert (after.ids, after.holdout.tolist()) == (before.ids, before.holdout.tolist())
    assert after.preparation.wells == len(before.unprepared)

    path.write_text("rules = 2\n" + text)  # The wells still count under new ids.
    assert labquota.load_study(path).campaigns[0].preparation.wells == len(before.unprepared)


def test_allocate_reads_a_table_by_the_first_rules_unless_the_file_names_others(tmp_path):
    text = study_text(campaigns=NO_IDS.replace('["x", "y"]', '["x"]'))
    assert not labquota.allocate(write_study(tmp_path, text)).warnings
    with pytest.raises(InputError, match="cannot be met"):  # As 10 designs, it has too few hits.
        labquota.allocate(write_study(tmp_path, "rules = 2\n" + text))


def test_an_export_gives_each_designs_line_in_the_table(tmp_path):
    path = write_study(tmp_path, TEXT)
    labquota.run_study(path)
    assert main(["export", "--db", str(tmp_path / "study.db"), "--out", str(tmp_path / "out")]) == 0
    table = (tmp_path / "designs.csv").read_text().splitlines()
    rows = (tmp_path / "out" / "designs.csv").read_text("utf-8-sig").splitlines()[1:]
    assert rows
    for _, _, factor, level, line in (row.split(",") for row in rows):
        assert table[int(line) - 1].split(",")[" xy".index(factor)] == level


HUGE = 10**9
AGENTS = "".join(f'[[agents]]\nname = "a{n}"\nbuiltin = "random"\n' for n in range(2001))


@pytest.mark.parametrize(
    ("key", "text"),
    [
        ("waves", study_text(f"waves = {HUGE}")),
        ("retries", study_text(f"retries = {HUGE}")),
        ("rounds", TEXT.replace("rounds = 2", f"rounds = {HUGE}")),
        ("batch", TEXT.replace("batch = 4", f"batch = {HUGE}")),
        ("capacity", TEXT.replace("capacity = 9", f"capacity = {HUGE}")),
        ("k", TEXT.replace("k = 5", f"k = {HUGE}")),
        ("replicates", TEXT + f'lab = {{ kind = "inbox", replicates = {HUGE} }}\n'),
        ("max_jobs", TEXT + f'lab = "a"\n[labs.a]\nmax_jobs = {HUGE}\n'),
        ("agents", study_text(agents=AGENTS)),
    ],
    ids=lambda value: value[:10],
)
@pytest.mark.parametrize("command", ["check", "run"])
def test_an_absurd_size_is_refused_with_its_key_and_limit(tmp_path, capsys, command, key, text):
    assert main([command, str(write_study(tmp_path, text))]) == 2
    message = capsys.readouterr().err
    assert key in message
    assert f"the limit is {limits.MOST[key]:,}" in message
    assert not (tmp_path / "study.db").exists()


def test_a_stored_study_above_a_limit_resumes_but_starts_no_other(tmp_path, monkeypatch):
    path = write_study(tmp_path, TEXT)
    with pytest.raises(KilledError):
        labquota.run_study(path, on_event=kill_at_an_order)
    monkeypatch.setitem(limits.MOST, "batch", 3)
    assert main(["run", str(path)]) == 0
    assert main(["audit", "--db", str(tmp_path / "study.db"), "--regrade", str(path)]) == 0
    with pytest.raises(InputError, match="batch is 4, and the limit is 3"):
        labquota.run_study(path, name="another")

"""The technician's work, by its requests. Nothing here touches the inbox's folder."""

import base64
import io
from concurrent.futures import ThreadPoolExecutor

import openpyxl
import pytest

import labquota
from lab_adapters.lab import JobState
from lab_adapters.remote.link import Sighting
from scheduler.state import events as ev
from tests.scheduler.service import bench_lab, rig
from tests.scheduler.service.console.jobs.plates import (
    FIRST,
    PLATE,
    SECOND,
    Technician,
    at_bench,
    campaign,
    export,
    grid,
    numbered,
    reach,
    recorded,
    said,
    worklist,
)
from tests.scheduler.service.console.people import SCRIPT


@pytest.fixture
def kim(serve, person):
    """Signs a technician in to a study whose first job is at the bench."""

    def start(*arguments, **parts):
        remote = at_bench(serve, *arguments, **parts)
        return remote, Technician(person, remote)

    return start


def test_jobs_are_listed_oldest_first_with_worklists_and_no_agent(kim):
    south = campaign().replace("north", "south")
    remote, technician = kim(campaign() + south)
    reach(remote, "c2-w1-r1-j1")
    rows = worklist(remote)
    assert list(rows[0]) == ["id", "plate", "well", "x", "y", "gain"]
    assert all(row["id"] == f"d{row['x']}{row['y']}" and not row["gain"] for row in rows)
    assert sorted(row["id"] for row in rows) == sorted(reach(remote, FIRST)["designs"])
    book = technician.person.http.get(f"{technician.person.base}jobs/{FIRST}/worklist?format=xlsx")
    sheet = openpyxl.load_workbook(io.BytesIO(book.content)).active
    assert [row[0] for row in sheet.values] == ["id", *(row["id"] for row in rows)]
    sheet["F2"] = 12.5
    sheet.parent.save(filled := io.BytesIO())
    preview = technician.upload(filled.getvalue(), name="worklist.xlsx")
    assert f"{len(rows) - 1} wells missing" in said(preview)
    technician.record(preview, why="out of plates")
    assert recorded(remote)[rows[0]["id"]] == 12.5

    reach(remote, "c1-w1-r1-j2")
    listing = technician.get("jobs")
    opened = [label for label, _ in listing.links if label.startswith("Open")]
    assert opened == ["Open c2-w1-r1-j1", "Open c1-w1-r1-j2"]
    for page in (listing, preview, technician.get(f"jobs/{FIRST}")):
        assert not {"ada", "bob"} & set(said(page).split())
    viewer = remote.bearer(remote.links["viewer_token"])
    assert viewer.get(f"/api/jobs/{FIRST}/worklist")["code"] == 403
    assert remote.technician.get("/api/jobs/c9/worklist")["code"] == 404


def test_a_job_that_waits_for_approval_has_no_worklist(serve, person):
    remote = serve(campaigns=campaign(), service="approve_rounds = true")
    remote.play(1)
    reach(remote, FIRST, "waiting")
    assert remote.operator.get(f"/api/jobs/{FIRST}/worklist")["code"] == 409
    technician = person(remote, "technician")
    assert "nothing to run" in said(technician.get("jobs"))
    assert "Do not run this job" in said(technician.get(f"jobs/{FIRST}"))


def test_a_block_is_picked_once_and_remembered_through_a_restart(kim, serve, person):
    remote, technician = kim()
    rows = worklist(remote)
    data = export(values := numbered(rows))
    asked = technician.upload(data)
    assert "Which block is gain" in said(asked) and "Record" not in said(asked)
    technician.record(asked)
    preview = technician.again(asked, **{"block-0": "2"})
    assert not rig.stored(remote.db, ev.JobEnded | ev.ResultsUploaded)
    assert "other values" in said(technician.record(preview, **{"block-0": "1"}))
    assert "is recorded" in said(technician.record(preview))
    assert recorded(remote) == {row["id"]: values[row["well"]] for row in rows}
    assert [path.read_bytes() for path in remote.path.parent.rglob("upload-plate.txt")] == [data]

    remote = serve(remote.path)
    reach(remote, SECOND)
    technician, rows = Technician(person, remote), worklist(remote, SECOND)
    assert f"This very file was recorded for {FIRST}" in said(technician.upload(data, SECOND))
    values = numbered(rows)
    assert "Which block" in said(technician.upload(export(values, second="Other"), SECOND))
    moved = (grid("Signal", values) + grid("OD600", dict.fromkeys(values, 0.4))).encode()
    preview = technician.upload(moved, SECOND)
    assert "as was chosen last time" in said(preview)
    technician.record(preview)
    assert recorded(remote, SECOND) == {row["id"]: values[row["well"]] for row in rows}
    remote.result()
    assert labquota.audit(remote.db).ok


def test_one_failed_replicate_leaves_the_other_even_in_a_sorted_list(kim):
    remote, technician = kim(campaign(f"{PLATE}, replicates = 2"), scheduler="retries = 0")
    rows = worklist(remote)
    values, expected = numbered(rows), {}
    lines = [f"{row['id']}\t{row['well']}\t{values[row['well']]}" for row in reversed(rows)]
    cells = "\r\n".join(["id\twell\tgain", *lines])
    preview = technician.send("results", source="pasted", pasted=cells)
    assert "reason for failing 1 well" in said(technician.record(preview, pasted=cells, fail="0"))
    technician.record(preview, pasted=cells, fail="0", why="a bubble")
    for row in rows[1:]:
        expected.setdefault(row["id"], []).append(values[row["well"]])
    assert recorded(remote) == {design: sum(own) / len(own) for design, own in expected.items()}
    (ended,) = rig.stored(remote.db, ev.JobEnded)
    assert sum("A1 failed: a bubble" in reading.note for reading in ended.readings) == 1


@pytest.mark.parametrize("lab", [PLATE, "ranges = { gain = [0, 50] }"])
def test_typed_values_are_checked_like_a_file(kim, lab):
    remote, technician = kim(campaign(f'{lab}, blocks = {{ gain = "OD600" }}'))
    rows = worklist(remote)
    typed = {f"v-{well}-0": "1,250" for well in range(len(rows))} | {"source": "typed"}
    doubt = technician.send("results", **typed)
    assert "cannot be read" in said(doubt)
    slip = technician.again(doubt, decimal=",", **{"v-1-0": "1x2"})
    assert f"{'A2' if lab == PLATE else 'No. 2'}, column 'gain': '1x2' is not" in said(slip)
    texts = ["", "failed", "99", "<0,5"]
    changes = {f"v-{well}-0": text for well, text in enumerate(texts)} | {"decimal": ","}
    preview = technician.again(doubt, **changes)
    for flagged in ("1 well missing", "1 well failed", "2 wells out of range"):
        assert flagged in said(preview)
    assert technician.record(preview, decimal=",").code == 400
    technician.record(preview, decimal=",", why="spilt")
    gains = [recorded(remote)[row["id"]] for row in rows]
    assert gains == [None, None, 50, 0.5] + [1.25] * (len(rows) - 4)


def test_the_plates_of_a_job_may_come_in_files_of_their_own(kim):
    remote, technician = kim(campaign(f"{PLATE}, replicates = 20"))
    rows, files = worklist(remote), []
    for plate in "21":
        own = {row["well"]: int(row["id"][1:]) / 4 for row in rows if row["plate"] == plate}
        files.append(("file", (f"plate {plate}.txt", export(own))))
    asked = technician.send("results", files=files)
    held = {
        "name": [name for _, (name, _) in files],
        "content": [base64.b64encode(data).decode() for _, (_, data) in files],
    }
    preview = technician.again(asked, **held, **{"block-0": "4"})
    assert f"{len(rows)} of {len(rows)} wells measured" in said(preview)
    technician.record(preview, **held)
    assert recorded(remote) == {row["id"]: int(row["id"][1:]) / 4 for row in rows}


def test_many_clicks_and_a_second_upload_record_once(kim):
    remote, technician = kim()
    with ThreadPoolExecutor(4) as pool:
        starts = list(pool.map(lambda _: technician.send("start").code, range(4)))
        assert sorted(starts) == [200, 409, 409, 409]
        assert reach(remote, FIRST, "running")["message"] == "begun by Kim"
        values = numbered(worklist(remote))
        preview = technician.upload(grid("gain", values).encode())
        late = technician.upload(grid("gain", dict.fromkeys(values, 3)).encode())
        clicks = list(pool.map(lambda _: technician.record(preview).code, range(4)))
    assert sorted(clicks) == [200, 409, 409, 409]
    assert "already ended with results from Kim" in said(technician.record(late))
    assert technician.send("fail", why="dropped").code == 409
    kinds = [type(event) for event in rig.stored(remote.db, ev.JobEnded | ev.ResultsUploaded)]
    assert kinds.count(ev.JobEnded) == kinds.count(ev.ResultsUploaded) == 1
    assert sorted(recorded(remote).values()) == sorted(values.values())


def test_a_failed_plate_is_charged_and_one_that_was_never_begun_is_not(kim):
    remote, technician = kim()
    wells = len(worklist(remote))
    technician.send("start")
    assert technician.send("fail", outcome="not-run", why="no stock").code == 409
    assert "Give a reason" in said(technician.send("fail"))
    technician.send("fail", why="dropped it")
    assert reach(remote, FIRST, "ended")["message"] == "dropped it (Kim)"
    reach(remote, retry := "c1-w1-r1-j2")
    remote.act("stop")
    reach(remote, retry, "cancelling")
    assert "Do not begin" in said(technician.get("jobs"))
    assert technician.send("start", retry).code == 409
    technician.send("fail", retry, outcome="not-run", why="cancelled")
    assert remote.result()["measured"] == wells


def test_results_are_taken_when_the_jobs_folder_is_gone(kim):
    remote, technician = kim()
    rows = worklist(remote)
    next(remote.path.parent.glob(f"inbox/*{FIRST}")).rename(remote.path.parent / "elsewhere")
    reach(remote, FIRST, "unknown")
    assert worklist(remote) == rows and "ask the operator" in said(technician.get("jobs"))
    technician.record(technician.upload(grid("gain", numbered(rows)).encode()))
    assert recorded(remote)[rows[0]["id"]] == 10.5


def test_bad_files_are_explained_and_text_stays_text(kim):
    remote, technician = kim(campaign().replace('"north"', f"'{SCRIPT}'"))
    values = numbered(worklist(remote))
    for data in (b"", b"\x89PNG\r\n\x1a\n\0\0", b"PK\x03\x04junk", b"id,gain\nother,1\n"):
        assert "cannot be read" in said(technician.upload(data))
    assert "The limit is 8 MB" in said(technician.upload(b"1" * (2**23 + 1)))
    assert technician.send("results").code == technician.send("results", source="typed").code == 400
    pages = [technician.upload(export(values, SCRIPT, f"{SCRIPT}2"), name="<img src=x>.txt")]
    assert technician.again(pages[0], encoding="nonsense", reduce="nonsense").code < 500
    pages.append(technician.again(pages[0], **{"block-0": "2"}))
    pages.append(technician.record(pages[1], who=SCRIPT, fail="1", why=SCRIPT))
    pages.append(technician.get(f"jobs/{FIRST}"))
    for page in pages:
        assert SCRIPT in said(page) and "<script>alert" not in page.html and "<img" not in page.html


def test_a_robots_job_is_not_failed_while_the_robot_may_run_it(serve, person, bench):
    (bench / "hold").touch()
    remote = serve()
    remote.play(1)
    reach(remote, FIRST, "running")
    technician = Technician(person, remote)
    assert technician.send("start").code == 409
    assert "could run it twice" in said(technician.send("fail", why="it looks stuck"))
    (bench / "forget").touch()
    reach(remote, FIRST, "unknown")
    technician.send("fail", why="the arm dropped it")
    assert reach(remote, FIRST, "ended")["outcome"] == "failed"
    assert sum(key.endswith(FIRST) for key in bench_lab.executions(bench)) == 1


def test_a_robot_is_told_to_drop_a_queued_job_whose_results_came_by_hand(
    serve, person, bench, monkeypatch
):
    monkeypatch.setattr(bench_lab.BenchLink, "look", lambda *_: Sighting(JobState.QUEUED))
    remote = serve()
    remote.play(1)
    designs, technician = reach(remote, FIRST)["designs"], Technician(person, remote)
    table = "id,gain\n" + "".join(f"{design},1250\n" for design in designs)
    preview = technician.upload(table.encode())
    assert "1,250" not in said(preview)  # It could be taken for a decimal comma.
    technician.record(preview)
    assert set(recorded(remote).values()) == {1250}
    rig.until(lambda: list(bench.glob(f"stopped-*{FIRST}.*")))


def test_a_control_is_shown_beside_its_earlier_readings(kim):
    remote, technician = kim(campaign(keys='controls = ["d55"]'), scheduler="waves = 2")
    for key, value in ((FIRST, 20), (SECOND, 30), ("c1-w2-r1-j1", 45)):
        reach(remote, key)
        rows = worklist(remote, key)
        preview = technician.upload(grid("gain", {r["well"]: value for r in rows}).encode(), key)
        technician.record(preview)
    assert " d55 45 20 " in said(preview)

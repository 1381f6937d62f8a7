import base64
import re
import threading

import pytest

from scheduler.service.http.console.operator import recent
from scheduler.state import events as ev
from tests.scheduler.reports.pages import Page
from tests.scheduler.service.rig import NO_LEARNING, ON_BENCH, PATIENCE, stored, until

DATA = [f"/api/dashboard/{name}" for name in ("now", "figures", "report")]


def upload(job, table):
    return {
        "job": job,
        "filename": r"C:\lab\plate.csv",
        "content": base64.b64encode(table).decode(),
    }


def test_open_pages_hold_no_data_and_name_no_other_host(serve):
    remote = serve()
    for path in ("/dashboard", "/dashboard.js", "/docs"):
        response = remote.http.get(remote.links["url"] + path)
        assert response.status_code == 200
        assert not re.search(r"https?://|\bada\b|north", response.text)
        assert "frame-ancestors 'none'" in response.headers["content-security-policy"]
        assert "set-cookie" not in response.headers
    routes = remote.operator.get("/openapi.json")["paths"]
    assert set(routes) <= set(Page(response.text).texts)


def test_only_staff_see_the_data_and_only_the_operator_uploads(serve):
    remote = serve()
    viewer = remote.bearer(remote.links["viewer_token"])
    for caller, code in [(remote.bearer(None), 401), (remote.trial("ada"), 403), (viewer, 200)]:
        assert [caller.get(path)["code"] for path in DATA] == [code] * 3
    assert "actions/" not in viewer.get(DATA[0])["html"]
    assert "actions/" in remote.operator.get(DATA[0])["html"]
    body = {"who": "kim", "why": "a test", **upload("c1-w1-r1-j1", b"")}
    assert viewer.post("/api/actions/upload-results", body)["code"] == 403


def test_agents_and_the_operator_go_on_while_figures_are_drawn(serve, monkeypatch):
    remote, drawing, go_on, drawings = serve(), threading.Event(), threading.Event(), []
    draw = recent.study_facts

    def slowly(result, **options):
        drawings.append(len(result.events))
        drawing.set()
        assert go_on.wait(PATIENCE)
        return draw(result, **options)

    monkeypatch.setattr(recent, "study_facts", slowly)
    viewer = threading.Thread(target=remote.operator.get, args=[DATA[1]])
    viewer.start()
    assert drawing.wait(PATIENCE)
    remote.play(1)
    remote.reach("ordering", round=2)
    assert remote.act("pause")["ok"]
    assert "The study is paused." in remote.operator.get(DATA[0])["html"]
    go_on.set()
    viewer.join()
    latest = remote.operator.get(DATA[1])
    assert latest["events"] == remote.status()["events"]
    assert remote.operator.get(f"{DATA[1]}?shown={latest['events']}")["html"] is None
    assert len(drawings) == 2


@pytest.mark.parametrize("lab", [ON_BENCH, 'lab = { kind = "inbox" }\n'], ids=["bench", "inbox"])
def test_an_upload_completes_a_job_once_and_a_bad_one_changes_nothing(serve, bench, lab, cli):
    remote = serve(campaigns=NO_LEARNING + lab)
    (bench / "forget").touch()
    remote.play(1)
    key = remote.reach("measuring")["job"]["key"]
    until(lambda: remote.campaign()["job"]["state"] in ("queued", "unknown"))
    designs = remote.operator.get(f"/api/jobs/{key}")["job"]["designs"]
    lines = [b"id,gain\n", *(f"{design},{n}.5\n".encode() for n, design in enumerate(designs))]
    good = upload(key, b"".join(lines))
    for body, code, words in [
        (upload(key, b"".join(lines[:-1])), 400, "plate.csv"),
        (upload(key, b""), 400, "plate.csv"),
        (upload(key, b"PK\x03\x04 damaged"), 400, "plate.csv"),
        (good | {"content": "not base64"}, 400, "base64"),
        (good | {"job": "c9"}, 404, "no job"),
    ]:
        reply = remote.act("upload-results", **body)
        assert (reply["code"], words in reply["error"]) == (code, True), reply
    assert not stored(remote.db, ev.ResultsUploaded | ev.JobEnded | ev.JobSettled)

    assert remote.act("upload-results", **good)["ok"]
    remote.reach("ordering", round=2)
    (ended,) = stored(remote.db, ev.JobEnded | ev.JobSettled)
    assert [each.values["gain"] for each in ended.readings] == [
        n + 0.5 for n in range(len(designs))
    ]
    assert remote.act("upload-results", **good)["code"] == 409
    assert [(e.who, e.filename) for e in stored(remote.db, ev.ResultsUploaded)] == [
        ("kim", "plate.csv")
    ]
    assert cli("audit", "--db", remote.db)[0] == 0
    assert cli("export", "--db", remote.db, "--out", bench / "export")[0] == 0
    assert "ResultsUploaded,kim,a test" in (bench / "export" / "actions.csv").read_text("utf-8")


def test_an_upload_is_bounded_by_its_labs_ranges(serve, bench):
    lab = 'lab = { kind = "bench", ranges = { gain = [0, 20] } }\n'
    remote = serve(campaigns=NO_LEARNING + lab)
    (bench / "forget").touch()
    remote.play(1)
    key = remote.alert("unknown")["subject"]
    designs = remote.operator.get(f"/api/jobs/{key}")["job"]["designs"]
    table = "id,gain\n" + "".join(f"{design},OVRFLW\n" for design in designs)
    assert remote.act("upload-results", **upload(key, table.encode()))["ok"]
    (settled,) = stored(remote.db, ev.JobSettled)
    assert {(r.status, r.values.get("gain")) for r in settled.readings} == {("above_range", 20)}


@pytest.mark.parametrize(("replicates", "rows", "extra"), [(1, 2, 1), (2, 2, 0), (2, 1, 0)])
def test_an_uploads_further_replicates_are_charged(serve, bench, replicates, rows, extra):
    lab = f'lab = {{ kind = "bench", replicates = {replicates} }}\n'
    remote = serve(campaigns=NO_LEARNING + lab)
    (bench / "forget").touch()
    remote.play(1)
    key = remote.alert("unknown")["subject"]
    designs = remote.operator.get(f"/api/jobs/{key}")["job"]["designs"]
    table = "id,gain\n" + "".join(f"{design},1\n" for design in designs) * rows
    stated = {"reduce": "replicates"} if extra else {}  # Nobody asked for the further rows.
    assert remote.act("upload-results", **upload(key, table.encode()), **stated)["ok"]
    assert remote.status()["measured"] == len(designs) * (replicates + extra)

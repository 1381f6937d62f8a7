import json
import signal
from contextlib import closing
from pathlib import Path

from labquota.cli.running import live_demo
from tests.scheduler.service.console.jobs.plates import FIRST, Technician, reach, said
from tests.scheduler.service.console.people import Person
from tests.scheduler.service.rig import Remote


def test_a_newcomer_plays_the_technician_while_the_robot_works(cli, tmp_path, monkeypatch):
    read_plates, pages = live_demo.read_plates, []

    def visit(service):
        remote = Remote(json.loads(next(tmp_path.glob("*/links.json")).read_text()))
        remote.service = service
        reach(remote, FIRST)
        reach(remote, "c2-w1-r1-j1", "running")
        monkeypatch.setattr(live_demo, "ROBOT_SECONDS", 0)
        assert reach(remote, "c2-w1-r1-j1", "ended")["outcome"] == "completed"
        read_plates(service)
        technician = Technician(Person, remote)
        with closing(remote.http), closing(technician.person.http):
            asked = technician.upload(next(tmp_path.glob(f"*/reader/{FIRST}.txt")).read_bytes())
            pages.append(technician.record(technician.again(asked, **{"block-0": "2"})))
        signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(live_demo, "ROBOT_SECONDS", float("inf"))
    monkeypatch.setattr(live_demo, "read_plates", visit)
    status, out, _ = cli("demo", "--live", "--out", tmp_path, "--json")
    printed = json.loads(out)
    links = json.loads(Path(printed["links"]).read_text())
    assert status == 0 and f"{FIRST} is recorded" in said(pages[0])
    assert printed["technician"] == f"{links['url']}/dashboard#token={links['technician_token']}"

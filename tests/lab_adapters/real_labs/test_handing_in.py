"""A technician hands in results at the console for a job that a real server holds."""

import json
from contextlib import closing

import pytest

import labquota
from tests.lab_adapters.real_labs.rigs import on
from tests.lab_adapters.real_labs.test_same_study import write_study
from tests.scheduler.service.console.jobs.plates import FIRST, Technician, reach, said, worklist
from tests.scheduler.service.console.people import Person
from tests.scheduler.service.rig import Remote, until

pytestmark = pytest.mark.real_labs


@on("node", "workcell", "sila2-keyed", "unitelabs-command")
def test_handed_in_results_stand_and_the_robot_runs_the_job_once(rig, tmp_path):
    study = write_study(tmp_path, {"kind": rig.kind, **rig.settings})
    text = study.read_text().replace("waves = 2", "waves = 1")
    study.write_text(f'{text}\n[service]\npoll_every = "0.1s"\n')
    rig.hold()
    with labquota.serve(study, links=tmp_path / "links.json") as service:
        remote = Remote(json.loads((tmp_path / "links.json").read_text()))
        remote.service = service
        technician = Technician(Person, remote)
        with closing(remote.http), closing(technician.person.http):
            name = reach(remote, FIRST, "running")["lab_key"]
            until(lambda: rig.executions(name))
            assert "At a robot" in said(technician.get("jobs"))
            assert "could run it twice" in said(technician.send("fail", why="it is slow"))

            given = {row["id"]: 7.5 + number for number, row in enumerate(worklist(remote))}
            rows = [f"{design};{value}\n".replace(".", ",") for design, value in given.items()]
            preview = technician.upload("".join(["id;absorbance\n", *rows]).encode())
            assert technician.record(preview).code == 200
            assert technician.record(preview).code == 409
            rig.finish(name)
            remote.result()
            results = reach(remote, FIRST, "ended")["results"]
            later = reach(remote, "c1-w1-r2-j1", "ended")
    assert {row["id"]: row["absorbance"] for row in results} == given
    assert rig.executions(name) == rig.executions(later["lab_key"]) == 1
    assert later["outcome"] == "completed" and labquota.audit(study.with_suffix(".db")).ok

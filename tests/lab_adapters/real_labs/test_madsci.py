"""What is particular to MADSci."""

import json
from dataclasses import replace

import numpy as np
import pytest

from lab_adapters.conformance import check_completed_once, new_job, settle, wait_for
from lab_adapters.lab import Job, JobState, LabUnreachableError, WellStatus
from lab_adapters.registry import LabContext, make_lab
from scheduler.state.events import JobEnded, OrderPlaced
from tests.lab_adapters.real_labs.rigs import on
from tests.lab_adapters.real_labs.servers import EXAMPLES, ExampleServer
from tests.lab_adapters.real_labs.test_faults import check_unknown_for_good
from tests.scheduler.service.rig import stored

pytestmark = pytest.mark.real_labs


@on("node")
@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"action": "mesure"}, "no action 'mesure'. Did you mean 'measure'?"),
        ({"parameters": {"orders": "order"}}, "no argument 'orders'. Did you mean 'order'?"),
        ({"parameters": {}}, "needs the argument 'order'"),
    ],
)
def test_settings_that_do_not_fit_the_node_start_nothing(rig, changes, message):
    lab, job = rig.open(**changes), new_job(rig)
    assert not lab.health().ready
    assert message in lab.health().message
    with pytest.raises(LabUnreachableError):
        lab.submit(job)
    assert rig.executions(job.key) == 0
    check_completed_once(rig, rig.open(), job)


@on("node")
def test_arguments_that_the_node_refuses_are_refunded(rig):
    lab, job = rig.open(parameters={"order": "designs"}), new_job(rig)
    lab.submit(job)
    report = settle(rig, lab, job.key)
    assert report.state is JobState.NOT_RUN
    assert "order" in report.message
    assert rig.executions(job.key) == 0


@on("node")
def test_a_node_that_turns_busy_at_the_last_moment_gets_a_new_action(rig, monkeypatch):
    lab, job = rig.open(), new_job(rig)
    prepare = lab._link.prepare

    def prepare_and_lose_the_race(order):
        ticket = prepare(order)
        rig.http("POST", "/admin/lock")
        return ticket

    monkeypatch.setattr(lab._link, "prepare", prepare_and_lose_the_race)
    try:
        report = lab.submit(job)
    finally:
        rig.http("POST", "/admin/unlock")
    assert (report.state, rig.executions(job.key)) == (JobState.QUEUED, 0)
    assert "not ready" in report.message
    check_completed_once(rig, rig.open(), job)


@on("node")
def test_an_action_that_raises_fails_and_the_node_asks_for_a_reset(rig):
    lab, job = rig.open(), replace(new_job(rig), readouts=("id",))  # An id is not a number.
    lab.submit(job)
    try:
        assert settle(rig, lab, job.key).state is JobState.FAILED
        assert "needs a reset" in lab.health().message
        assert lab.submit(new_job(rig)).held
        assert rig.executions(job.key) == 1
    finally:
        rig.http("POST", "/admin/reset")


@on("node")
def test_a_token_is_sent_and_never_stored(rig, monkeypatch):
    lab, job = rig.open(token_env="ROBOT_TOKEN"), new_job(rig)
    monkeypatch.delenv("ROBOT_TOKEN", raising=False)
    assert "ROBOT_TOKEN is not set" in lab.health().message
    monkeypatch.setenv("ROBOT_TOKEN", "made-up-token")
    lab.submit(job)
    check_completed_once(rig, lab, job)
    assert b"Bearer made-up-token" in rig.relay.heard
    assert not any("made-up" in file.read_text() for file in rig.folder.rglob("entry.json"))


@on("node")
def test_a_silent_node_meets_the_deadline(rig):
    rig.relay.withhold_reply(b"GET /info")
    assert "did not answer within 0.5 s" in rig.open(timeout=0.5).health().message


@on("workcell")
def test_a_workflow_cancelled_in_the_queue_is_refunded(rig):
    lab, job = rig.open(), new_job(rig)
    rig.http("POST", "/admin/lock", server=1)
    try:
        wait_for(lambda: rig.node_as_the_workcell_sees_it()["locked"], "the workcell to notice")
        assert lab.submit(job).state is JobState.QUEUED
        lab.cancel(job.key)
        assert settle(rig, lab, job.key).state is JobState.NOT_RUN
    finally:
        rig.http("POST", "/admin/unlock", server=1)
    later = new_job(rig)
    lab.submit(later)
    check_completed_once(rig, lab, later)
    assert rig.executions(job.key) == 0


@on("node", "workcell")
def test_a_well_out_of_range_keeps_its_side(rig):
    lab = rig.open(ranges={"absorbance": [0, 4]})
    job = replace(new_job(rig), designs=("dark", "clear"))
    lab.submit(job)
    assert [(each.status, each.values) for each in settle(rig, lab, job.key).readings] == [
        (WellStatus.ABOVE_RANGE, {"absorbance": 4}),
        (WellStatus.BELOW_RANGE, {"absorbance": 0}),
    ]


@on("workcell")
def test_an_errored_node_holds_a_workcells_jobs_until_it_is_reset(rig):
    lab, queued, later = rig.open(), new_job(rig), new_job(rig)
    broken = replace(new_job(rig), readouts=("id",))  # An id is not a number.
    rig.hold(broken.key)
    lab.submit(broken)
    wait_for(lambda: rig.executions(broken.key), "the job to begin")
    wait_for(lambda: rig.node_as_the_workcell_sees_it()["busy"], "the workcell to notice")
    assert not lab.submit(queued).held
    rig.finish(broken.key)
    try:
        wait_for(lambda: rig.node_as_the_workcell_sees_it()["errored"], "the workcell to notice")
        assert "the node 'bench' needs a reset" in lab.health().message
        for report in (lab.poll(queued.key), lab.submit(later)):
            assert (report.state, report.held) == (JobState.QUEUED, True)
    finally:
        rig.http("POST", "/admin/reset", server=1)
    check_completed_once(rig, lab, queued)
    check_completed_once(rig, lab, later)


@on("workcell")
def test_a_workcell_that_is_not_ok_holds_its_jobs_and_names_the_flag(rig):
    lab, job = rig.open(), new_job(rig)
    try:
        for flag in ("paused", "errored", "initializing", "locked"):
            rig.http("POST", "/set-status", json={flag: True})
            health, report = lab.health(), lab.submit(job)
            assert (health.ready, report.held) == (False, True)
            assert flag in health.message and flag in report.message
    finally:
        rig.http("POST", "/set-status", json={})
    check_completed_once(rig, lab, job)


@on("workcell")
def test_a_restart_of_the_node_under_a_workcell(rig):
    job = rig.begin(rig.open())
    rig.servers[1].kill()
    rig.servers[1].start()
    check_unknown_for_good(rig, job, executions=1)


@on("workcell")
def test_a_workflow_that_does_not_fit_the_workcell_starts_nothing(rig):
    text = (EXAMPLES / "measure.workflow.yaml").read_text()
    (rig.folder / "other.yaml").write_text(text.replace("node: bench", "node: bnech"))
    assert "Did you mean 'bench'?" in rig.open(workflow="other.yaml").health().message
    lab, job = rig.open(parameters={"batch": "order"}), new_job(rig)
    report = lab.submit(job)
    assert (report.state, rig.executions(job.key)) == (JobState.NOT_RUN, 0)
    assert "order not provided" in report.message


DYE_SPACE = """
scheduler = { waves = 1 }
agents = [{ name = "random", builtin = "random" }]

[[campaigns]]
name = "dyes"
space = { red = { low = 10, high = 190, step = 0.5 }, blue = { low = 10, high = 190, step = 0.5 } }
constraints = [{ sum = ["red", "blue"], equals = 200 }]
objective = "absorbance"
score = { rule = "best", range = [0, 2] }
rounds = 1
batch = 4
"""


@pytest.mark.xdist_group("node")
def test_pylabrobot_pipettes_what_the_factors_say(tmp_path, cli):
    factors = {
        "mixed": {"red": "50", "yellow": "0", "blue": "150"},
        "overfull": {"red": "200", "yellow": "200", "blue": "0"},
    }
    job = Job("plate", "dyes", tuple(factors), factors, ("absorbance",))
    with ExampleServer("madsci", "madsci_pylabrobot_node.py", tmp_path) as node:
        settings = {"url": f"http://127.0.0.1:{node.port}", "timeout": 120}
        lab = make_lab("madsci", settings, LabContext(tmp_path, {}, job.readouts, np.empty((0, 1))))
        wait_for(lambda: lab.submit(job).state not in ("queued", "running"), "the plate")
        mixed, overfull = lab.poll(job.key).readings
        study = (EXAMPLES / "dyes.toml").read_text().replace(":2000", f":{node.port}")
        (tmp_path / "dyes.toml").write_text(study)
        (tmp_path / "dyes.csv").write_bytes((EXAMPLES / "dyes.csv").read_bytes())
        status, output, _ = cli("run", tmp_path / "dyes.toml", "--json")
        (tmp_path / "space.toml").write_text(DYE_SPACE + study.splitlines()[-1])
        assert cli("run", tmp_path / "space.toml")[0] == 0
    orders, jobs = (stored(tmp_path / "space.db", kind) for kind in (OrderPlaced, JobEnded))
    read = [reading.values["absorbance"] for job in jobs for reading in job.readings]
    mixes = [mix for order in orders for mix in order.values.values()]
    assert len(read) == 4
    assert read == pytest.approx([(0.4 * mix["red"] + 2.0 * mix["blue"]) / 200 for mix in mixes])
    assert mixed.values == {"absorbance": pytest.approx((0.4 * 50 + 2.0 * 150) / 200)}
    assert overfull.status is WellStatus.FAILED
    assert status == 0
    assert json.loads(output)["measured"] > 0

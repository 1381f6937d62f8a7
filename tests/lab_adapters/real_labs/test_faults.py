"""Lost messages, kills, restarts, queues and cancels. The bench counts: never two executions."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict

import pytest

from lab_adapters.conformance import check_completed_once, new_job, settle, wait_for
from lab_adapters.lab import JobState, LabUnreachableError
from tests.lab_adapters.real_labs.rigs import COMMANDS, EVERY, KEYED, on

pytestmark = pytest.mark.real_labs

SUBMIT = """
import json, pathlib, sys, time
from lab_adapters.lab import Job
from lab_adapters.registry import LabContext, make_lab
kind, settings, folder, job = json.loads(sys.argv[1])
lab = make_lab(kind, settings, LabContext(pathlib.Path(folder), {}, (), None))
while True:
    lab.submit(Job(**job))
    time.sleep(0.2)
"""


def check_unknown_for_good(rig, job, executions):
    """A new adapter does not send the job again, and the lab still takes other jobs."""
    lab = rig.open(patience=0.0)
    assert settle(rig, lab, job.key).state is JobState.UNKNOWN
    assert lab.submit(job).state is JobState.UNKNOWN
    assert lab.cancel(job.key).state is JobState.UNKNOWN
    rig.wait_until_ready()
    lab, later = rig.open(), new_job(rig)
    lab.submit(later)
    check_completed_once(rig, lab, later)
    assert rig.executions(job.key) == executions


def check_found_if_the_lab_allows(rig, job):
    if rig.name in COMMANDS:
        check_unknown_for_good(rig, job, executions=1)
    else:
        lab = rig.open()
        lab.submit(job)
        check_completed_once(rig, lab, job)


@on(*EVERY)
def test_a_lost_reply(rig):
    job = new_job(rig)
    rig.relay.withhold_reply(rig.start_marker(job))
    with ThreadPoolExecutor(1) as pool:
        submitted = pool.submit(rig.open().submit, job)
        wait_for(lambda: rig.executions(job.key), "the job to begin")
        rig.relay.cut()
        assert submitted.result().state not in (JobState.NOT_RUN, JobState.FAILED)
    assert rig.relay.struck.is_set()
    check_found_if_the_lab_allows(rig, job)


@on(*EVERY)
def test_a_kill_between_the_start_and_its_reply(rig):
    job = new_job(rig)
    rig.hold(job.key)
    rig.relay.withhold_reply(rig.start_marker(job))
    plan = json.dumps([rig.kind, rig.settings, str(rig.folder), asdict(job)])
    with subprocess.Popen([sys.executable, "-c", SUBMIT, plan]) as submitter:
        try:
            wait_for(lambda: rig.executions(job.key), "the job to begin")
        finally:
            submitter.kill()
    assert rig.relay.struck.is_set()
    check_found_if_the_lab_allows(rig, job)


@on(*EVERY)
def test_a_lost_request(rig):
    lab, job = rig.open(), new_job(rig)
    rig.relay.lose_request(rig.start_marker(job))
    lab.submit(job)
    wait_for(lambda: lab.poll(job.key) and rig.relay.struck.is_set(), "the start to be lost")
    if rig.name in ("node", *KEYED):
        check_completed_once(rig, lab, job)
    else:
        check_unknown_for_good(rig, job, executions=0)  # Nothing ran, but nobody can know it.


@on(*EVERY)
def test_a_restart_of_the_server(rig):
    lab, done, waiting = rig.open(), new_job(rig), new_job(rig)
    lab.submit(done)
    report = check_completed_once(rig, lab, done)
    job = rig.begin(lab)
    rig.servers[0].kill()
    try:
        assert not lab.health().ready
        with pytest.raises(LabUnreachableError):
            lab.poll(job.key)
        with pytest.raises(LabUnreachableError):
            lab.submit(waiting)
        assert rig.open().poll(done.key) == report
    finally:
        rig.servers[0].start()
    check_unknown_for_good(rig, job, executions=1)
    check_completed_once(rig, lab, waiting)


@on(*EVERY)
def test_a_busy_lab(rig):
    lab, second = rig.open(), new_job(rig)
    first = rig.begin(lab)
    assert lab.health().ready  # Or a study could not resume while its own job is running.
    lab.submit(second)
    wait_for(lambda: lab.poll(second.key).state is JobState.QUEUED, "the job to wait")
    assert rig.executions(second.key) == 0
    check_completed_once(rig, lab, first)
    check_completed_once(rig, rig.open(), second)


@on(*EVERY)
def test_a_cancel_of_a_running_job_is_not_refunded(rig):
    lab = rig.open()
    job = rig.begin(lab)
    assert lab.cancel(job.key).state in (JobState.CANCELLING, JobState.FAILED)
    wait_for(lambda: lab.poll(job.key).state is not JobState.CANCELLING, "the job to stop")
    assert lab.submit(job).state is JobState.FAILED
    assert rig.executions(job.key) == 1


@on(*EVERY)
def test_a_cancel_of_a_waiting_job_spares_the_running_one(rig):
    lab, second = rig.open(), new_job(rig)
    first = rig.begin(lab)
    lab.submit(second)
    lab.cancel(second.key)
    if rig.name != "workcell":  # There, the cancel has to wait until the node is free.
        assert settle(rig, lab, second.key).state is JobState.NOT_RUN
    check_completed_once(rig, lab, first)
    state = settle(rig, lab, second.key).state
    assert rig.executions(second.key) <= (state is not JobState.NOT_RUN)

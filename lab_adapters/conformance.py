"""The tests that every lab adapter must pass. It counts executions on the lab's side.

Subclass a suite in a pytest file, and give it a fixture named `harness`:

    class TestMyLab(PhysicalLabConformance):
        @pytest.fixture
        def harness(self, tmp_path):
            return MyHarness(tmp_path)
"""

import math
import time
import uuid
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from threading import Barrier
from typing import Protocol

from lab_adapters.lab import Job, JobReport, JobState, Lab, LabUnreachableError, Reading
from labquota_base.errors import LabquotaError

PATIENCE_SECONDS = 180.0
_UNDER_WAY = (JobState.QUEUED, JobState.RUNNING, JobState.CANCELLING)


class Harness(Protocol):
    """An adapter under test, and a view of its lab from the inside."""

    @property
    def job(self) -> Job:
        """A job of two or more different designs. The suite replaces its key."""

    @property
    def expected(self) -> Mapping[str, Reading]:
        """The right reading for each of those designs. Include a failed well if you can."""

    def open(self) -> Lab:
        """A new adapter with the same settings and journal, as after a restart of labquota."""

    def finish(self, key: str) -> None:
        """Let a job end, as a technician or a robot would. It is called before every poll."""

    def executions(self, key: str) -> int:
        """How often the lab has begun a job, by its own count and not the adapter's.

        The empty key stands for all jobs together.
        """


class LabConformance:
    """What is asked of every lab, including one where a measurement costs nothing."""

    def test_health_starts_nothing(self, harness: Harness) -> None:
        before, lab = harness.executions(""), harness.open()
        wait_for(lambda: lab.health().ready, "the lab to be ready")
        assert harness.executions("") == before, "asking for the lab's health began a job"

    def test_each_well_gets_its_reading(self, harness: Harness) -> None:
        lab, job = harness.open(), new_job(harness)
        lab.submit(job)
        check_completed_once(harness, lab, job)

    def test_readings_follow_the_order_of_the_wells(self, harness: Harness) -> None:
        lab, job = harness.open(), new_job(harness)
        job = replace(job, designs=(*reversed(job.designs), job.designs[-1]))
        lab.submit(job)
        check_completed_once(harness, lab, job)

    def test_a_repeated_submission_runs_once(self, harness: Harness) -> None:
        lab, job = harness.open(), new_job(harness)
        lab.submit(job)
        lab.submit(job)
        report = check_completed_once(harness, lab, job)
        _check_same(lab.submit(job), report)
        _check_runs(harness, job, 1)

    def test_the_same_designs_run_again_under_a_new_key(self, harness: Harness) -> None:
        lab = harness.open()
        for job in (new_job(harness), new_job(harness)):
            lab.submit(job)
            check_completed_once(harness, lab, job)

    def test_a_key_cannot_be_given_to_other_designs(self, harness: Harness) -> None:
        lab, job = harness.open(), new_job(harness)
        lab.submit(job)
        check_completed_once(harness, lab, job)
        try:
            report = lab.submit(replace(job, designs=job.designs[1:]))
        except LabquotaError as error:
            assert not isinstance(error, LabUnreachableError), "asking again cannot mend this"
        else:
            raise AssertionError(f"other designs were accepted under a used key: {report}")
        check_completed_once(harness, lab, job)

    def test_a_key_never_submitted_is_unknown(self, harness: Harness) -> None:
        lab, job = harness.open(), new_job(harness)
        for report in (lab.poll(job.key), lab.cancel(job.key)):
            assert report.state is JobState.UNKNOWN, f"a lab cannot vouch for it, but said {report}"
        _check_runs(harness, job, 0)

    def test_a_late_cancel_keeps_the_readings(self, harness: Harness) -> None:
        lab, job = harness.open(), new_job(harness)
        lab.submit(job)
        report = check_completed_once(harness, lab, job)
        _check_same(lab.cancel(job.key), report)
        _check_same(lab.poll(job.key), report)

    def test_a_cancelled_job_is_refunded_only_if_nothing_ran(self, harness: Harness) -> None:
        lab, job = harness.open(), new_job(harness)
        lab.submit(job)
        first = lab.cancel(job.key)
        report = settle(harness, lab, job.key)
        if first.state is JobState.NOT_RUN:
            _check_same(report, first)
        if report.state is not JobState.UNKNOWN:
            _check_same(lab.submit(job), report)
        if report.state is JobState.COMPLETED:
            check_completed_once(harness, lab, job)
        runs, most = harness.executions(job.key), int(report.state is not JobState.NOT_RUN)
        assert runs <= most, f"the lab began the job {runs} times, and the report is {report}"


class PhysicalLabConformance(LabConformance):
    """Also what is asked of a lab that uses something up: at most once, through any restart."""

    def test_a_job_under_way_is_found_after_a_restart(self, harness: Harness) -> None:
        job = new_job(harness)
        harness.open().submit(job)
        check_completed_once(harness, harness.open(), job)

    def test_a_submission_repeated_after_a_restart_runs_once(self, harness: Harness) -> None:
        job = new_job(harness)
        harness.open().submit(job)
        lab = harness.open()
        lab.submit(job)
        report = check_completed_once(harness, lab, job)
        _check_same(harness.open().submit(job), report)
        _check_runs(harness, job, 1)

    def test_adapters_that_submit_together_run_it_once(self, harness: Harness) -> None:
        job, labs = new_job(harness), [harness.open() for _ in range(3)]
        start = Barrier(len(labs))

        def submit(lab: Lab) -> None:
            start.wait()
            with suppress(LabUnreachableError):
                lab.submit(job)

        with ThreadPoolExecutor(len(labs)) as pool:
            list(pool.map(submit, labs))
        for lab in labs:
            check_completed_once(harness, lab, job)


def new_job(harness: Harness) -> Job:
    """The harness's job, under a key that no lab has seen."""
    return replace(harness.job, key=f"conformance-{uuid.uuid4().hex}")


def wait_for(condition: Callable[[], object], what: str) -> None:
    """Wait until something is true. A lab that does not answer is asked again."""
    deadline, pause, trouble = time.monotonic() + PATIENCE_SECONDS, 0.02, ""
    while time.monotonic() < deadline:
        try:
            if condition():
                return
        except LabUnreachableError as error:
            trouble = f": {error}"
        time.sleep(pause)
        pause = min(1.3 * pause, 1.0)
    raise AssertionError(f"gave up waiting for {what}{trouble}")


def settle(harness: Harness, lab: Lab, key: str) -> JobReport:
    """Let a job end, and return the first report that is no longer under way."""
    reports: list[JobReport] = []

    def has_ended() -> bool:
        harness.finish(key)
        reports.append(lab.poll(key))
        return reports[-1].state not in _UNDER_WAY

    try:
        wait_for(has_ended, f"job {key} to end")
    except AssertionError as error:
        error.add_note(f"The last report: {reports[-1:]}")
        raise
    return reports[-1]


def check_completed_once(harness: Harness, lab: Lab, job: Job) -> JobReport:
    """Let a job end, and check that it gave the expected readings from one execution."""
    report = settle(harness, lab, job.key)
    assert report.state is JobState.COMPLETED, f"the job did not complete: {report}"
    assert len(report.readings) == len(job.designs), f"not a reading for each well: {report}"
    for design, reading in zip(job.designs, report.readings, strict=True):
        expected = harness.expected[design]
        assert _agree(reading, expected), f"{design} gave {reading}, not {expected}"
    _check_runs(harness, job, 1)
    return report


def _agree(reading: Reading, expected: Reading) -> bool:
    return (
        reading.status is expected.status
        and reading.values.keys() == expected.values.keys()
        and all(math.isclose(reading.values[name], v) for name, v in expected.values.items())
    )


def _check_same(later: JobReport, first: JobReport) -> None:
    same = (later.state, later.readings) == (first.state, first.readings)
    assert same, f"an ended job's report changed from {first} to {later}"


def _check_runs(harness: Harness, job: Job, expected: int) -> None:
    runs = harness.executions(job.key)
    assert runs == expected, f"the lab began the job {runs} times, not {expected}"

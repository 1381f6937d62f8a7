"""Replay passes the conformance suite, and the suite catches the faults that it is there for."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from lab_adapters.lab import Job, JobReport, JobState, Reading, WellStatus
from lab_adapters.replay import ReplayLab
from labquota.labs import LabConformance, PhysicalLabConformance

ROWS = {"a": 0, "007": 1, "empty": 2}
VALUES = np.array([[1.5], [-2.0], [np.nan]])


class CountedReplay(ReplayLab):
    """Counts a job whenever it reads the table."""

    def __init__(self, runs):
        super().__init__(ROWS, ("yield",), VALUES)
        self.runs, self.wells_read = runs, 0

    def _read(self, design, wanted):
        self.wells_read += 1
        return super()._read(design, wanted)

    def submit(self, job):
        before = self.wells_read
        report = super().submit(job)
        self.runs[job.key] += self.wells_read > before
        return report


class ReplayHarness:
    def __init__(self, adapter=CountedReplay):
        self.job = Job("", "screen", tuple(ROWS), {design: {} for design in ROWS}, ("yield",))
        self.expected = {
            "a": Reading(WellStatus.MEASURED, {"yield": 1.5}),
            "007": Reading(WellStatus.MEASURED, {"yield": -2.0}),
            "empty": Reading(WellStatus.FAILED),
        }
        self.adapter, self.runs = adapter, Counter()

    def open(self):
        return self.adapter(self.runs)

    def finish(self, key):
        """A replayed job ends by itself."""

    def executions(self, key):
        return self.runs[key] if key else self.runs.total()


class TestReplay(LabConformance):
    @pytest.fixture
    def harness(self):
        return ReplayHarness()


class RunsEverySubmission(CountedReplay):
    def submit(self, job):
        self._jobs.clear()
        return super().submit(job)


class SortsItsWells(CountedReplay):
    def submit(self, job):
        return super().submit(replace(job, designs=tuple(sorted(job.designs))))


class RefundsEveryCancel(CountedReplay):
    def cancel(self, key):
        return JobReport(JobState.NOT_RUN)


class ProbesWithAJob(CountedReplay):
    def health(self):
        self.submit(Job("probe", "screen", ("a",), {}, ("yield",)))
        return super().health()


@pytest.mark.parametrize(
    ("adapter", "check"),
    [
        (RunsEverySubmission, "a_repeated_submission_runs_once"),
        (RunsEverySubmission, "a_key_cannot_be_given_to_other_designs"),
        (SortsItsWells, "readings_follow_the_order_of_the_wells"),
        (RefundsEveryCancel, "a_cancelled_job_is_refunded_only_if_nothing_ran"),
        (RefundsEveryCancel, "a_key_never_submitted_is_unknown"),
        (RefundsEveryCancel, "a_late_cancel_keeps_the_readings"),
        (ProbesWithAJob, "health_starts_nothing"),
        (CountedReplay, "a_job_under_way_is_found_after_a_restart"),
        (CountedReplay, "a_submission_repeated_after_a_restart_runs_once"),
        (CountedReplay, "adapters_that_submit_together_run_it_once"),
    ],
)
def test_the_suite_catches_a_faulty_adapter(adapter, check):
    with pytest.raises(AssertionError):
        getattr(PhysicalLabConformance(), f"test_{check}")(ReplayHarness(adapter))

"""Takes jobs to their labs, and brings back what the labs say."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from lab_adapters.inbox import InboxLab
from lab_adapters.lab import JobReport, JobState
from labquota_base.errors import InputError
from scheduler.runner.lab_jobs import ending_of_job, job_of
from scheduler.runner.live import LiveStudy, Writer
from scheduler.runner.restoration import Restoration
from scheduler.service.background import describe
from scheduler.state import events as ev
from scheduler.state.study_state import Casebook, LabJob
from scheduler.store.database import StoreError
from scheduler.store.journal import DatabaseJournal
from scheduler.studyfile.durations import seconds_of

UNREACHABLE = "unreachable"
HELD = "held"
_ENDED = (JobState.COMPLETED, JobState.FAILED, JobState.NOT_RUN)
_NEWS_EVERY = timedelta(seconds=30)  # A lab that reports its progress must not flood the ledger.
_LONGEST_MESSAGE = 1000


class LabRunner:
    """Hands over only jobs whose intent is in the ledger. A lab starts each key at most once."""

    def __init__(self, live: LiveStudy) -> None:
        self._live = live
        labs = live.study.labs(DatabaseJournal(live.ledger))
        self._labs = dict(zip(live.campaigns, labs, strict=True))
        self._submitted: set[str] = set()
        self.restoration = Restoration(live, self._labs)

    def lab_key(self, key: str) -> str:
        """The name under which a lab knows a job."""
        return self.restoration.names.of(key)

    def awaits_approval(self, book: Casebook, job: LabJob) -> bool:
        open_round = book.open_round(job.campaign)
        needed = self._live.study.service.approve_rounds and job.sent_at is None
        return needed and open_round is not None and not open_round.approved

    def is_stalled(self, job: LabJob) -> bool:
        patience = timedelta(seconds=seconds_of(self._live.study.service.stalled_after))
        return job.sent_at is not None and datetime.now(UTC) - job.sent_at > patience

    def sendable(self, book: Casebook) -> Iterator[LabJob]:
        """The jobs that may go to their labs now, the longest waiting first."""
        study, jobs = self._live.study, [job for name in self._labs if (job := book.job(name))]
        busy = Counter(study.robot(job.campaign) for job in jobs if job.sent_at)
        for job in sorted(jobs, key=lambda job: job.since):
            robot, spec = study.robot(job.campaign), study.lab_specs[job.campaign]
            if not (job.sent_at or self.awaits_approval(book, job) or busy[robot] >= spec.max_jobs):
                busy[robot] += 1
                yield job

    def visit(self, job: LabJob) -> None:
        """Ask a lab about a job that has been recorded as sent, and record any news."""
        with self._live.reading() as book:
            stopping = book.machine.stopping
        try:
            report = self._ask(job, stopping)
        except StoreError:
            raise
        except Exception as error:
            report = JobReport(JobState.UNKNOWN, message=describe(error))
            state = UNREACHABLE
        else:
            if report.state is JobState.COMPLETED and len(report.readings) != len(job.designs):
                message = (
                    f"the lab gave {len(report.readings)} readings for {len(job.designs)} wells"
                )
                report = JobReport(JobState.UNKNOWN, message=message)
            state = HELD if report.held else report.state.value
        with self._live.writing() as writer:
            current = writer.book.job(job.campaign)
            if current and current.key == job.key:  # The operator may have settled it meanwhile.
                self._record(writer, current, state, report)

    def hand_in(self, job: LabJob, filename: str, data: bytes, **settings: str) -> None:
        """Complete a job at an inbox from an uploaded file. See `InboxLab.hand_in`."""
        if not isinstance(lab := self._labs[job.campaign], InboxLab):
            raise InputError(f"the lab of {job.campaign} is not an inbox", "Settle the job.")
        lab.hand_in(self.lab_key(job.key), filename, data, **settings)
        self.visit(job)

    def withdraw(self, job: LabJob) -> None:
        """Tell a lab that a job that the operator has settled is no longer wanted."""
        with suppress(Exception):  # It is settled whatever the lab says, and the lab may be gone.
            self._labs[job.campaign].cancel(self.lab_key(job.key))

    def _ask(self, job: LabJob, stopping: bool) -> JobReport:
        if doubt := self.restoration.withhold(job):
            return doubt
        lab, key = self._labs[job.campaign], self.lab_key(job.key)
        if stopping:
            return lab.cancel(key)
        if key in self._submitted:
            return lab.poll(key)
        # After a restart nobody knows whether the lab heard, and `submit` is safe to repeat.
        campaign = self._live.campaigns[job.campaign]
        report = lab.submit(job_of(campaign, key, job.designs, job.wave, job.key))
        self._submitted.add(key)
        return report

    def _record(self, writer: Writer, job: LabJob, state: str, report: JobReport) -> None:
        message = report.message[:_LONGEST_MESSAGE]
        if report.state in _ENDED:
            # A correction finds a well by its reading, so no two wells may share the object.
            readings = tuple(replace(reading) for reading in report.readings)
            report = replace(report, readings=readings, message=message)
            writer.record(ending_of_job(job.campaign, job.key, self.lab_key(job.key), report))
        elif state != job.state or (
            message != job.message and writer.now > job.since + _NEWS_EVERY
        ):
            writer.record(ev.JobSeen(job.campaign, job.key, state, message))

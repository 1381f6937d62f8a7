"""Follows a study's jobs at their labs, and records what the labs say."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import timedelta
from typing import Self

from lab_adapters.lab import Job, JobState, Lab
from scheduler.runner.jobs import JobFollower, JobNews, job_of
from scheduler.runner.live import LiveStudy, Store, Writer
from scheduler.runner.restoration import Restoration
from scheduler.state import events as ev
from scheduler.state.trials import LabJob
from scheduler.store.journal import DatabaseJournal

_NEWS_EVERY = timedelta(seconds=30)  # A lab that reports its progress must not flood the ledger.


class Labs:
    """Hands over only jobs whose intent is in the ledger. A lab starts each key at most once.

    Attributes:
        adapters: By campaign.
        restoration: Names the jobs of a stored study, and guards them after a restore.
    """

    def __init__(
        self, store: Store, adapters: Mapping[str, Lab], restoration: Restoration | None = None
    ) -> None:
        self.adapters, self.restoration = adapters, restoration
        self._store, self._follower = store, JobFollower()

    @classmethod
    def of(cls, live: LiveStudy) -> Self:
        """The labs that a stored study's file names."""
        labs = live.study.labs(DatabaseJournal(live.ledger))
        adapters = dict(zip(live.campaigns, labs, strict=True))
        return cls(live, adapters, Restoration(live, adapters))

    def lab_key(self, key: str) -> str:
        """The name under which a lab knows a job."""
        return self.restoration.names.of(key) if self.restoration else key

    def order_of(self, job: LabJob) -> Job:
        """What a job's lab is told of it."""
        with self._store.reading() as state:
            values = state.campaign(job.campaign).values  # It only ever grows.
        return job_of(self._store.setup.campaigns[job.campaign], job, self.lab_key(job.key), values)

    def follow(self, key: str) -> JobNews:
        """Ask a lab about a job that has been recorded as sent, and record any news."""
        with self._store.reading() as state:
            job, stopping = state.jobs[key], state.stopping
        doubt = self.restoration.withhold(job) if self.restoration else None
        # Only now, since `withhold` may have given the job the name that its lab already has.
        campaign, order = self._store.setup.campaigns[job.campaign], self.order_of(job)
        if doubt:
            news = JobNews(order, 0, doubt)
        else:
            lab = self.adapters[job.campaign]
            news = self._follower.ask(lab, order, campaign.replicates, cancel=stopping)
        with self._store.writing() as writer:
            current = writer.state.job(job.campaign)
            if current and current.key == key:  # The operator may have settled it meanwhile.
                _record(writer, current, news)
        return news

    def withdraw(self, job: LabJob) -> None:
        """Tell a lab that a job that the operator has settled is no longer wanted."""
        with suppress(Exception):  # It is settled whatever the lab says, and the lab may be gone.
            self.adapters[job.campaign].cancel(self.lab_key(job.key))


def _record(writer: Writer, job: LabJob, news: JobNews) -> None:
    report = news.report
    if news.ended:
        charged = report.state is not JobState.NOT_RUN
        end = report.readings, charged, report.message, report.extra_wells
        writer.record(ev.JobEnded(job.campaign, job.key, *end))
    elif news.state != job.state or (
        report.message != job.message and writer.now > job.since + _NEWS_EVERY
    ):
        writer.record(ev.JobSeen(job.campaign, job.key, news.state, report.message))

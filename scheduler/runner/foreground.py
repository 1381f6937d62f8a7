"""Sends jobs to labs and waits for them, for the commands that have no service behind them."""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from lab_adapters.lab import Job, JobReport, JobState, Lab, LabUnreachableError
from labquota_base.errors import LabquotaError
from scheduler.campaigns.campaign import Campaign
from scheduler.state import events as ev
from scheduler.studyfile.durations import seconds_of
from scheduler.studyfile.schema import ServiceSettings

logger = logging.getLogger(__name__)

POLL_SECONDS = 1.0
PATIENCE_SECONDS = 900.0
UNDER_WAY = (JobState.QUEUED, JobState.RUNNING, JobState.CANCELLING)


class UnknownJobError(LabquotaError):
    """Nobody can tell whether a job ran, so it is not sent again."""


class Alert(NamedTuple):
    """One thing that is wrong or waiting. `docs/reference/service.md` lists the kinds.

    Attributes:
        subject: The job's key, the campaign, the file or the work that failed.
    """

    kind: str
    subject: str
    message: str
    campaign: str | None = None


@dataclass(frozen=True)
class Listeners:
    """Who hears of a job that is waited for, and when it counts as stalled."""

    on_notice: Callable[[str], object] = logger.info
    on_alert: Callable[[Alert], object] = lambda _: None
    stalled_after: str = ServiceSettings().stalled_after


class JobWatch:
    """Asks about one job, and tells the listeners what is new. Each alert is raised once."""

    def __init__(self, campaign: str, key: str, wells: int, listeners: Listeners) -> None:
        self._campaign, self._key, self._wells, self._listeners = campaign, key, wells, listeners
        self._since = time.monotonic()
        self._said: set[object] = set()

    def ask(self, question: Callable[[], JobReport]) -> JobReport:
        """The lab's report. A repeat under one key never starts a job twice."""
        report = patiently(question, self._campaign)
        self.hear(report)
        return report

    def hear(self, report: JobReport) -> None:
        """Pass on what a report has that is new. A job that ends at once is no news."""
        what, listeners = f"Job {self._key} of {self._campaign}", self._listeners
        said = f" ({report.message})" if report.message else ""
        if report.state is JobState.UNKNOWN:
            self._alert("unknown", f"{what} is unknown{said}.")
        elif report.held:
            self._alert("held", f"{what} is {report.message}")
        elif report.state in UNDER_WAY or self._said:
            if self._is_new(report.state):
                job = f"{self._campaign}: job {self._key} of {self._wells:,} wells"
                listeners.on_notice(f"{job} is {report.state.value}{said}.")
            late = time.monotonic() - self._since > seconds_of(listeners.stalled_after)
            if late and report.state in UNDER_WAY and self._is_new("stalled"):
                waited = f"has been at the lab for more than {listeners.stalled_after}"
                self._alert("stalled", f"{what} {waited}{said}.")

    def _alert(self, kind: str, message: str) -> None:
        if self._is_new(message):
            logger.warning("%s", message)
            self._listeners.on_alert(Alert(kind, self._key, message, self._campaign))

    def _is_new(self, news: object) -> bool:
        is_new = news not in self._said
        self._said.add(news)
        return is_new


def check_ready(lab: Lab, campaign: str) -> None:
    """Raise a LabUnreachableError unless a lab can take a job."""
    if not (health := lab.health()).ready:
        raise LabUnreachableError(
            f"The lab of {campaign} is not ready: {health.message}. "
            "Give the same command again once it is."
        )


def patiently(ask: Callable[[], JobReport], campaign: str) -> JobReport:
    """Ask about a job until its lab answers. A repeat under one key never starts it twice."""
    give_up_at = None
    while True:
        try:
            return ask()
        except LabUnreachableError as error:
            silence = f"The lab of {campaign} does not answer ({error})."
        if give_up_at is None:
            give_up_at = time.monotonic() + PATIENCE_SECONDS
            logger.warning("%s It is asked again for %g minutes.", silence, PATIENCE_SECONDS / 60)
        if time.monotonic() >= give_up_at:
            raise LabUnreachableError(f"{silence} The same command goes on from here.")
        time.sleep(POLL_SECONDS)


def job_of(campaign: Campaign, key: str, designs: tuple[str, ...], wave: int, step: str) -> Job:
    """What a lab is told of some designs."""
    columns = campaign.brief().factors
    factors = {
        design: {name: levels[campaign.rows[design]] for name, levels in columns.items()}
        for design in designs
    }
    return Job(key, campaign.name, designs, factors, campaign.readouts, wave, step)


def ending_of_job(campaign: str, key: str, lab_key: str, report: JobReport) -> ev.JobEnded:
    """The event for a lab's last report on a job."""
    if report.state is JobState.UNKNOWN:
        raise UnknownJobError(
            f"The lab of {campaign} cannot tell whether job {lab_key} ran ({report.message}). "
            "It has not been sent again. Run the study again once the lab knows."
        )
    readings = report.readings if report.state is JobState.COMPLETED else ()
    charged = report.state is not JobState.NOT_RUN
    return ev.JobEnded(campaign, key, readings, charged, report.message, report.extra_wells)

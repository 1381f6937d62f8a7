"""Does a runner's work in the calling thread, for `run`, `prepare` and the exact simulator.

These have no status page, so they say what their jobs are doing, and stop when one needs a person.
"""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from lab_adapters.lab import JobState, LabUnreachableError
from labquota_base.errors import LabquotaError
from scheduler.runner.jobs import JobNews
from scheduler.runner.work import Work
from scheduler.studyfile.durations import seconds_of
from scheduler.studyfile.schema import ServiceSettings

logger = logging.getLogger(__name__)

POLL_SECONDS = 1.0
PATIENCE_SECONDS = 900.0


class UnknownJobError(LabquotaError):
    """Nobody can tell whether a job ran, so it is not sent again."""


class Alert(NamedTuple):
    """One thing that is wrong or waiting.

    Attributes:
        subject: The job's key, the campaign, the file or the work that failed.
    """

    kind: str
    subject: str
    message: str
    campaign: str | None = None


@dataclass
class JobWatch:
    """Passes on what is new about each job, once.

    Attributes:
        remedy: What to do about an unknown job, whose key stands for `{key}`.
    """

    on_notice: Callable[[str], object] = logger.info
    on_alert: Callable[[Alert], object] = lambda _: None
    stalled_after: str = ServiceSettings().stalled_after
    remedy: str = "Run the study again once the lab knows, or serve it and settle the job."
    _since: dict[str, float] = field(default_factory=dict)
    _silent_since: dict[str, float] = field(default_factory=dict)
    _said: set[tuple[str, str]] = field(default_factory=set)

    def hear(self, news: JobNews) -> None:
        """Take a lab's answer. Raises if the job is unknown, or its lab has long been silent."""
        job, report = news.job, news.report
        if news.error:
            self._wait_for_lab(news, news.error)
            return
        self._silent_since.pop(job.key, None)
        if news.ended and job.key not in self._since:
            return  # A job that ends at once is no news.
        waited = time.monotonic() - self._since.setdefault(job.key, time.monotonic())
        what = f"Job {job.key} of {job.campaign}"
        said = f" ({report.message})" if report.message else ""
        if report.state is JobState.UNKNOWN:
            self._alert(news, "unknown", f"{what} is unknown{said}.")
            raise UnknownJobError(
                f"The lab of {job.campaign} cannot tell whether job {job.key} ran{said}. "
                f"It has not been sent again. {self.remedy.format(key=job.key)}"
            )
        if report.held:
            self._alert(news, "held", f"{what} is {report.message}")
            return
        if self._is_new(news, news.state):
            wells = f"job {job.key} of {news.wells:,} wells"
            self.on_notice(f"{job.campaign}: {wells} is {news.state}{said}.")
        late = not news.ended and waited > seconds_of(self.stalled_after)
        if late and self._is_new(news, "stalled"):
            message = f"{what} has been at the lab for more than {self.stalled_after}{said}."
            self._alert(news, "stalled", message)

    def _wait_for_lab(self, news: JobNews, error: Exception) -> None:
        if not isinstance(error, LabUnreachableError):
            raise error
        key, silence = news.job.key, f"The lab of {news.job.campaign} does not answer ({error})."
        if key not in self._silent_since:
            self._silent_since[key] = time.monotonic()
            logger.warning("%s It is asked again for %g minutes.", silence, PATIENCE_SECONDS / 60)
        if time.monotonic() - self._silent_since[key] >= PATIENCE_SECONDS:
            raise LabUnreachableError(f"{silence} The same command goes on from here.")

    def _alert(self, news: JobNews, kind: str, message: str) -> None:
        if self._is_new(news, message):
            logger.warning("%s", message)
            self.on_alert(Alert(kind, news.job.key, message, news.job.campaign))

    def _is_new(self, news: JobNews, fact: str) -> bool:
        is_new = (news.job.key, fact) not in self._said
        self._said.add((news.job.key, fact))
        return is_new


def work_through(step: Callable[[], list[Work]], watch: JobWatch) -> None:
    """Do one piece of what `step` says is due, again and again, until nothing is."""
    not_before: dict[str, float] = {}
    while due := step():
        work = min(due, key=lambda work: not_before.get(work.name, 0.0))
        if (wait := not_before.get(work.name, 0.0) - time.monotonic()) > 0:
            time.sleep(wait)
        if isinstance(news := work.do(), JobNews):
            watch.hear(news)
            not_before[work.name] = time.monotonic() + POLL_SECONDS

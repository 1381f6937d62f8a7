"""Runs the service's work on APScheduler, so that no lab, agent or predictor holds up another."""

import logging
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any

from apscheduler.events import EVENT_JOB_EXECUTED
from apscheduler.executors.base import BaseExecutor, run_job
from apscheduler.jobstores.base import JobLookupError
from apscheduler.schedulers.background import BackgroundScheduler

from labquota_base.errors import LabquotaError
from scheduler.runner.jobs import describe
from scheduler.runner.work import Work

logger = logging.getLogger(__name__)
# APScheduler logs each run, and warns whenever a job is still busy at its next turn.
_quiet = logging.getLogger(f"{__name__}.apscheduler")
_quiet.setLevel(logging.ERROR)

TICK_SECONDS = 0.25
RETRY_SECONDS = 2.0
_SOON = timedelta(seconds=0.005)  # A burst of orders is then looked at once.
_TICK = "tick"


class _DaemonThreads(BaseExecutor):  # type: ignore[misc]
    """A thread for each run. A pool would let a lab that hangs keep the process from ending."""

    def __init__(self) -> None:
        super().__init__()
        self.threads: list[threading.Thread] = []

    def _do_submit_job(self, job: Any, run_times: list[datetime]) -> None:
        def run() -> None:
            self._run_job_success(job.id, run_job(job, "default", run_times, _quiet.name))

        thread = threading.Thread(target=run, name=job.id, daemon=True)
        thread.start()
        self.threads = [*filter(threading.Thread.is_alive, self.threads), thread]


class _SteadyScheduler(BackgroundScheduler):  # type: ignore[misc]
    """APScheduler follows the wall clock. This one goes on when that clock is set."""

    def _process_jobs(self) -> float:
        now = datetime.now(UTC)
        with self._jobstores_lock:
            for job in self.get_jobs():
                if abs(job.next_run_time - now) > job.trigger.interval + timedelta(seconds=1):
                    job.modify(next_run_time=now)
        wait = super()._process_jobs()
        return TICK_SECONDS if wait is None else min(float(wait), TICK_SECONDS)


class Background:
    """Calls `tick` regularly and whenever it is woken, and keeps the work that is due running.

    Attributes:
        failures: Why each piece of work failed last time, until it succeeds or is no longer due.
    """

    def __init__(self, tick: Callable[[], object]) -> None:
        self.failures: dict[str, str] = {}
        self._tick, self._woken = tick, False
        self._executor = _DaemonThreads()
        self.scheduler = _SteadyScheduler(
            executors={"default": self._executor},
            job_defaults={"misfire_grace_time": None},
            timezone=UTC,
            logger=_quiet,
        )
        self.scheduler.add_listener(self._after_run, EVENT_JOB_EXECUTED)

    def start(self) -> None:
        self._schedule(_TICK, self._run_tick, TICK_SECONDS)
        self.scheduler.start()

    def stop(self, seconds: float) -> None:
        """Start nothing more, and give the work under way some time to end."""
        self.scheduler.shutdown(wait=False)
        deadline = time.monotonic() + seconds
        for thread in self._executor.threads:
            thread.join(None if thread.name == _TICK else max(deadline - time.monotonic(), 0))

    def wake(self) -> None:
        """Tick in a moment, or as soon as the tick that is under way has ended."""
        if not self._woken:
            self._woken = True
            self._tick_soon()

    def keep_running(self, due: Iterable[Work]) -> None:
        """Schedule the work that has become due, and drop what no longer is."""
        wanted = {work.name: work for work in due}
        scheduled = {job.id for job in self.scheduler.get_jobs()} - {_TICK}
        for name in scheduled - wanted.keys():
            self._drop(name)
        for name in wanted.keys() - scheduled:
            self._schedule(name, self._run, wanted[name].every or RETRY_SECONDS, wanted[name])

    def attempt(self, name: str, work: Callable[[], object]) -> bool:
        """Do some work in this thread. Returns whether it succeeded, and notes a failure."""
        try:
            work()
        except Exception as error:
            if name not in self.failures and not isinstance(error, LabquotaError):
                logger.exception("Unexpected failure while %s", name)
            self.failures[name] = describe(error)
            return False
        self.failures.pop(name, None)
        return True

    def _schedule(self, name: str, call: Callable[..., object], every: float, *args: Work) -> None:
        now = datetime.now(UTC)
        self.scheduler.add_job(call, "interval", args, id=name, seconds=every, next_run_time=now)

    def _drop(self, name: str) -> None:
        self.failures.pop(name, None)
        with suppress(JobLookupError):
            self.scheduler.remove_job(name)

    def _run(self, work: Work) -> bool:
        """Returns whether the work is done with. Otherwise its interval brings it round again."""
        return self.attempt(work.name, work.do) and work.every is None

    def _run_tick(self) -> None:
        self._woken = False
        self._tick()

    def _tick_soon(self) -> None:
        with suppress(JobLookupError):  # The scheduler is not running.
            self.scheduler.modify_job(_TICK, next_run_time=datetime.now(UTC) + _SOON)

    def _after_run(self, event: Any) -> None:
        if event.retval:
            self._drop(event.job_id)
            self.wake()
        elif event.job_id == _TICK and self._woken:
            self._tick_soon()

"""Slow work, done on threads so that no lab, agent or predictor holds up another."""

import logging
import threading
import time
from collections.abc import Callable

from labquota_base.errors import LabquotaError

logger = logging.getLogger(__name__)

RETRY_SECONDS = 2.0
_UNWANTED_AFTER_SECONDS = 10.0


def describe(error: Exception) -> str:
    """An error for the status or the ledger. A stranger's message may hold a credential."""
    return str(error) if isinstance(error, LabquotaError) else f"{type(error).__name__} was raised"


class Background:
    """Runs at most one task of each name at a time, and remembers those that failed.

    Attributes:
        failures: Why each task failed last time, until it succeeds.
    """

    def __init__(self, on_done: Callable[[], object]) -> None:
        self.failures: dict[str, str] = {}
        self._on_done = on_done
        self._threads: dict[str, threading.Thread] = {}
        self._not_before: dict[str, float] = {}

    def start(self, name: str, work: Callable[[], object], rest: float = 0.0) -> None:
        """Start a task, unless it is under way or last ended less than `rest` seconds ago."""
        if name in self._threads or time.monotonic() < self._not_before.get(name, 0):
            return
        # A daemon, since a lab that hangs must not keep the process from ending.
        thread = threading.Thread(target=self._run, args=(name, work, rest), daemon=True)
        self._threads[name] = thread
        thread.start()

    def forget(self, name: str) -> None:
        """Drop the failure of a task that is no longer needed."""
        self.failures.pop(name, None)

    def tidy(self) -> None:
        """Forget the tasks that nobody has asked for again, such as that of a settled job."""
        long_ago = time.monotonic() - _UNWANTED_AFTER_SECONDS
        for name, due in list(self._not_before.items()):
            if due < long_ago and name not in self._threads:
                del self._not_before[name]
                self.forget(name)

    def wait(self, seconds: float) -> None:
        """Give the tasks under way some time to end."""
        deadline = time.monotonic() + seconds
        for thread in list(self._threads.values()):
            thread.join(max(deadline - time.monotonic(), 0))

    def _run(self, name: str, work: Callable[[], object], rest: float) -> None:
        try:
            work()
            self.forget(name)
        except Exception as error:
            if name not in self.failures and not isinstance(error, LabquotaError):
                logger.exception("Unexpected failure in %s", name)
            self.failures[name], rest = describe(error), max(rest, RETRY_SECONDS)
        self._not_before[name] = time.monotonic() + rest
        del self._threads[name]
        self._on_done()

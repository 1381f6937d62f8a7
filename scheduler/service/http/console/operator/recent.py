"""What is slow to work out for a page is made once for all readers, away from their requests."""

import logging
import threading
import time
from collections.abc import Callable
from typing import Generic, NamedTuple, TypeVar

from scheduler.reports.facts import study_facts
from scheduler.reports.page import study_context
from scheduler.reports.replay import Chances, Document
from scheduler.service.http.console.pages import render
from scheduler.service.service import Service

logger = logging.getLogger(__name__)

Made = TypeVar("Made")


class Recent(Generic[Made]):
    """A value that is made again when its `version` changes, if anybody asks for it.

    Args:
        rest: It then rests for so many times as long as that took, to leave the study the CPU.
    """

    def __init__(self, make: Callable[[], Made], version: Callable[[], object], rest: int) -> None:
        self._make, self._version, self._rest = make, version, rest
        self._making, self._starting = threading.Lock(), threading.Lock()
        self._thread: threading.Thread | None = None
        self._value: Made | None = None
        self._made_at: object = None
        self._failed_at: object = None
        self._rest_until = 0.0

    @property
    def is_behind(self) -> bool:
        return self._value is None or self._made_at != self._version()

    @property
    def has_failed(self) -> bool:
        return self._failed_at == self._version()

    def current(self) -> Made:
        """The value as it is now, however long that takes."""
        with self._making:
            if self._value is None or self.is_behind:
                began, version = time.monotonic(), self._version()
                try:
                    self._value, self._made_at = self._make(), version
                finally:
                    self._rest_until = (now := time.monotonic()) + self._rest * (now - began)
            return self._value

    def latest(self, patience: float = 0) -> Made | None:
        """The last value, while a newer one is made. It waits only if there is none yet."""
        with self._starting:
            idle = not (self._thread and self._thread.is_alive()) and not self.has_failed
            if idle and self.is_behind and time.monotonic() >= self._rest_until:
                self._thread = threading.Thread(target=self._renew, daemon=True)
                self._thread.start()
        if self._value is None and self._thread:
            self._thread.join(patience)
        return self._value

    def _renew(self) -> None:
        version = self._version()
        try:
            self.current()
        except Exception:
            self._failed_at = version
            logger.exception("Failed to work out a part of the console.")


class Drawn(NamedTuple):
    """The report's sections for the ledger's first `events` events."""

    events: int
    facts: Document
    html: str


class SlowParts:
    """The verdict, the report and the forecast. None holds a lock that a writer needs."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._chances: Chances = {}
        self.verdict = Recent(service.overview.verdict, self._evidence, rest=4)
        self.figures = Recent(self._draw, lambda: len(service.live.ledger.entries), rest=4)
        self.forecast = Recent(self._forecast, self._evidence, rest=20)

    def _evidence(self) -> object:
        with self._service.live.reading() as state:
            evidence = state.scheduler.evidence
            return evidence, evidence.updates, len(evidence.rehearsals)

    def _forecast(self) -> Document | None:
        entries, forecast = self._service.live.entries(), self._service.forecast
        events = tuple(entry.event for entry in entries)
        return forecast and forecast(events) | {"at": entries[-1].at}

    def _draw(self) -> Drawn:
        result = self._service.overview.result()
        facts = study_facts(result, chances=self._chances)
        html = render("operator/results/figures.html", **study_context(facts))
        return Drawn(len(result.events), facts, html)

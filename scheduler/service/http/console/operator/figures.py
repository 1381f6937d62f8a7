"""The report's sections for the dashboard, drawn from a copy of the ledger."""

import threading
import time
from typing import NamedTuple

from scheduler.reports.facts import study_facts
from scheduler.reports.page import environment, study_context
from scheduler.reports.replay import Chances, Document
from scheduler.service.service import Service

REST = 4  # Times as long as a drawing took, so that viewers take a fifth of one core at most.
LONGEST_REST_SECONDS = 60


class Drawn(NamedTuple):
    """The figures of the ledger's first `events` events."""

    events: int
    facts: Document
    html: str


class FigureCache:
    """Draws once for all viewers, and holds no lock that a writer needs."""

    def __init__(self, service: Service) -> None:
        self._overview = service.overview
        self._drawing = threading.Lock()
        self._drawn: Drawn | None = None
        self._chances: Chances = {}
        self._rest_until = 0.0

    def latest(self) -> Drawn:
        """The figures now, or slightly older ones while it draws or rests."""
        if self._drawn and (self._drawing.locked() or time.monotonic() < self._rest_until):
            return self._drawn
        return self.current()

    def current(self) -> Drawn:
        """The figures of the ledger as it stands."""
        with self._drawing:
            began, result = time.monotonic(), self._overview.result()
            if self._drawn is None or self._drawn.events != len(result.events):
                facts = study_facts(result, chances=self._chances)
                html = environment().get_template("study/all.html").render(study_context(facts))
                self._drawn, now = Drawn(len(result.events), facts, html), time.monotonic()
                self._rest_until = now + min(REST * (now - began), LONGEST_REST_SECONDS)
            return self._drawn

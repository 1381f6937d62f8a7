"""Gives agents back the time during which the service could not take their orders."""

import time

from scheduler.runner.live import LiveStudy
from scheduler.state import events as ev
from scheduler.store.journal import DatabaseJournal

BEAT_SECONDS = 2.0
_ENTRY = "service/heartbeat"


class Heartbeat:
    """A time that the leader keeps writing. A gap in it is an outage, of whatever cause."""

    def __init__(self, live: LiveStudy) -> None:
        self._live = live
        self._journal = DatabaseJournal(live.ledger)
        self._written = 0.0

    def beat(self) -> None:
        """Extend the deadlines by any gap, and note the time. Call it before closing a round."""
        now = time.time()
        if 0 <= now - self._written < BEAT_SECONDS:
            return
        last = self._journal.get(_ENTRY)
        if last and (gap := now - last["time"]) > 2 * BEAT_SECONDS:
            self._extend_deadlines(round(gap, 1))
        self._journal.put(_ENTRY, {"time": now})
        self._written = now

    def _extend_deadlines(self, seconds: float) -> None:
        why = f"the service was unavailable for {seconds:g} s"
        with self._live.writing() as writer:
            for name in () if writer.state.paused else self._live.campaigns:
                if writer.state.deadline(name, writer.now):
                    writer.record(ev.DeadlineExtended(name, seconds, who="labquota", why=why))

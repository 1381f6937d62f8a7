"""Whether a process is alive, and whether it should be sent requests."""

import asyncio
import math
import time

from labquota_base.errors import LabquotaError
from scheduler.service.http.long_poll import LongPolls
from scheduler.service.service import Service
from scheduler.store.journal import DatabaseJournal

STUCK_AFTER_SECONDS = 300.0  # A tick may wait for a slow allocation, or for a database that hangs.
DATABASE_SECONDS = 3.0
WRITE_EVERY_SECONDS = 1.0  # Anyone may probe, and must not crowd out the real writes.
STOPPING = "The service is stopping. Nothing is lost: try again shortly."


class ProcessHealth:
    """Its answers are public, so they name nothing of the study or its database.

    Attributes:
        draining: Whether the process has begun to shut down.
        turns_waits_away: Whether a new long poll is refused, lest its sender spin on quick replies.
    """

    def __init__(self, service: Service, long_polls: LongPolls) -> None:
        self.draining = self.turns_waits_away = False
        self._service, self._long_polls = service, long_polls
        self._born, self._wrote_at = time.monotonic(), -math.inf
        self._asking: asyncio.Future[bool] | None = None

    def drain(self) -> None:
        """Stop being ready, and answer the long polls."""
        self.draining = True
        self.turns_waits_away = not self._service.ended  # The end is news that agents must get.
        self._long_polls.silence()

    def seconds_since_tick(self) -> float:
        return time.monotonic() - (self._service.ticked_at or self._born)

    def why_dead(self) -> str | None:
        """What only a restart would mend. A database that is away is not such a thing."""
        if not self.draining and (silence := self.seconds_since_tick()) > STUCK_AFTER_SECONDS:
            return f"The scheduler has not ticked for {silence:.0f} s."
        return None

    async def why_unready(self) -> str | None:
        if self.draining:
            return STOPPING
        if self._service.ticked_at is None:
            return "The service is starting."
        if not await self.database_answers():
            return "The service cannot use its database."
        return self.why_dead()

    async def database_answers(self) -> bool:
        """Probes share one question, so that they cannot pile up behind a server that hangs."""
        if self._asking is None or self._asking.done():
            self._asking = asyncio.ensure_future(asyncio.to_thread(self._ask_database))
        done, _ = await asyncio.wait([self._asking], timeout=DATABASE_SECONDS)
        return bool(done) and done.pop().result()

    def _ask_database(self) -> bool:
        """Write as well as read, since a full disk can still be read."""
        ledger, now = self._service.live.ledger, time.monotonic()
        try:
            ledger.is_current()
            if now > self._wrote_at + WRITE_EVERY_SECONDS:
                DatabaseJournal(ledger).put("service/probe", {"time": time.time()})
                self._wrote_at = now
        except LabquotaError:
            return False
        return True

"""Tells the log of each step of a round. No line holds a design or a reading."""

import logging
import threading

from scheduler.service.service import Service
from scheduler.state import events as ev

logger = logging.getLogger(__name__)

_FIELDS = ("campaign", "wave", "round", "agent", "state", "reason")


class EventLog:
    """A listener of a live study. Of several processes, the leader speaks for all."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._told = len(service.live.entries())
        self._lock = threading.Lock()

    def __call__(self) -> None:
        live = self._service.live
        with self._lock:
            with live.reading() as state:
                news, self._told = live.ledger.entries[self._told : state.length], state.length
            for sequence, _, event in news if self._service.leading else ():
                if line := _line(event):
                    fields = {
                        name: getattr(event, name) for name in _FIELDS if hasattr(event, name)
                    }
                    fields |= {"job": event.key} if hasattr(event, "key") else {}
                    about = {"event": type(event).__name__, "sequence": sequence}
                    logger.info("%s", line, extra=about | fields)


def _line(event: ev.Event) -> str | None:
    match event:
        case ev.RoundOpened():
            quotas = [quota for quota in event.quotas.values() if quota]
            place = f"{event.campaign}: wave {event.wave}, round {event.round}"
            return f"{place} offers {sum(quotas)} designs to {len(quotas)} of the agents."
        case ev.AgentForfeited() | ev.DeliveryForfeited():
            return f"{event.campaign}: {event.agent} is no longer awaited. {event.note}"
        case ev.OrdersClosed():
            return f"{event.campaign}: the orders are closed."
        case ev.PeriodStarted():
            return f"A new period begins at {', '.join(event.labs)}."
        case ev.JobSplit():
            return f"{event.campaign}: job {event.key} is split, and its rest waits for room."
        case ev.JobSent():
            return f"{event.campaign}: job {event.key} goes to the lab."
        case ev.JobSeen():
            return f"{event.campaign}: job {event.key} is {event.state}."
        case ev.JobEnded():
            usable = sum(bool(reading.values) for reading in event.readings)
            wells = f" Wells with a reading: {usable} of {len(event.readings)}."
            return f"{event.campaign}: job {event.key} has ended.{wells if event.readings else ''}"
        case ev.RoundReleased():
            return f"{event.campaign}: the results are out."
        case ev.TwinFitted():
            return f"{event.campaign}: its twin is fitted to {event.readings} designs."
        case ev.RehearsalsOrdered():
            return f"Rehearsals ordered in {', '.join(event.counts)}: {event.total}."
        case ev.RehearsalEnded() if event.progress.note:
            return f"{event.campaign}: a rehearsal of {event.agent} failed. {event.progress.note}"
        case ev.DeadlineExtended(who="labquota"):
            return f"{event.campaign}: the deadline is extended, as {event.why}."
    return None

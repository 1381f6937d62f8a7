"""Sends each job at most once to a lab that does not remove duplicates.

All that is known of a job is in the journal, in entries that are written once and never changed:

    order               what was submitted
    attempt/N           the claim to start it for the Nth time, stored before anything is sent
    attempt/N/handle    the lab's name for it
    attempt/N/declined  certainty that this attempt ran nothing, which alone allows the next
    cancel, stopped     a cancel was asked of us; it was passed on to the lab
    end                 how it ended, kept in case the lab forgets

So any number of processes may work on one job, and any of them may be killed at any point.
"""

import json
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from lab_adapters.journal import Entry, Journal
from lab_adapters.lab import (
    ENDED,
    Health,
    Job,
    JobReport,
    JobState,
    KeyTakenError,
    LabUnreachableError,
    no_such_job,
)
from lab_adapters.remote.credentials import Credentials
from lab_adapters.remote.link import BusyError, HeldError, JobRefusedError, Link, Order, Sighting
from lab_adapters.remote.orders import order_of
from lab_adapters.remote.readings import UnreadableResultError, readings_of
from lab_adapters.remote.settings import RemoteSettings

_STOPPABLE = (JobState.QUEUED, JobState.RUNNING)
_LONGEST_PAUSE_SECONDS = 60.0
_LONGEST_MESSAGE = 500


@dataclass(frozen=True)
class _Page:
    """The entries of a journal under one prefix."""

    journal: Journal
    prefix: str

    def get(self, name: str) -> Entry | None:
        return self.journal.get(f"{self.prefix}/{name}")

    def add(self, name: str, **entry: Any) -> bool:
        return self.journal.put_if_absent(f"{self.prefix}/{name}", entry)


class RemoteLab:
    """A Lab over a Link. A job that a busy lab cannot take waits here, and `poll` sends it."""

    def __init__(
        self,
        kind: str,
        link: Link,
        settings: RemoteSettings,
        journal: Journal,
        credentials: Credentials,
    ) -> None:
        self._kind = kind
        self._link = link
        self._settings = settings
        self._journal = journal
        self._credentials = credentials
        self._declined: dict[str, int] = {}  # Spares reading every old attempt on each poll.

    def submit(self, job: Job) -> JobReport:
        page, order = self._page(job.key), order_of(job)
        if not page.add("order", **order) and page.get("order") != order:
            raise KeyTakenError(job.key)
        return self.poll(job.key)

    def poll(self, key: str) -> JobReport:
        page = self._page(key)
        if (order := page.get("order")) is None:
            return no_such_job(key)
        if (end := page.get("end")) is None:
            try:
                seen = self._advance(page, order)
            except LabUnreachableError as error:
                raise LabUnreachableError(self._shown(error)) from None
            if seen.state not in ENDED:
                return JobReport(seen.state, message=self._shown(seen.message), held=seen.held)
            result = json.dumps(self._credentials.hide(seen.result))  # As text, it may hold NaN.
            page.add("end", state=seen.state, message=self._shown(seen.message), result=result)
            end = page.get("end")
            assert end is not None
        return self._final_report(end, order)

    def cancel(self, key: str) -> JobReport:
        page = self._page(key)
        if page.get("order") is not None:
            page.add("cancel")
        return self.poll(key)

    def health(self) -> Health:
        try:
            return Health(True, self._shown(self._link.describe()))
        except LabUnreachableError as error:
            return Health(False, self._shown(error))

    def _page(self, key: str) -> _Page:
        return _Page(self._journal, f"{self._kind}/{json.dumps(key)}")

    def _shown(self, message: object) -> str:
        return str(self._credentials.hide(str(message)))[:_LONGEST_MESSAGE]

    def _advance(self, page: _Page, order: Order) -> Sighting:
        number = self._declined.get(page.prefix, 0)
        while page.get(f"attempt/{number}/declined") is not None:
            number = self._declined[page.prefix] = number + 1
        attempt, cancelled = f"attempt/{number}", page.get("cancel") is not None
        is_ours = False
        if page.get(attempt) is None:
            try:
                is_ours = page.add(attempt, **self._claim(page, order, number, cancelled))
            except BusyError as busy:
                return _waiting(busy)
        claim = page.get(attempt)
        assert claim is not None
        if "withheld" in claim:
            return Sighting(JobState.NOT_RUN, claim["withheld"])
        try:
            if is_ours:
                self._start(page, order, attempt, claim["ticket"])
            return self._follow(page, order, attempt, claim, cancelled)
        except JobRefusedError as refusal:
            return Sighting(JobState.NOT_RUN, f"the lab refused it: {refusal}")
        except BusyError as busy:
            held = isinstance(busy, HeldError)
            page.add(f"{attempt}/declined", reason=self._shown(busy), time=time.time(), held=held)
            if cancelled:
                return self._advance(page, order)
            return _waiting(busy)

    def _claim(self, page: _Page, order: Order, number: int, cancelled: bool) -> Entry:
        """What to store as an attempt. Withholding takes its place, so nobody else can start."""
        if cancelled:
            return {"withheld": "it was cancelled before the lab took it"}
        if last := page.get(f"attempt/{number - 1}/declined"):
            pause = min(0.1 * 2 ** min(number, 10), _LONGEST_PAUSE_SECONDS)
            if 0 <= time.time() - last["time"] < pause:
                raise (HeldError if last.get("held") else BusyError)(last["reason"])
        try:
            return {"ticket": self._link.prepare(order), "time": time.time()}
        except JobRefusedError as refusal:
            return {"withheld": self._shown(f"the lab refused it: {refusal}")}

    def _start(self, page: _Page, order: Order, attempt: str, ticket: str) -> None:
        with suppress(LabUnreachableError):  # It may have arrived. Only looking can tell.
            if (handle := self._link.start(order, ticket)) is not None:
                page.add(f"{attempt}/handle", handle=handle)

    def _follow(
        self, page: _Page, order: Order, attempt: str, claim: Entry, cancelled: bool
    ) -> Sighting:
        if page.get(f"{attempt}/handle") is None:
            if cancelled:
                self._link.withdraw(order, claim["ticket"])
            if (handle := self._link.find(order, claim["ticket"])) is not None:
                page.add(f"{attempt}/handle", handle=handle)
            elif self._link.repeatable and not cancelled:
                self._start(page, order, attempt, claim["ticket"])
        if (known := page.get(f"{attempt}/handle")) is None:
            # The request may still be on its way, so one empty search proves nothing.
            if abs(time.time() - claim["time"]) >= self._settings.patience:
                return Sighting(JobState.UNKNOWN, "it was sent, but the lab never acknowledged it")
            state = JobState.CANCELLING if cancelled else JobState.QUEUED
            return Sighting(state, "it was sent, and the lab has yet to acknowledge it")
        seen = self._link.look(known["handle"])
        if not cancelled or seen.state not in _STOPPABLE:
            return seen
        if page.get("stopped") is None and self._link.stop(known["handle"]):
            page.add("stopped")
            seen = self._link.look(known["handle"])
        return replace(seen, state=JobState.CANCELLING) if seen.state in _STOPPABLE else seen

    def _final_report(self, end: Entry, order: Order) -> JobReport:
        state = JobState(end["state"])
        if state is not JobState.COMPLETED:
            return JobReport(state, message=end["message"])
        try:
            readings = readings_of(json.loads(end["result"]), order, self._settings.ranges)
        except UnreadableResultError as error:
            # To call it failed would have the plate measured again, though its data exists.
            message = f"it ran, but {error}. The lab's result is kept in the journal"
            return JobReport(JobState.UNKNOWN, message=self._shown(message))
        return JobReport(state, readings, end["message"])


def _waiting(busy: BusyError) -> Sighting:
    message = f"waiting for the lab: {busy}"
    return Sighting(JobState.QUEUED, message, held=isinstance(busy, HeldError))

"""A running study as one process holds it. The database has the last word."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Protocol

import sqlalchemy as sa

from scheduler.runner.setup import Setup
from scheduler.state import events as ev
from scheduler.state.campaign_state import TimeLimits
from scheduler.state.study_state import StudyState
from scheduler.state.transitions import apply
from scheduler.state.trials import TrialKey
from scheduler.store.deliverables import read_source
from scheduler.store.ledger import Entry, Ledger
from scheduler.studyfile.durations import seconds_of
from scheduler.studyfile.study import Study


@dataclass
class Writer:
    """One transaction. Its events are kept together or not at all."""

    state: StudyState
    now: datetime
    entries: Sequence[Entry]
    keep: Callable[[Entry], object]
    connection: sa.Connection | None = None

    def record(self, event: ev.Event) -> int:
        """Add an event if the state takes it, and return its place in the ledger."""
        apply(self.state, event, self.now)
        self.keep(Entry(self.state.length, self.now, event))
        return self.state.length

    def of(self, trial: TrialKey | None) -> "Writer":
        """The same transaction, on the state that holds a trial."""
        if trial is None or (state := self.state.holding(trial)) is self.state:
            return self
        return _RehearsalWriter(
            state, self.now, (), self.keep, self.connection, outer=self, key=trial
        )


@dataclass(kw_only=True)
class _RehearsalWriter(Writer):
    outer: Writer
    key: TrialKey

    def record(self, event: ev.Event) -> int:
        key = self.key
        return self.outer.record(ev.RehearsalStep(key.campaign, key.agent, key.wave, event))


class Store(Protocol):
    """Where the runner finds a study's state, and records its events."""

    setup: Setup

    def reading(self, trial: TrialKey | None = None) -> AbstractContextManager[StudyState]:
        """The state, or the one that holds `trial`. It stands still meanwhile. Change nothing."""

    def writing(self, trial: TrialKey | None = None) -> AbstractContextManager[Writer]:
        """The latest state, with every other writer held off."""

    def deliverable(self, sha256: str) -> str:
        """The source of a delivered predictor."""


class LiveStudy:
    """The `Store` of a study whose ledger is in a database, for many threads and processes.

    Nobody sees an event before it is on disk. Hold `reading` only to copy what is needed, and do
    slow work on `entries()`, which no writer waits for.

    Attributes:
        shared: Whether other processes may be serving the study too.
        listeners: Each is called after events have been stored or read, and must return at once.
    """

    def __init__(self, study: Study, ledger: Ledger) -> None:
        self.study = study
        self.ledger = ledger
        self.setup = Setup.of(study)
        self.campaigns = self.setup.campaigns
        self.shared = not ledger.database.address.is_sqlite
        self.listeners: list[Callable[[], object]] = []
        self._lock = threading.Lock()
        self._state = self.new_state()
        self._follow()

    @property
    def turns(self) -> int:
        """Changes whenever what a trial should do next may have."""
        return self._state.turns

    def entries(self, after: int = 0) -> list[Entry]:
        """The ledger as it stands, less its first entries."""
        with self._lock:
            return self.ledger.entries[after:]

    def deliverable(self, sha256: str) -> str:
        return read_source(self.ledger.database, sha256)

    def refresh(self) -> None:
        """Take in what other processes have stored."""
        if self.ledger.is_current():  # Asked without the lock, so that no writer waits for it.
            return
        with self._lock:
            before = self._state.length
            self.ledger.refresh()
            self._follow()
            news = self._state.length != before
        if news:
            self._announce()

    @contextmanager
    def reading(self, trial: TrialKey | None = None) -> Iterator[StudyState]:
        with self._lock:
            yield self._state.holding(trial) if trial else self._state

    @contextmanager
    def writing(self, trial: TrialKey | None = None) -> Iterator[Writer]:
        with self._lock:
            before = self._state.length
            try:
                with self.ledger.locked() as connection:
                    self._follow()
                    keep = partial(self.ledger.add, connection)
                    entries, now = self.ledger.entries, datetime.now(UTC)
                    yield Writer(self._state, now, entries, keep, connection).of(trial)
            finally:
                if self._state.length > len(self.ledger.entries):  # It took what was not stored.
                    self._state = self.new_state()
                self._follow()
            news = self._state.length != before
        if news:
            self._announce()

    def new_state(self) -> StudyState:
        """The state before any event but the first."""
        study, limits = self.study, {}
        for name, campaign in self.campaigns.items():
            orders = campaign.spec.round_deadline or study.settings.round_deadline
            durations = orders, study.service.delivery_deadline or orders
            limits[name] = TimeLimits(*(timedelta(seconds=seconds_of(d)) for d in durations))
        return StudyState(self.ledger.started, time_limits=limits)

    def _follow(self) -> None:
        for entry in self.ledger.entries[self._state.length :]:
            apply(self._state, entry.event, entry.at)

    def _announce(self) -> None:
        for listener in self.listeners:
            listener()

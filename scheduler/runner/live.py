"""A running study as one process holds it. The database has the last word."""

import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime

import sqlalchemy as sa

from scheduler.service.agents.cards import Card
from scheduler.service.errors import RefusedError, quoted
from scheduler.state import events as ev
from scheduler.state.study_state import Casebook
from scheduler.store.ledger import Entry, Ledger
from scheduler.studyfile.durations import seconds_of
from scheduler.studyfile.schema import AgentSpec
from scheduler.studyfile.study import Study


@dataclass
class Writer:
    """One transaction. Its events are stored together or not at all."""

    book: Casebook
    now: datetime
    connection: sa.Connection
    _ledger: Ledger

    def record(self, event: ev.Event) -> int:
        """Add an event if the machine takes it, and return its place in the ledger."""
        self.book.apply(event, self.now)
        self._ledger.add(self.connection, Entry(self.book.length, self.now, event))
        return self.book.length


class LiveStudy:
    """A study's ledger and the state that follows from it, for many threads.

    Nobody sees an event before it is on disk. Hold `reading` only to copy what is needed, and do
    slow work on `entries()`, which no writer waits for.

    Attributes:
        shared: Whether other processes may be serving the study too.
        listeners: Each is called after events have been stored or read, and must return at once.
    """

    def __init__(self, study: Study, ledger: Ledger) -> None:
        self.study = study
        self.ledger = ledger
        self.campaigns = {campaign.name: campaign for campaign in study.campaigns}
        verifiers = study.service.verifiers
        self.cards = {name: Card(each, name in verifiers) for name, each in self.campaigns.items()}
        self.shared = not ledger.database.address.is_sqlite
        self.listeners: list[Callable[[], object]] = []
        self._specs: Mapping[str, AgentSpec] = {agent.name: agent for agent in study.agents}
        self._lock = threading.Lock()
        self._book = self.new_book()
        self._follow()

    @property
    def turns(self) -> int:
        """Changes whenever what a trial should do next may have."""
        return self._book.turns

    def entries(self) -> list[Entry]:
        """The ledger as it stands."""
        with self._lock:
            return self.ledger.entries[:]

    def spec(self, book: Casebook, agent: str) -> AgentSpec:
        """How an agent runs. A command or a webhook can come only from the study file."""
        if agent in self._specs:
            return self._specs[agent]
        return AgentSpec(name=agent, builtin=book.added[agent].builtin)

    def campaign_named(self, name: str) -> str:
        """The name, if the study has such a campaign."""
        if name not in self.campaigns:
            known = ", ".join(self.campaigns)
            raise RefusedError(404, f"There is no campaign {quoted(name)}. There are: {known}.")
        return name

    def refresh(self) -> None:
        """Take in what other processes have stored."""
        if self.ledger.is_current():  # Asked without the lock, so that no writer waits for it.
            return
        with self._lock:
            before = self._book.length
            self.ledger.refresh()
            self._follow()
            news = self._book.length != before
        if news:
            self._announce()

    @contextmanager
    def reading(self) -> Iterator[Casebook]:
        """The state, which stands still meanwhile. Change nothing in it."""
        with self._lock:
            yield self._book

    @contextmanager
    def writing(self) -> Iterator[Writer]:
        """The latest state, with every other writer of any process held off."""
        with self._lock:
            before = self._book.length
            try:
                with self.ledger.locked() as connection:
                    self._follow()
                    yield Writer(self._book, datetime.now(UTC), connection, self.ledger)
            finally:
                if self._book.length > len(self.ledger.entries):  # It took what was not stored.
                    self._book = self.new_book()
                self._follow()
            news = self._book.length != before
        if news:
            self._announce()

    def new_book(self) -> Casebook:
        """The state before any event but the first."""
        study, delivery = self.study, self.study.service.delivery_deadline
        orders = {
            name: campaign.spec.round_deadline or study.settings.round_deadline
            for name, campaign in self.campaigns.items()
        }
        return Casebook(
            self.ledger.started,
            {name: seconds_of(deadline) for name, deadline in orders.items()},
            {name: seconds_of(delivery or deadline) for name, deadline in orders.items()},
        )

    def _follow(self) -> None:
        for entry in self.ledger.entries[self._book.length :]:
            self._book.apply(entry.event, entry.at)

    def _announce(self) -> None:
        for listener in self.listeners:
            listener()

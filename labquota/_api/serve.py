"""Serving a live study."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

from labquota._api.run import (
    default_database,
    find_ledger,
    load_to_run,
    named,
    opening_of,
)
from labquota_base.errors import InputError
from scheduler.service.event_log import EventLog
from scheduler.service.http.server import LOOPBACK, http_server, listen, url_of
from scheduler.service.service import Service
from scheduler.state.defaults import as_started
from scheduler.state.events import AgentAdded, Event, StudyStarted
from scheduler.store.database import Database
from scheduler.store.ledger import Ledger, SecondWriterError
from scheduler.studyfile.study import Study
from simulations.study_roster import StudyRoster

logger = logging.getLogger(__name__)


@contextmanager
def serve(
    study: Study | str | PathLike[str],
    db: str | PathLike[str] | None = None,
    *,
    host: str = LOOPBACK,
    port: int = 0,
    url: str | None = None,
    links: str | PathLike[str] | None = None,
    name: str | None = None,
    new_key: bool = False,
    shutdown_seconds: float = 60.0,
    on_notice: Callable[[str], object] = logger.info,
) -> Iterator[Service]:
    """Start or resume a live study, and serve it for as long as the block lasts.

    Args:
        study: A study or its file.
        db: A SQLAlchemy URL or the path of a SQLite file; by default, one beside the study.
        port: 0 takes any free one. `service.keyring.url` says which.
        url: What links begin with, if agents come through a proxy.
        links: A file for the links and tokens, which only its owner can read.
        name: Replaces the study's name in the database.
        new_key: Replace every link and token.
        shutdown_seconds: How long the block's end waits for a lab that is being handed a job.
        on_notice: Hears that the study was resumed, had finished or got another name.
    """
    study = named(study if isinstance(study, Study) else load_to_run(study, db), name)
    started, links_file = opening_of(study), None if links is None else Path(links)
    if url is not None and not url.startswith(("http://", "https://")):
        raise InputError(f"{url!r} is not an HTTP address", "Start it with https:// or http://.")
    _check_links_file(links_file)
    with (
        listen(host, port) as listener,
        Database(default_database(study) if db is None else db, writable=True) as database,
    ):
        study, ledger, notice = _ledger(study, database)
        for message in filter(None, [notice, *_newcomers(study, started, ledger)]):
            on_notice(message)
        study = as_started(study, ledger.started)
        address = url or url_of(listener)
        service = Service(study, ledger, StudyRoster(study), address, links_file, new_key=new_key)
        service.shutdown_seconds = shutdown_seconds
        service.forecast = partial(_forecast, study)
        service.live.listeners.append(EventLog(service))
        with http_server(service, listener) as health, service:
            try:
                yield service
            finally:
                health.drain()  # Requests are still answered while the service winds up.


def _forecast(study: Study, events: tuple[Event, ...]) -> dict[str, Any]:
    from labquota._api.plan import forecast_rest  # It is slow to import, and seldom needed.

    return forecast_rest(study, events).to_json()


def _ledger(study: Study, database: Database) -> tuple[Study, Ledger, str]:
    try:
        return find_ledger(study, database, live=True)
    except SecondWriterError:  # Another process has just stored the same study.
        return find_ledger(study, database, live=True)


def _newcomers(study: Study, started: StudyStarted, ledger: Ledger) -> Iterator[str]:
    """Notices about the agents that the file lists and the study did not start with."""
    added = {event.agent: event for event in ledger.events if isinstance(event, AgentAdded)}
    for number, spec in enumerate(study.agents):
        if spec.name in added and added[spec.name].version != started.source["agents"][spec.name]:
            problem = "this agent is not the version that was added to the study"
            remedy = "Undo the change, or give the new version another name and add it."
            raise study.document.mistake(problem, remedy, "agents", number)
        if spec.name not in added and spec.name not in ledger.started.plan.agents:
            yield (
                f"The file lists {spec.name!r}, which is not in the study until "
                "`labquota operate add-agent` adds it."
            )


def _check_links_file(path: Path | None) -> None:
    """A slip such as --links study.db must not cost the ledger."""
    if path is not None and path.is_file() and path.stat().st_size:
        with path.open("rb") as file:
            if b'"operator_token"' not in file.read(4096):
                raise InputError("this file exists and is not a links file", "Name another.", path)

"""Puts a live study's parts together, and keeps it moving. It knows nothing of HTTP."""

import json
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, Self

from labquota_base.errors import InputError
from labquota_base.files import write_file
from scheduler.runner.builtin_agents import Roster
from scheduler.runner.grades import Grader
from scheduler.runner.labs import Labs
from scheduler.runner.live import LiveStudy
from scheduler.runner.runner import Runner
from scheduler.service.access.keys import Keyring, study_key
from scheduler.service.agents.lab_api import LabApi
from scheduler.service.background import TICK_SECONDS, Background
from scheduler.service.heartbeat import Heartbeat
from scheduler.service.launching.supervisor import Supervisor
from scheduler.service.operator.action_log import ActionLog
from scheduler.service.operator.alerts import Alerts
from scheduler.service.operator.controls import Controls
from scheduler.service.operator.overview import Overview
from scheduler.service.operator.reading_search import ReadingSearch
from scheduler.service.operator.reconcile import Reconciler
from scheduler.service.operator.verifiers import VerifierApi
from scheduler.service.technician.bench import Bench
from scheduler.service.webhooks import Webhooks
from scheduler.state.events import Event
from scheduler.store.leadership import Leadership
from scheduler.store.ledger import Ledger
from scheduler.studyfile.study import Study


class Service:
    """One process's share of a live study. It works for as long as its `with` block lasts.

    Args:
        url: Where agents reach this process.
        links: A file to keep the links and tokens in.
        new_key: Replace every link and token.

    Attributes:
        lab_api: What trials may ask and do.
        controls: The operator's actions.
        bench: The technician's.
        overview: The status and the results.
        forecast: Set it to what forecasts the rest of a ledger, which a package above this knows.
        leading: Whether this process does the due work. Of several, one does.
        keeps_agents: Set it to leave launched agents running when the block ends, for a restart.
    """

    def __init__(
        self,
        study: Study,
        ledger: Ledger,
        roster: Roster,
        url: str,
        links: Path | None = None,
        new_key: bool = False,
    ) -> None:
        self.live = live = LiveStudy(study, ledger)
        self.roster = roster
        self.leading = self.keeps_agents = False
        self.shutdown_seconds = 2.0  # How long its end waits for the tasks under way.
        self.forecast: Callable[[tuple[Event, ...]], dict[str, Any]] | None = None
        self.ticked_at: float | None = None
        self._leadership = Leadership(ledger)
        if not live.shared and not self._leadership.claim():
            raise InputError(
                f"another process is serving the study {ledger.name!r}",
                "Stop it first. Only PostgreSQL allows several at once.",
                str(ledger.database.address),
            )
        try:
            self._links, self._links_edition = links, tuple[int, ...]()
            self._assemble(roster, url, new_key)
            self._write_links()
            # Before any request: an agent that sat out an outage must not hear that it is late.
            if self._leadership.claim():
                self._heartbeat.beat()
        except BaseException:
            self._leadership.release()
            raise

    def _assemble(self, roster: Roster, url: str, new_key: bool) -> None:
        live = self.live
        self.background, self._webhooks = Background(self._tick), Webhooks()
        self.keyring = Keyring(live, study_key(live, new_key), url)
        self.lab_api = LabApi(live, self.keyring)
        self.labs, grader = Labs.of(live), Grader(live)
        assert self.labs.restoration
        self.reconciler = Reconciler(live, self.labs.restoration)
        self.verifier_api = VerifierApi(live, self.lab_api, grader)
        self._alerts = Alerts(live, self.labs.restoration, self.background.failures, self._webhooks)
        self.controls = Controls(live, self.keyring, grader, self.labs, roster)
        self.bench = Bench(live, self.labs, self.controls, self.lab_api)
        self.overview = Overview(live, self.lab_api, self.labs, self._alerts)
        self.readings, self.action_log = ReadingSearch(live, self.labs), ActionLog(live)
        self.supervisor = Supervisor(live, self.lab_api, self.keyring, self._webhooks, self._links)
        self.supervisor.check()
        self._runner = Runner(live, roster.agent, self.labs)
        self._heartbeat = Heartbeat(live)
        live.listeners.append(self.background.wake)

    @property
    def ended(self) -> bool:
        return self._runner.finished

    def __enter__(self) -> Self:
        self.background.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.background.stop(self.shutdown_seconds)
        if self.leading and self.ended:  # The last trial's grading may have raised one.
            self.background.attempt("raising alerts", partial(self._alerts.publish, True))
        if self.leading and (self.ended or not self.keeps_agents):
            stop_agents = partial(self.supervisor.runs.stop_all, gently=self.ended)
            self.background.attempt("stopping the agents", stop_agents)
        self._webhooks.close()
        self._leadership.release()

    def _tick(self) -> None:
        """What is due is in the database, so a missed tick loses nothing."""
        attempt = self.background.attempt
        if self.ticked_at is None or time.monotonic() - self.ticked_at > TICK_SECONDS / 2:
            if not attempt("using the database", self._take_stock):
                self.leading = False
            self.ticked_at = time.monotonic()
            attempt("raising alerts", lambda: self._alerts.publish(self.leading))
        attempt("writing the links file", self._write_links)
        if not self.leading:
            self.background.keep_running([])
        else:
            attempt("moving the study on", self._move_on)

    def _take_stock(self) -> None:
        self.live.refresh()
        leading = self._leadership.claim()
        if leading and not self.leading:
            self.supervisor.runs.note_outage()
        self.leading = leading

    def _move_on(self) -> None:
        self._heartbeat.beat()  # First, so that an outage extends the deadlines before any passes.
        self.background.keep_running([*self._runner.step(), *self.supervisor.step()])

    def _write_links(self) -> None:
        if self._links and (edition := self.keyring.edition) != self._links_edition:
            text = json.dumps(self.keyring.links(), indent=2) + "\n"
            if self.supervisor.starter.hides_files and self._links.is_file():
                # A new file of the same name would not be hidden from the agents that are running.
                self._links.chmod(0o600)
                with self._links.open("r+", encoding="utf-8") as file:
                    file.write(text)
                    file.truncate()
            else:
                write_file(self._links, text, private=True)
            self._links_edition = edition

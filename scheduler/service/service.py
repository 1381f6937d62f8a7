"""Puts a live study's parts together, and keeps it moving. It knows nothing of HTTP."""

import json
import logging
import threading
import time
from collections.abc import Callable
from datetime import UTC
from pathlib import Path
from typing import Self

from apscheduler.schedulers.background import BackgroundScheduler

from labquota_base.errors import InputError, LabquotaError
from labquota_base.files import write_file
from scheduler.runner.builtin_agents import BuiltinAgents, Roster
from scheduler.runner.grades import Grader
from scheduler.runner.labs import LabRunner
from scheduler.runner.live import LiveStudy
from scheduler.runner.runner import Conductor
from scheduler.service.access.keys import Keyring, study_key
from scheduler.service.agents.lab_api import LabApi
from scheduler.service.agents.supervisor import Supervisor
from scheduler.service.background import Background, describe
from scheduler.service.heartbeat import Heartbeat
from scheduler.service.operator.alerts import Alerts
from scheduler.service.operator.controls import Controls
from scheduler.service.operator.overview import Overview
from scheduler.service.operator.verifiers import VerifierApi
from scheduler.service.webhooks import Webhooks
from scheduler.store.leadership import Leadership
from scheduler.store.ledger import Ledger
from scheduler.studyfile.study import Study

logger = logging.getLogger(__name__)

TICK_SECONDS = 0.25


class Service:
    """One process's share of a live study. It works for as long as its `with` block lasts.

    Args:
        url: Where agents reach this process.
        links: A file to keep the links and tokens in.
        lockstep: Step the campaigns together, whatever the study says.
        new_key: Replace every link and token.

    Attributes:
        lab_api: What trials may ask and do.
        controls: The operator's actions.
        overview: The status and the results.
        leading: Whether this process does the due work. Of several, one does.
        keeps_agents: Set it to leave `command` agents running when the block ends, for a restart.
    """

    def __init__(
        self,
        study: Study,
        ledger: Ledger,
        roster: Roster,
        url: str,
        links: Path | None = None,
        lockstep: bool = False,
        new_key: bool = False,
    ) -> None:
        self.live = live = LiveStudy(study, ledger)
        self.leading = self.keeps_agents = False
        self.shutdown_seconds = 2.0  # How long its end waits for the tasks under way.
        self.ticked_at: float | None = None
        self._leadership = Leadership(ledger)
        if not live.shared and not self._leadership.claim():
            raise InputError(
                f"another process is serving the study {ledger.name!r}",
                "Stop it first. Only PostgreSQL allows several at once.",
                str(ledger.database.address),
            )
        try:
            self._assemble(roster, url, lockstep or study.settings.lockstep, new_key)
            self._links, self._links_edition = links, (-1, -1)
            self._write_links()
            # Before any request: an agent that sat out an outage must not hear that it is late.
            if self._leadership.claim():
                self._heartbeat.beat()
        except BaseException:
            self._leadership.release()
            raise

    def _assemble(self, roster: Roster, url: str, lockstep: bool, new_key: bool) -> None:
        live = self.live
        self._woken, self._closing = threading.Event(), threading.Event()
        self._background, self._webhooks = Background(self._woken.set), Webhooks()
        self.keyring = Keyring(live, study_key(live, new_key), url)
        self.lab_api = LabApi(live, self.keyring)
        self.grader = Grader(live)
        self.verifier_api = VerifierApi(live, self.lab_api, self.grader)
        labs, builtin_agents = LabRunner(live), BuiltinAgents(live, roster)
        self.labs = labs
        self._alerts = Alerts(live, labs, self._background.failures, self._webhooks)
        self.controls = Controls(live, self.keyring, self.grader, labs, roster)
        self.overview = Overview(live, self.lab_api, labs, self._alerts)
        self.supervisor = Supervisor(
            live, self.lab_api, self.keyring, self._background, self._webhooks
        )
        self.supervisor.check()
        self._conductor = Conductor(
            live, self.grader, builtin_agents, labs, self._background, lockstep
        )
        self._heartbeat = Heartbeat(live)
        self._worker = threading.Thread(target=self._work, name="conductor", daemon=True)
        self._clock = BackgroundScheduler(timezone=UTC)
        self._ticked = threading.Event()
        live.listeners.append(self._woken.set)

    @property
    def ended(self) -> bool:
        with self.live.reading() as book:
            return book.machine.ended is not None and not book.ungraded

    def __enter__(self) -> Self:
        # The clock only ticks. What is due is in the database, so a missed tick loses nothing.
        self._clock.add_job(self._tick, "interval", seconds=TICK_SECONDS, misfire_grace_time=None)
        self._clock.start()
        self._tick()
        self._worker.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        self._woken.set()
        self._clock.shutdown()
        self._worker.join()
        self._background.wait(self.shutdown_seconds)
        if self.leading and (self.ended or not self.keeps_agents):
            self._attempt(
                "stopping the agents", lambda: self.supervisor.stop_all(gently=self.ended)
            )
        self._webhooks.close()
        self._leadership.release()

    def _tick(self) -> None:
        self._ticked.set()
        self._woken.set()

    def _work(self) -> None:
        while self._woken.wait() and not self._closing.is_set():
            self._woken.clear()
            if self._ticked.is_set():
                self._ticked.clear()
                if not self._attempt("using the database", self._take_stock):
                    self.leading = False
                self.ticked_at = time.monotonic()
                self._attempt("raising alerts", lambda: self._alerts.publish(self.leading))
            self._attempt("writing the links file", self._write_links)
            if self.leading:
                moved = self._attempt("moving the study on", self._move_on)
                self._attempt("calling agents", self.supervisor.step)
                # A burst of orders is then looked at once, and a failure is not retried in a spin.
                time.sleep(0.005 if moved else TICK_SECONDS)

    def _take_stock(self) -> None:
        self._background.tidy()
        self.live.refresh()
        leading = self._leadership.claim()
        if leading:
            self._heartbeat.beat()
            if not self.leading:
                self.supervisor.note_outage()
        self.leading = leading

    def _move_on(self) -> None:
        self._heartbeat.beat()  # Again, as the machine may have slept since the last tick.
        self._conductor.step()

    def _attempt(self, name: str, work: Callable[[], object]) -> bool:
        try:
            work()
        except Exception as error:
            if name not in self._background.failures and not isinstance(error, LabquotaError):
                logger.exception("Unexpected failure while %s", name)
            self._background.failures[name] = describe(error)
            return False
        self._background.forget(name)
        return True

    def _write_links(self) -> None:
        if self._links and (edition := self.keyring.edition) != self._links_edition:
            write_file(self._links, json.dumps(self.keyring.links(), indent=2) + "\n", private=True)
            self._links_edition = edition

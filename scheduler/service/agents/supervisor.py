"""Calls agents to their trials: starts those that have a `command`, and posts to webhooks."""

import os
import time
from concurrent.futures import Future
from functools import partial
from pathlib import Path

from scheduler.runner.live import LiveStudy
from scheduler.runner.work import Work
from scheduler.service.access.keys import KEY_VARIABLE, Keyring
from scheduler.service.agents.lab_api import LabApi
from scheduler.service.agents.launcher import Launcher, LaunchError, credential_names
from scheduler.service.agents.trial_status import OVER, TrialStatus
from scheduler.service.webhooks import Webhooks, check_address
from scheduler.state import events as ev
from scheduler.state.study_state import StudyState
from scheduler.state.trials import TrialKey
from scheduler.store.journal import DatabaseJournal
from scheduler.studyfile.schema import AgentSpec

EXIT_GRACE_SECONDS = 30.0  # An agent that has been told to exit may still tidy up.
_LAST_WORDS_SECONDS = 5.0
_LOOK_EVERY_SECONDS = 0.4


class Supervisor:
    """Keeps one copy of a `command` agent running for each of its open trials."""

    def __init__(
        self,
        live: LiveStudy,
        lab_api: LabApi,
        keyring: Keyring,
        webhooks: Webhooks,
    ) -> None:
        self._live, self._lab_api, self._keyring = live, lab_api, keyring
        self._webhooks = webhooks
        self._journal = DatabaseJournal(live.ledger)
        study, url = live.study, live.ledger.database.address.url
        self.folder: Path = study.path.parent / ".labquota" / "trials" / live.ledger.run_id
        self._launcher = Launcher(
            self.folder,
            study.path.parent,
            credential_names(lab.adapter_settings for lab in study.lab_specs.values()),
            filter(None, [url.password, os.environ.get(KEY_VARIABLE)]),
        )
        self._called = {spec.name: spec for spec in study.agents if spec.command or spec.webhook}
        self._watched: set[TrialKey] = set()
        self._seen = 0
        self._looked_at: dict[TrialKey, int] = {}
        self._over_since: dict[TrialKey, float] = {}
        self._announced: set[str] = set()

    def check(self) -> None:
        """Refuse a command or a webhook that could never work."""
        for number, spec in enumerate(self._live.study.agents):
            with self._live.study.document.blaming("agents", number, "webhook"):
                if spec.webhook:
                    check_address(spec.webhook)
            try:
                if spec.command:
                    self._launcher.resolve(spec.command)
            except LaunchError as error:
                document = self._live.study.document
                raise document.mistake(str(error), "", "agents", number, "command") from None

    def step(self) -> list[Work]:
        """The work of looking after every trial that may have an agent to start, tell or stop."""
        if not self._called:
            return []
        with self._live.reading() as state:
            if len(state.trials) != self._seen:
                new = list(state.trials)[self._seen :]
                self._watched.update(key for key in new if key.agent in self._called)
                self._seen = len(state.trials)
            # A process can end at any time, but a webhook has news only when the study has.
            keys = [
                key
                for key in list(self._watched)
                if self._called[key.agent].command or self._looked_at.get(key) != state.turns
            ]
        return [
            Work(
                f"calling {key.agent} to wave {key.wave} of {key.campaign}",
                partial(self._call, key),
                _LOOK_EVERY_SECONDS,
            )
            for key in keys
        ]

    def stop_all(self, gently: bool = False) -> None:
        """End every agent that this study started; `gently`, after a moment to exit by itself."""
        with self._live.reading() as state:
            keys = [key for key in state.trials if key.agent in self._called]
        names, until = list(map(self._name, keys)), time.monotonic() + gently * _LAST_WORDS_SECONDS
        while time.monotonic() < until and any(map(self._launcher.is_alive, names)):
            time.sleep(0.1)
        self._launcher.stop(*names)

    def _call(self, key: TrialKey) -> None:
        spec = self._called[key.agent]
        with self._live.reading() as state:
            standing, turns = self._lab_api.standing(state, key), state.turns
            trial = state.trials[key]
            turn = f"{standing.completed}.{len(trial.orders)}"  # A replacement is a turn too.
        if spec.webhook and standing.state in ("order", "deliver", "dropped"):
            self._announce(spec, key, standing, "" if standing.state == "dropped" else turn)
        self._looked_at[key] = turns
        if standing.state in OVER:
            self._dismiss(spec, key)
        elif spec.command and not self._launcher.is_alive(self._name(key)):
            self._start_or_excuse(spec.command, key)

    def _announce(self, spec: AgentSpec, key: TrialKey, standing: TrialStatus, turn: str) -> None:
        entry = f"service/announced/{self._name(key)}/{standing.state}/{turn}"
        if entry in self._announced or self._journal.get(entry) is not None:
            return
        self._announced.add(entry)
        document = key._asdict() | {
            "study": self._live.ledger.name,
            "url": self._keyring.link(key),
            "state": standing.state,
            "quota": standing.quota,
            "deadline": standing.deadline and standing.deadline.isoformat(timespec="seconds"),
        }

        def remember(accepted: Future[bool]) -> None:
            if accepted.result():
                self._journal.put(entry, {})

        assert spec.webhook
        self._webhooks.announce(spec.webhook, document, key.agent).add_done_callback(remember)

    def _dismiss(self, spec: AgentSpec, key: TrialKey) -> None:
        if spec.command and self._launcher.is_alive(self._name(key)):
            since = self._over_since.setdefault(key, time.monotonic())
            if time.monotonic() - since < EXIT_GRACE_SECONDS:
                return
            self._launcher.stop(self._name(key))
        self._watched.discard(key)

    def _start_or_excuse(self, command: tuple[str, ...], key: TrialKey) -> None:
        name = self._name(key)
        status, starts = self._launcher.exit_status(name), self._launcher.starts(name)
        if status is None or self._journal.get(_interruption(name)) == {"start": starts}:
            self._launcher.start(name, command, self._keyring.link(key))
            return
        with self._live.reading() as state:
            if not self._is_awaited(state, key):
                return
        with self._live.writing() as writer:
            if step := self._is_awaited(writer.state, key):
                note = f"Its command ended with status {status} before it could {step}."
                if step == "order":
                    writer.record(ev.AgentForfeited(key.campaign, key.agent, note))
                else:
                    writer.record(ev.DeliveryForfeited(key.campaign, key.agent, key.wave, note))

    def note_outage(self) -> None:
        """Give another start to agents that were stopped with the service, or gave up on it."""
        with self._live.reading() as state:
            keys = [
                key
                for key in state.trials
                if key.agent in self._called
                and self._lab_api.standing(state, key).state not in OVER
            ]
        for name in map(self._name, keys):
            if self._launcher.starts(name) and not self._launcher.is_alive(name):
                self._journal.put(_interruption(name), {"start": self._launcher.starts(name)})

    def _is_awaited(self, state: StudyState, key: TrialKey) -> str | None:
        step = self._lab_api.standing(state, key).state
        return step if step in ("order", "deliver", "revise") else None

    def _name(self, key: TrialKey) -> str:
        """A trial's name, in the manner of a job's key."""
        return f"c{list(self._live.campaigns).index(key.campaign) + 1}-w{key.wave}-{key.agent}"


def _interruption(trial: str) -> str:
    return f"service/interrupted/{trial}"

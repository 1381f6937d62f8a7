"""Calls agents to their trials: looks after those that labquota starts, and posts to webhooks."""

from concurrent.futures import Future
from functools import partial
from pathlib import Path

from scheduler.runner.live import LiveStudy
from scheduler.runner.work import Work
from scheduler.service.access.keys import Keyring
from scheduler.service.agents.lab_api import LabApi
from scheduler.service.agents.trial_status import OVER, TrialStatus
from scheduler.service.launching.runs import Runs
from scheduler.service.launching.starter import Starter, check_launches
from scheduler.service.webhooks import Webhooks, check_address
from scheduler.state.trials import TrialKey
from scheduler.store.journal import DatabaseJournal
from scheduler.studyfile.schema import AgentSpec

_LOOK_EVERY_SECONDS = 0.4


class Supervisor:
    """Watches each open trial of the agents that are launched or have a webhook.

    Args:
        links: The links file, which no launched agent may read.
    """

    def __init__(
        self,
        live: LiveStudy,
        lab_api: LabApi,
        keyring: Keyring,
        webhooks: Webhooks,
        links: Path | None = None,
    ) -> None:
        self._live, self._lab_api, self._keyring = live, lab_api, keyring
        self._webhooks = webhooks
        self._journal = DatabaseJournal(live.ledger)
        self.starter = Starter(live, lab_api, keyring, links)
        self.folder = self.starter.folder
        self.runs = Runs(live, lab_api, self.starter)
        self._called = {
            spec.name: spec for spec in live.study.agents if spec.is_launched or spec.webhook
        }
        self._watched: set[TrialKey] = set()
        self._seen: set[TrialKey] = set()
        self._looked_at: dict[TrialKey, int] = {}
        self._announced: set[str] = set()

    def check(self) -> None:
        """Refuse a command, a harness or a webhook that could never work."""
        for number, spec in enumerate(self._live.study.agents):
            with self._live.study.document.blaming("agents", number, "webhook"):
                if spec.webhook:
                    check_address(spec.webhook)
        check_launches(self._live.study)

    def step(self) -> list[Work]:
        """The work of looking after every trial that may have an agent to start, tell or stop."""
        if not self._called:
            return []
        with self._live.reading() as state:
            if len(trials := state.trials_and_rehearsals()) != len(self._seen):
                new, self._seen = trials.keys() - self._seen, set(trials)
                self._watched.update(key for key in new if key.agent in self._called)
            # A process can end at any time, but a webhook has news only when the study has.
            keys = [
                key
                for key in list(self._watched)
                if self._called[key.agent].is_launched or self._looked_at.get(key) != state.turns
            ]
        return [
            Work(
                f"calling {key.agent} to wave {key.wave} of {key.campaign}",
                partial(self._call, key),
                _LOOK_EVERY_SECONDS,
            )
            for key in keys
        ]

    def _call(self, key: TrialKey) -> None:
        spec = self._called[key.agent]
        turns = self._live.turns
        with self._live.reading(key) as state:
            standing, trial = self._lab_api.standing(state, key), state.trials[key]
            turn = f"{standing.completed}.{len(trial.orders)}"  # A replacement is a turn too.
        if spec.webhook and standing.state in ("order", "deliver", "dropped"):
            self._announce(spec, key, standing, "" if standing.state == "dropped" else turn)
        self._looked_at[key] = turns
        if not (self.runs.look_after(key) if spec.is_launched else standing.state not in OVER):
            self._watched.discard(key)

    def _announce(self, spec: AgentSpec, key: TrialKey, standing: TrialStatus, turn: str) -> None:
        entry = f"service/announced/{self.runs.name(key)}/{standing.state}/{turn}"
        if entry in self._announced or self._journal.get(entry) is not None:
            return
        self._announced.add(entry)
        document = key._asdict() | {
            "study": self._live.ledger.name,
            "url": self._keyring.link(key),
            "rehearsal": self._live.ledger.started.plan.is_rehearsal(key.wave),
            "state": standing.state,
            "quota": standing.quota,
            "deadline": standing.deadline and standing.deadline.isoformat(timespec="seconds"),
        }

        def remember(accepted: Future[bool]) -> None:
            if accepted.result():
                self._journal.put(entry, {})

        assert spec.webhook
        self._webhooks.announce(spec.webhook, document, key.agent).add_done_callback(remember)

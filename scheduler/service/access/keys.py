"""Every secret of a study, derived from one key that is never in the database.

The database holds the key's hash, and the ledger counts reissues. So links survive a restart and
can be listed again, and a copy of the database opens nothing.
"""

import base64
import hashlib
import hmac
import json
import secrets
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import product, starmap
from pathlib import Path
from typing import Any, NamedTuple

from labquota_base.errors import InputError, explaining_os_errors
from labquota_base.files import write_atomically
from labquota_base.secret_variables import secret_in
from scheduler.campaigns.rules import Rules
from scheduler.runner.live import LiveStudy
from scheduler.state import events as ev
from scheduler.state.defaults import rules_of
from scheduler.state.trials import TrialKey
from scheduler.store.journal import DatabaseJournal
from scheduler.store.ledger import Ledger

KEY_VARIABLE = "LABQUOTA_KEY"
STAFF = ("operator", "viewer", "verifier", "metrics", "technician")
MOST_LISTED = 20_000  # The links file of a study with more trials lists none of them.
_SHORTEST_KEY = 32
_DIGEST_ENTRY = "service/key"


class Holder(NamedTuple):
    """Whose a secret is: one of `STAFF`, an "agent" or a "trial"."""

    role: str
    agent: str = ""
    campaign: str = ""
    wave: int = 0

    @property
    def trial(self) -> TrialKey:
        return TrialKey(self.agent, self.campaign, self.wave)


class Keyring:
    """Issues secrets and recognises them.

    A trial's secret ends in the trial's number, so it can be made and checked when it is needed.
    The others, a rehearsal's and all those under the first rules are kept and found by hashes.

    Attributes:
        url: Where agents reach the service.
        key: What every secret is derived from.
    """

    def __init__(self, live: LiveStudy, key: str, url: str) -> None:
        self.url = url.rstrip("/")
        self._live = live
        self.key = key
        self._edition: tuple[int, ...] = ()
        self._plan = live.ledger.started.plan
        self._numbered = rules_of(live.ledger.started) >= Rules.SHUFFLED
        self._agents: list[str] = []
        self._rehearsals: list[TrialKey] = []
        self._reissues = Counter[Any]()
        self._holders: dict[str, Holder] = {}
        self.update()
        live.listeners.append(self.update)

    @property
    def edition(self) -> tuple[int, ...]:
        """Changes whenever a secret is issued or replaced."""
        return self._edition

    def holder(self, secret: str) -> Holder | None:
        """Whose secret this is, if it is valid."""
        if (kept := self._holders.get(_digest(secret))) or not self._numbered:
            return kept
        try:
            number = int.from_bytes(base64.b32decode(secret, casefold=True)[16:20])
            rest, wave = divmod(number, self._plan.settings.waves)
            agent, campaign = divmod(rest, len(self._plan.campaigns))
            names = self._plan.agents[agent], self._plan.campaign_names[campaign]
        except (ValueError, IndexError):
            return None
        holder = Holder("trial", *names, wave + 1)
        valid = holder.agent in self._agents and hmac.compare_digest(secret, self.secret(holder))
        return holder if valid else None

    def secret(self, holder: Holder) -> str:
        message = json.dumps([self._live.ledger.run_id, *holder, self._reissues[holder]]).encode()
        code = hmac.digest(self.key.encode(), message, "sha256")[:20]
        if holder.role == "trial" and self._numbered:
            plan = self._plan
            cell = plan.agent_numbers[holder.agent] * len(plan.campaigns)
            cell += plan.campaign_numbers[holder.campaign]
            code = code[:16] + (cell * plan.settings.waves + holder.wave - 1).to_bytes(4)
        return base64.b32encode(code).decode().lower()

    def link(self, trial: TrialKey) -> str:
        """The base URL of a trial's Lab API."""
        return f"{self.url}/t/{self.secret(Holder('trial', *trial))}"

    def console_link(self, role: str) -> str:
        """The address that signs a browser in as the operator, a viewer or the technician."""
        return f"{self.url}/dashboard#token={self.secret(Holder(role))}"

    def links(self, agent: str | None = None) -> dict[str, Any]:
        """The content of the links file, or the same with only one agent's trials."""
        count = len(self._agents) * len(self._plan.campaigns) * self._plan.settings.waves
        listed = agent is not None or not self._numbered or count <= MOST_LISTED
        agents = [name for name in self._agents if listed and agent in (name, None)]
        return {
            "study": self._live.ledger.name,
            "url": self.url,
            **{f"{role}_token": self.secret(Holder(role)) for role in STAFF},
            "agents": [
                {"name": name, "token": self.secret(Holder("agent", name))} for name in self._agents
            ],
            "trials_listed": listed,
            "trials": [key._asdict() | {"url": self.link(key)} for key in self._trials(agents)],
            "rehearsals": [
                key._asdict() | {"url": self.link(key)}
                for key in self._rehearsals
                if agent in (key.agent, None)
            ],
        }

    def update(self) -> None:
        """Follow the ledger's agents and reissues."""
        with self._live.reading() as state:
            plan = state.plan
            edition = len(plan.agents), state.reissues.total(), len(state.rehearsals)
            if edition == self._edition:
                return
            self._plan, self._reissues = plan, state.reissues.copy()
            self._agents = [
                a for a in plan.agents if not self._live.setup.agent(state, a).in_process
            ]
            kept = [*map(Holder, STAFF), *(Holder("agent", name) for name in self._agents)]
            self._rehearsals = list(state.rehearsals)
            kept += [Holder("trial", *key) for key in self._rehearsals]
            if not self._numbered:
                kept += [Holder("trial", *key) for key in self._trials(self._agents)]
            self._holders = {_digest(self.secret(each)): each for each in kept}
            self._edition = edition

    def _trials(self, agents: list[str]) -> Iterator[TrialKey]:
        waves = range(1, self._plan.settings.waves + 1)
        return starmap(TrialKey, product(agents, self._plan.campaign_names, waves))


def study_key(live: LiveStudy, renew: bool = False) -> str:
    """The study's key, from the environment or from a private file that the first start makes.

    Args:
        renew: Replace the key, and with it every secret.
    """
    journal = DatabaseJournal(live.ledger)
    path = key_path(live.ledger, live.study.path)
    key = _given_key()
    if key is None:
        if renew or not (path.exists() or journal.get(_DIGEST_ENTRY)):
            _make_key(path, renew)
        key = _read_key(path)
    elif len(key) < _SHORTEST_KEY:
        remedy = f"Give {_SHORTEST_KEY} random characters or more."
        raise InputError(f"{KEY_VARIABLE} is too short", remedy)
    entry = {"sha256": _digest(key)}
    if renew:
        with live.writing() as writer:
            writer.record(ev.SecretReissued("all", who="labquota", why="started with --new-key"))
        journal.put(_DIGEST_ENTRY, entry)
    elif journal.get(_DIGEST_ENTRY) is None:
        journal.put_if_absent(_DIGEST_ENTRY, entry)
    if journal.get(_DIGEST_ENTRY) != entry:
        raise _wrong_key(path)
    return key


def stored_key(ledger: Ledger, study_file: Path) -> str | None:
    """The key that a study's links were made from. None if it has never been served."""
    if (entry := DatabaseJournal(ledger).get(_DIGEST_ENTRY)) is None:
        return None
    path = key_path(ledger, study_file)
    for key in (_given_key() or "", _read_key(path)):
        if entry == {"sha256": _digest(key)}:
            return key
    raise _wrong_key(path)


def key_path(ledger: Ledger, study_file: Path) -> Path:
    """Where a study's key is, unless it comes from the environment."""
    return study_file.absolute().parent / ".labquota" / "keys" / f"{ledger.run_id}.key"


def _given_key() -> str | None:
    """Without the spaces around it, as it would be in a file."""
    return (secret_in(KEY_VARIABLE) or "").strip() or None


def _make_key(path: Path, renew: bool) -> None:
    with explaining_os_errors("write the file", "Choose a place that you may write to.", path):
        path.parent.mkdir(parents=True, exist_ok=True)
        with suppress(FileExistsError):  # Another process made it first, and both use that one.
            key = f"{secrets.token_urlsafe(32)}\n".encode()
            write_atomically(path, key, private=True, overwrite=renew)


def _read_key(path: Path) -> str:
    remedy = "Run this as the user that serves the study."
    with explaining_os_errors("read the key", remedy, path), suppress(FileNotFoundError):
        return path.read_text(encoding="utf-8", errors="replace").strip()
    return ""


def _wrong_key(path: Path) -> InputError:
    return InputError(
        "this study's links were made from a key that is missing or different here",
        f"Restore this file, or put its text in {KEY_VARIABLE}. If it is lost, --new-key "
        "replaces every link and token.",
        path,
    )


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()

"""Every secret of a study, derived from one key that is never in the database.

The database holds the key's hash, and the ledger counts reissues. So links survive a restart and
can be listed again, and a copy of the database opens nothing.
"""

import base64
import hashlib
import hmac
import json
import secrets
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from labquota_base.errors import InputError, explaining_os_errors
from labquota_base.files import write_atomically
from labquota_base.secret_variables import secret_in
from scheduler.runner.live import LiveStudy
from scheduler.state import events as ev
from scheduler.state.study_state import TrialKey
from scheduler.store.journal import DatabaseJournal
from scheduler.store.ledger import Ledger

KEY_VARIABLE = "LABQUOTA_KEY"
STAFF = ("operator", "viewer", "verifier", "metrics")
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
    """Issues secrets and recognises them by their hashes.

    Attributes:
        url: Where agents reach the service.
        key: What every secret is derived from.
    """

    def __init__(self, live: LiveStudy, key: str, url: str) -> None:
        self.url = url.rstrip("/")
        self._live = live
        self.key = key
        self._edition = (-1, -1)
        self._secrets: dict[Holder, str] = {}
        self._holders: dict[str, Holder] = {}
        self.update()
        live.listeners.append(self.update)

    @property
    def edition(self) -> tuple[int, int]:
        """Changes whenever a secret is issued or replaced."""
        return self._edition

    def holder(self, secret: str) -> Holder | None:
        """Whose secret this is, if it is valid."""
        return self._holders.get(_digest(secret))

    def secret(self, holder: Holder) -> str:
        return self._secrets[holder]

    def link(self, trial: TrialKey) -> str:
        """The base URL of a trial's Lab API."""
        return f"{self.url}/t/{self.secret(Holder('trial', *trial))}"

    def links(self) -> dict[str, Any]:
        """The content of the links file."""
        issued = self._secrets
        return {
            "study": self._live.ledger.name,
            "url": self.url,
            **{f"{role}_token": issued[Holder(role)] for role in STAFF},
            "agents": [
                {"name": holder.agent, "token": secret}
                for holder, secret in issued.items()
                if holder.role == "agent"
            ],
            "trials": [
                holder.trial._asdict() | {"url": f"{self.url}/t/{secret}"}
                for holder, secret in issued.items()
                if holder.role == "trial"
            ],
        }

    def update(self) -> None:
        """Follow the ledger's agents and reissues."""
        with self._live.reading() as book:
            plan = book.machine.plan
            edition = len(plan.agents), book.reissues.total()
            if edition == self._edition:
                return
            holders = [Holder(role) for role in STAFF]
            for agent in plan.agents:
                if self._live.spec(book, agent).builtin is None:
                    holders.append(Holder("agent", agent))
                    holders += [
                        Holder("trial", agent, campaign, wave)
                        for campaign in plan.campaign_names
                        for wave in range(1, plan.settings.waves + 1)
                    ]
            self._secrets = {each: self._derive(each, book.reissues[each]) for each in holders}
            self._holders = {_digest(secret): each for each, secret in self._secrets.items()}
            self._edition = edition

    def _derive(self, holder: Holder, reissues: int) -> str:
        message = json.dumps([self._live.ledger.run_id, *holder, reissues]).encode()
        code = hmac.digest(self.key.encode(), message, "sha256")[:20]
        return base64.b32encode(code).decode().lower()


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

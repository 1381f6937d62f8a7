"""Lets the operator tell a restored study which jobs its labs have had since the backup."""

import re
from collections.abc import Iterable
from dataclasses import replace

from scheduler.runner.live import LiveStudy
from scheduler.runner.restoration import Restoration, Restore
from scheduler.service.errors import RefusedError, quoted
from scheduler.state import events as ev

_JOB_KEY = r"c([1-9]\d*)-w[1-9]\d*-r[1-9]\d*-j[1-9]\d*"


class Reconciler:
    """The operator's side of a restore."""

    def __init__(self, live: LiveStudy, restoration: Restoration) -> None:
        self._live, self._restoration = live, restoration

    def describe(self) -> dict[str, object]:
        """What the operator needs to compare the ledger with the labs' own records."""
        restore = self._restore()
        with self._live.reading() as state:
            ended = [key for key, job in state.jobs.items() if job.state == "ended"]
        folders = {
            path.name
            for lab in self._restoration.labs.values()
            for path in self._restoration.folders(lab)
        }
        known = set(map(self._restoration.names.of, ended))
        return {
            "taken_at": restore.taken_at,
            "prefix": f"{self._live.ledger.run_id}-",
            "ended": ended,
            "in_inboxes": sorted(folders - known),
            "received": restore.received,
        }

    def reconcile(self, received: Iterable[str], who: str, why: str) -> int:
        """Take the operator's word for what the labs have, and resume. Returns its sequence."""
        restore, keys = self._restore(), sorted(set(map(self._key_in, received)))
        with self._live.reading() as state:
            if state.stopping or state.ended:
                raise RefusedError(409, "The study sends no more jobs. Settle any that is unknown.")
        self._restoration.names.store(replace(restore, received=keys))
        said = f"reconciled with the labs, which had {', '.join(keys) or 'no further job'}: {why}"
        with self._live.writing() as writer:
            if not writer.state.paused:
                writer.record(ev.StudyPaused(who=who, why="to reconcile with the labs"))
            return writer.record(ev.StudyResumed(who=who, why=said))

    def _restore(self) -> Restore:
        self._restoration.catch_up()
        if self._restoration.names.restore is None:
            raise RefusedError(409, "This study has not been restored from a backup.")
        return self._restoration.names.restore

    def _key_in(self, name: str) -> str:
        run_id = self._live.ledger.run_id
        found = re.fullmatch(rf"(?:{run_id}-(?:[0-9a-f]+-)?)?({_JOB_KEY})", name.strip().lower())
        if not found or int(found[2]) > len(self._restoration.labs):
            raise RefusedError(
                400,
                f"{quoted(name)} is not a job of this study. Write it as c1-w1-r2-j1, or as the "
                f"lab has it, from {run_id} on.",
            )
        return found[1]

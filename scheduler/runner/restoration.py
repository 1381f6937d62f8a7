"""Keeps a restored study from repeating what its labs did after the backup was taken.

The ledger gives its jobs the same keys again, perhaps with other designs. So a job reaches its lab
only once the operator has said that the lab never had it, and then under a name that is new. The
journal holds the `Restore`, and the name of each job that has been let go since.
"""

import json
import secrets
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path

from lab_adapters.inbox import InboxLab
from lab_adapters.inbox.layout import lay_out
from lab_adapters.lab import Job, JobReport, JobState, Lab
from scheduler.runner.live import LiveStudy
from scheduler.state import events as ev
from scheduler.state.tasks import Measure
from scheduler.state.transitions import replay
from scheduler.state.trials import LabJob
from scheduler.store.database import StoreError
from scheduler.store.journal import DatabaseJournal
from scheduler.store.ledger import Ledger
from scheduler.studyfile.schema import WITHOUT_REAGENTS

_ENTRY = "service/restored"


@dataclass(frozen=True)
class Restore:
    """The latest restore of a study.

    Attributes:
        tag: Random, and part of every later job's name at its lab.
        names: What the labs call the jobs whose designs the backup has.
        running: Those that a lab had begun, so that its adapter can only follow them.
        received: The jobs that the operator found at the labs. None until the operator has said.
    """

    taken_at: str
    tag: str
    names: dict[str, str]
    running: list[str]
    received: list[str] | None = None


class JobNames:
    """The name under which a lab knows each job of a ledger."""

    def __init__(self, ledger: Ledger) -> None:
        self._run_id = ledger.run_id
        self._journal = DatabaseJournal(ledger)
        self._given: dict[str, str] = {}
        self.restore: Restore | None = None
        self.reread()

    def reread(self) -> None:
        if entry := self._journal.get(_ENTRY):
            self.restore = Restore(**entry)

    def store(self, restore: Restore) -> None:
        self._journal.put(_ENTRY, asdict(restore))
        self.restore = restore

    def of(self, key: str) -> str:
        if self.restore is None:
            return f"{self._run_id}-{key}"
        fresh = f"{self._run_id}-{self.restore.tag}-{key}"
        return self.given(key) or self.restore.names.get(key, fresh)

    def given(self, key: str) -> str | None:
        """The name under which a job was let go after the restore, if it was."""
        if key not in self._given and (entry := self._journal.get(self._entry(key))):
            self._given[key] = entry["name"]
        return self._given.get(key)

    def give(self, key: str, name: str) -> None:
        """Let a job go under a name. The first one stands."""
        self._journal.put_if_absent(self._entry(key), {"name": name})

    def _entry(self, key: str) -> str:
        assert self.restore
        return f"{_ENTRY}/{self.restore.tag}/{key}"


def mark_restored(ledger: Ledger, taken_at: datetime) -> bool:
    """Pause a backup's study and put its jobs in doubt, if it can still use reagents."""
    campaigns = ledger.started.source["campaigns"].values()
    if ledger.finished or all(each["lab"]["kind"] in WITHOUT_REAGENTS for each in campaigns):
        return False
    names, events = JobNames(ledger), ledger.events
    # In release 0.1, `labquota run` recorded a job only when it had ended.
    sent = {e.key: names.of(e.key) for e in events if isinstance(e, ev.JobSent | ev.JobEnded)}
    state = replay(events)
    # A job whose designs are settled keeps its name, so that its adapter or lab knows a repeat.
    # One that a lab's capacity may yet split is not settled.
    tasks = (campaign.task for campaign in state.campaigns if not campaign.shape.lab)
    sent |= {task.key: names.of(task.key) for task in tasks if isinstance(task, Measure)}
    states = {event.key: event.state for event in events if isinstance(event, ev.JobSeen)}
    running = [key for key, state in states.items() if state == JobState.RUNNING]
    taken = taken_at.isoformat(timespec="seconds")
    names.store(Restore(taken, secrets.token_hex(4), sent, running))
    if not (state.paused or state.stopping):
        why = f"restored from a backup of {taken}, which ends at event {len(events):,}"
        # The pause stops the deadlines only from now. The service may have been down, and no
        # order has survived, since the last event.
        lost = max(round((datetime.now(UTC) - ledger.entries[-1].at).total_seconds(), 1), 0.0)
        for name in state.plan.campaign_names:
            if state.deadline(name, taken_at):
                ledger.append(ev.DeadlineExtended(name, lost, who="labquota", why=why))
        ledger.append(ev.StudyPaused(who="labquota", why=why))
    return True


class Restoration:
    """Decides which jobs may go to their labs. In a study that was never restored, all may."""

    def __init__(self, live: LiveStudy, labs: dict[str, Lab]) -> None:
        self.names = JobNames(live.ledger)
        self._live, self.labs = live, labs
        self._read_at = len(live.ledger.entries)

    def warning(self) -> str | None:
        """The alert, for as long as the operator has not reconciled."""
        with suppress(StoreError):  # The alert about the database must still get out.
            self.catch_up()
        restore = self.names.restore
        if restore is None or restore.received is not None:
            return None
        return (
            f"The study was restored from a backup of {restore.taken_at}, and its labs may have "
            "had jobs since. None is sent until `labquota reconcile` is told which."
        )

    def withhold(self, job: LabJob) -> JobReport | None:
        """The report that stands in for the lab's, if the lab must not hear of this job."""
        kind = self._live.study.lab_specs[job.campaign].kind
        if self.names.restore is None or kind in WITHOUT_REAGENTS or self.names.given(job.key):
            return None
        self.catch_up()
        restore = self.names.restore
        # A job that falls back into a queue is one that its adapter may start again.
        if job.key in restore.running and job.state not in ("queued", "held", "unknown"):
            return None
        if name := self._same_job_in_inbox(job):
            self.names.give(job.key, name)
        elif restore.received is None:
            message = "the lab may have had it after the backup: use `labquota reconcile`"
            return JobReport(JobState.UNKNOWN, message=message)
        elif job.key in restore.received:
            message = (
                "the lab had a job of this key after the backup; if that one had other designs, "
                "reconcile again without it"
            )
            return JobReport(JobState.UNKNOWN, message=message)
        else:
            self.names.give(job.key, self.names.of(job.key))
        return None

    def catch_up(self) -> None:
        """Another process may have reconciled, and then it has added an event."""
        if self.names.restore and (length := len(self._live.ledger.entries)) != self._read_at:
            self.names.reread()
            self._read_at = length

    def folders(self, lab: Lab, key: str = "") -> Iterator[Path]:
        if isinstance(lab, InboxLab):
            inbox = lab.folder_of(self._live.ledger.run_id).parent
            yield from sorted(inbox.glob(f"{self._live.ledger.run_id}-*{key}"))

    def _same_job_in_inbox(self, job: LabJob) -> str | None:
        """The name of a folder that already holds this very job, well for well."""
        replicates = self._live.study.lab_specs[job.campaign].replicates
        for folder in self.folders(self.labs[job.campaign], job.key):
            batch = lay_out(Job(folder.name, "", job.designs, {}, ()), "", None, replicates).batch
            with suppress(OSError, ValueError, KeyError, TypeError):
                if json.loads((folder / "request.json").read_bytes())["designs"] == batch:
                    return folder.name
        return None

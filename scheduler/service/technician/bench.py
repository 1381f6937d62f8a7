"""A technician's actions on a job: starting it, handing in its results and failing it."""

import hashlib
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from lab_adapters.inbox.lab import InboxLab, with_source
from lab_adapters.inbox.layout import Layout
from lab_adapters.inbox.outgoing import worklist
from lab_adapters.inbox.results import read_results
from lab_adapters.inbox.results.preview import Preview, preview
from lab_adapters.inbox.settings import Format
from lab_adapters.lab import Job, JobReport, JobState
from labquota_base.errors import InputError
from scheduler.runner.jobs import HELD
from scheduler.runner.labs import Labs
from scheduler.runner.live import LiveStudy
from scheduler.runner.readings import checked
from scheduler.service.agents.lab_api import LabApi
from scheduler.service.errors import RefusedError, quoted
from scheduler.service.operator.actions import Action, SettleJob
from scheduler.service.operator.controls import Controls
from scheduler.service.operator.corrections import ranges_of
from scheduler.state import events as ev
from scheduler.state.errors import TransitionError
from scheduler.state.trials import LabJob
from scheduler.store.journal import DatabaseJournal

Files = Mapping[str, bytes]
_NOT_BEGUN = ("sent", JobState.QUEUED)
_OF_AN_INSTRUMENT = {"blocks", "select", "reduce", "key_column"}


@dataclass(frozen=True)
class BenchJob:
    """A copy of a job that has gone to its lab, with its wells.

    Attributes:
        inbox: Its lab, if people run it and no robot does.
        controls: Each control design's values in the campaign's earlier jobs, by readout.
    """

    job: LabJob
    order: Job
    layout: Layout
    inbox: InboxLab | None
    controls: Mapping[str, Mapping[str, list[float]]]

    @property
    def is_open(self) -> bool:
        return self.job.outcome is None

    @property
    def may_start(self) -> bool:
        return bool(self.inbox) and self.job.state in _NOT_BEGUN

    @property
    def worklist(self) -> list[list[str | int]]:
        return worklist(self.order, self.layout)


class Bench:
    """An inbox's job ends as it would through its folder. At any other lab, it is settled."""

    def __init__(self, live: LiveStudy, labs: Labs, controls: Controls, lab_api: LabApi) -> None:
        self._live, self._labs, self._controls, self._lab_api = live, labs, controls, lab_api
        self._journal = DatabaseJournal(live.ledger)

    def job(self, key: str) -> BenchJob:
        """A job that has not been sent has no worklist, since it may yet be changed or declined."""
        with self._live.reading() as state:
            if key not in state.jobs:
                raise RefusedError(404, f"There is no job {quoted(key)}.")
            job = replace(state.jobs[key], readings=state.jobs[key].readings[:])
            campaign = state.campaign(job.campaign)
            present = set(campaign.shape.controls).intersection(job.designs)
            controls = {design: defaultdict[str, list[float]](list) for design in present}
            for (other, well), (_, design) in campaign.control_wells.items():
                if design in present and other != key and state.jobs[other].readings:
                    for readout, value in state.jobs[other].readings[well].values.items():
                        controls[design][readout].append(value)
        if job.sent_at is None and not job.readings:
            raise RefusedError(409, f"{key} is not at a lab, so it has no worklist.")
        order, lab = self._labs.order_of(job), self._labs.adapters[job.campaign]
        if isinstance(lab, InboxLab):
            return BenchJob(job, order, lab.layout_of(order), lab, controls)
        designs, id_field = list(job.designs), self._lab_api.cards[job.campaign].id_field
        factors, repeats = list(order.factors[designs[0]]), self._replicates(job) > 1
        layout = Layout(designs, designs, list(order.readouts), id_field, None, factors, repeats)
        return BenchJob(job, order, layout, None, controls)

    def start(self, key: str, who: str) -> None:
        """Say that a job has been begun, so that nobody else begins it."""
        with self._acting_on(key) as it:
            if not (it.inbox and it.may_start and it.inbox.begin(it.order.key, f"begun by {who}")):
                raise RefusedError(409, f"Do not start {key}: it is begun, held or cancelled.")

    def fail(self, key: str, signed: Action, ran: bool) -> None:
        """End a job that gave nothing. It is charged unless it was never begun."""
        with self._acting_on(key) as it:
            if it.inbox is None:
                outcome: Any = "failed" if ran else "not-run"
                self._controls.perform(SettleJob(job=key, outcome=outcome, **signed.model_dump()))
            elif not ran and it.inbox.has_begun(it.order.key):
                raise RefusedError(409, f"{key} was marked as started, so it is charged as failed.")
            else:
                state = JobState.FAILED if ran else JobState.NOT_RUN
                it.inbox.end(it.order.key, JobReport(state, message=f"{signed.why} ({signed.who})"))

    def format_of(self, it: BenchJob) -> Format:
        """The lab's settings for reading a job's results."""
        if it.inbox:
            return it.inbox.format_of(it.order.key)
        return Format(ranges=dict(ranges_of(self._live.study, it.job.campaign)))

    def preview_as_before(self, it: BenchJob, files: Mapping[Path, bytes]) -> Preview | None:
        """Read files with the choices of the campaign's last upload, if those fit them."""
        if last := self._journal.get(f"service/format/{it.job.campaign}"):
            seen = preview(files, it.layout, self.format_of(it).overridden(last["settings"]), {})
            if not seen.problem and _choices(seen) == last:
                return seen
        return None

    def remember(self, it: BenchJob, seen: Preview) -> None:
        self._journal.put(f"service/format/{it.job.campaign}", _choices(seen))

    def used_for(self, files: Files) -> str | None:
        """A job that these very files have completed. Nothing in a grid says whose it is."""
        digest = _digest(files)
        with self._live.reading() as state:
            uploads = [job.upload for job in state.jobs.values() if job.upload]
        return next((upload.key for upload in uploads if upload.sha256 == digest), None)

    def upload(self, key: str, name: str, data: bytes, signed: Action, **settings: Any) -> int:
        """Complete a job from a file that has every well."""

        def read(it: BenchJob) -> JobReport:
            form = self.format_of(it).overridden(settings)
            try:
                return read_results({Path(name): data}, it.layout, form)
            except InputError as error:
                raise error.at(name) from None

        return self.hand_in(key, {name: data}, read, signed)

    def hand_in(
        self, key: str, files: Files, read: Callable[[BenchJob], JobReport], signed: Action
    ) -> int:
        """Complete a job with what is `read` from files, and return its place in the ledger."""
        names, digest = ", ".join(files), _digest(files)
        events = list[ev.Event]()
        with self._acting_on(key) as it:
            job, by = it.job, signed.model_dump(include={"who", "why"})
            if it.inbox:
                kept = it.inbox.keep(it.order.key, files)
                it.inbox.end(it.order.key, with_source(read(it), kept))
            else:
                report = checked(read(it), it.order)
                # The file needs one row for each design, but the lab's own replicates are paid for.
                extra = max(report.extra_wells - len(job.designs) * (self._replicates(job) - 1), 0)
                events.append(ev.JobSettled(job.campaign, key, report.readings, True, extra, **by))
            events.append(ev.ResultsUploaded(job.campaign, key, names, digest, **by))
            with self._live.writing() as writer:
                if writer.state.jobs[key].upload:
                    raise already_ended(writer.state.jobs[key])
                sequence = max(writer.record(event) for event in events)
        if not it.inbox and job.state in (*_NOT_BEGUN, HELD):  # Or the robot would run it too.
            threading.Thread(target=self._labs.withdraw, args=[job], daemon=True).start()
        return sequence

    @contextmanager
    def _acting_on(self, key: str) -> Iterator[BenchJob]:
        """A job that is at its lab. What its inbox is told goes into the ledger at once."""
        if (it := self.job(key)).inbox and it.job.state == "sent":
            self._labs.follow(key)
        if not it.is_open:
            raise already_ended(it.job)
        try:
            yield it
        except TransitionError as refusal:  # The lab answered meanwhile.
            raise RefusedError(409, str(refusal)) from None
        except InputError as error:
            raise RefusedError(400, str(error)) from None
        finally:
            if it.inbox:
                self._labs.follow(key)

    def _replicates(self, job: LabJob) -> int:
        return self._live.study.lab_specs[job.campaign].replicates


def _digest(files: Files) -> str:
    return hashlib.sha256(b"".join(files.values())).hexdigest()


def _choices(seen: Preview) -> dict[str, Any]:
    """A block's number means the same only in a file that has the same blocks."""
    by_number = any(isinstance(block, int) for block in seen.form.blocks.values())
    labels = [block.label.text for block in seen.candidates] if by_number else []
    return {"settings": seen.form.model_dump(include=_OF_AN_INSTRUMENT), "labels": labels}


def already_ended(job: LabJob) -> RefusedError:
    by = f" with results from {job.upload.who}" if job.upload else ""
    return RefusedError(409, f"{job.key} has already ended{by}. Nothing more was recorded.")

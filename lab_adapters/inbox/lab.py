"""Puts each job in the inbox once, and watches its folder for an answer.

A job's files are first written to a draft folder, which the journal then names. Renaming that
draft is what sends the job, so a job whose draft is gone has been sent, whoever was killed when.
"""

import os
import shutil
import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path, PureWindowsPath
from typing import Any

from lab_adapters.inbox.folder import REQUEST_FILE, Answer, JobFolder, folder_name
from lab_adapters.inbox.layout import Layout, lay_out
from lab_adapters.inbox.outgoing import outgoing_files
from lab_adapters.inbox.results import IncompleteError, may_be_cut_short, read_results
from lab_adapters.inbox.settings import Format, InboxSettings, format_of
from lab_adapters.journal import Entry
from lab_adapters.lab import (
    Health,
    Job,
    JobReport,
    JobState,
    KeyTakenError,
    LabUnreachableError,
    no_such_job,
)
from lab_adapters.registry import LabContext
from lab_adapters.report_json import report_from, report_to_json
from lab_adapters.settings import refuse_misspelt
from labquota_base.errors import InputError
from labquota_base.files import write_atomically

_DRAFTS = ".drafts"
_CUT_SHORT_PATIENCE = 10  # Times `settle`. Editors leave the last line open, but so does a crash.


class InboxLab:
    """A folder with a folder for each job. `docs/reference/inbox.md` gives the protocol."""

    def __init__(self, settings: InboxSettings, context: LabContext) -> None:
        self._settings = settings
        self._context = context
        self._root = context.folder.absolute() / Path(settings.path).expanduser()
        self._unchanged_since: dict[str, tuple[Answer, float]] = {}

    def folder_of(self, key: str) -> Path:
        """Where a job's files are."""
        return self._root / folder_name(key)

    def submit(self, job: Job) -> JobReport:
        if self._entry(job.key, "order") is None:
            with self._reaching():
                self._draft(job)
        order = self._entry(job.key, "order")
        if order is None or tuple(order["layout"]["designs"]) != job.designs:
            raise KeyTakenError(job.key)
        return self.poll(job.key)

    def poll(self, key: str) -> JobReport:
        if (order := self._entry(key, "order")) is None:
            return no_such_job(key)
        if (end := self._entry(key, "end")) is not None:
            return report_from(end)
        folder = JobFolder(self.folder_of(key))
        with self._reaching():
            draft = self._root / _DRAFTS / order["draft"]
            self._send(draft, folder.path)
            if not folder.path.is_dir():
                self._root.stat()  # An inbox that is away as a whole says nothing of one job.
                message = f"its folder {folder.path} is gone; put it back to go on"
                return JobReport(JobState.UNKNOWN, message=message)
            layout = Layout(**order["layout"])
            if error := _wrong_folder(folder, draft, key, layout):
                return _held(folder, error)
            cancelled = self._entry(key, "cancel") is not None
            if cancelled and not (folder.path / "cancel").exists():
                write_atomically(
                    folder.path / "cancel", b"Do not begin this job. See README.txt.\n"
                )
            report = self._look(key, folder, layout)
        if report.state not in (JobState.QUEUED, JobState.RUNNING):
            return self._end(key, report)
        return replace(report, state=JobState.CANCELLING) if cancelled else report

    def cancel(self, key: str) -> JobReport:
        # `running` is optional, so only the lab can say that nothing was begun.
        if self._entry(key, "order") is not None:
            self._context.journal.put_if_absent(f"inbox/cancel/{key}", {})
        return self.poll(key)

    def health(self) -> Health:
        if self._root.exists():
            nearest, message = self._root, f"jobs go to {self._root}"
        elif self._may_create():
            nearest = next(parent for parent in self._root.parents if parent.exists())
            message = f"jobs go to {self._root}, which the first one creates"
        else:
            return Health(False, f"there is no folder {self._root.parent}")
        if not nearest.is_dir() or not os.access(nearest, os.W_OK):
            return Health(False, f"{nearest} is not a folder that can be written to")
        return Health(True, message)

    def layout_of(self, job: Job) -> Layout:
        """Where a job's designs went, or else where they will go."""
        if order := self._entry(job.key, "order"):
            return Layout(**order["layout"])
        settings = self._settings
        return lay_out(job, self._context.id_column, settings.plate, settings.replicates)

    def format_of(self, key: str) -> Format:
        """How a job's results are to be read."""
        return format_of(self._settings, self._answer(key).format_file)

    def begin(self, key: str, note: str) -> bool:
        """Say what a `running` file would. Of all who try, exactly one is told True."""
        self._order(key)
        return self._context.journal.put_if_absent(f"inbox/begun/{key}", {"running": note})

    def has_begun(self, key: str) -> bool:
        return bool(self._entry(key, "begun")) or "running" in self._answer(key).markers

    def keep(self, key: str, files: Mapping[str, bytes]) -> dict[Path, bytes]:
        """Put uploaded files under `raw` in a job's folder."""
        order, folder = self._order(key), JobFolder(self.folder_of(key))
        with self._reaching():
            draft, layout = self._root / _DRAFTS / order["draft"], Layout(**order["layout"])
            self._send(draft, folder.path)
            if folder.path.is_dir() and (wrong := _wrong_folder(folder, draft, key, layout)):
                raise wrong
            return folder.keep({_safe_name(name): data for name, data in files.items()})

    def end(self, key: str, report: JobReport) -> JobReport:
        """End a job as a person says that it ended, unless it already has in another way."""
        self._order(key)
        ended = self._end(key, report)
        if (ended.state, ended.readings) != (report.state, report.readings):
            problem = f"the job {key!r} has already ended as {ended.state.value}"
            raise InputError(problem, "This answer was not used. Any file is kept under raw.")
        return ended

    def _answer(self, key: str) -> Answer:
        folder = JobFolder(self.folder_of(key))
        with self._reaching():
            return folder.answer() if folder.path.is_dir() else Answer({}, {}, None)

    def _order(self, key: str) -> Entry:
        if (order := self._entry(key, "order")) is None:
            raise InputError(f"the inbox has no job {key!r}", "Check the job's key.")
        return order

    def _entry(self, key: str, part: str) -> Entry | None:
        return self._context.journal.get(f"inbox/{part}/{key}")

    def _end(self, key: str, report: JobReport) -> JobReport:
        self._context.journal.put_if_absent(f"inbox/end/{key}", report_to_json(report))
        self._unchanged_since.pop(key, None)
        JobFolder(self.folder_of(key)).remove_note()
        end = self._entry(key, "end")
        assert end is not None
        return report_from(end)

    def _may_create(self) -> bool:
        """A missing parent outside the study's folder is more likely a share that is away."""
        return self._root.parent.is_dir() or self._root.is_relative_to(
            self._context.folder.absolute()
        )

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise LabUnreachableError(f"cannot use {self._root}: {error.strerror}") from None

    def _draft(self, job: Job) -> None:
        layout = self.layout_of(job)
        draft = self._root / _DRAFTS / uuid.uuid4().hex
        self._root.mkdir(parents=self._may_create(), exist_ok=True)
        draft.mkdir(parents=True)
        for name, data in outgoing_files(job, layout).items():
            write_atomically(draft / name, data)
        order = {"draft": draft.name, "layout": asdict(layout)}
        if not self._context.journal.put_if_absent(f"inbox/order/{job.key}", order):
            shutil.rmtree(draft, ignore_errors=True)

    @staticmethod
    def _send(draft: Path, folder: Path) -> None:
        if not draft.exists():
            return
        try:
            draft.rename(folder)
        except OSError:
            if not folder.is_dir():
                raise
            # The draft stays if the folder is another job's, and is sent once that is moved away.
            if JobFolder(draft).request() == JobFolder(folder).request():
                shutil.rmtree(draft, ignore_errors=True)

    def _look(self, key: str, folder: JobFolder, layout: Layout) -> JobReport:
        try:
            answer, begun = folder.answer(), self._entry(key, "begun") or {}
            answer = replace(answer, markers={**answer.markers, **begun})
            if not answer.results and answer.markers.keys() <= {"running"}:
                folder.remove_note()
                state = JobState.RUNNING if answer.markers else JobState.QUEUED
                message = begun.get("running", f"waiting for results in {folder.path}")
                return JobReport(state, message=message)
            if not self._has_settled(key, answer):
                return JobReport(JobState.RUNNING, message="an answer is being written")
            if not answer.results:
                return _without_results(answer.markers)
            kept, form = folder.keep(answer.results), format_of(self._settings, answer.format_file)
            return with_source(read_results(kept, layout, form, "failed" in answer.markers), kept)
        except InputError as error:
            return _held(folder, error)

    def _has_settled(self, key: str, answer: Answer) -> bool:
        """Judged by watching, since the clock of a shared drive may be far from ours."""
        seen = self._unchanged_since.get(key)
        if seen is None or seen[0] != answer:
            seen = self._unchanged_since[key] = answer, time.monotonic()
        cut_short = any(map(may_be_cut_short, answer.results.values()))
        patience = self._settings.settle * (_CUT_SHORT_PATIENCE if cut_short else 1)
        return time.monotonic() - seen[1] >= patience


def _wrong_folder(folder: JobFolder, draft: Path, key: str, layout: Layout) -> InputError | None:
    """Returns an error unless the folder's request.json shows that it was made for this job."""
    if draft.exists():
        remedy = "Move this folder out of the inbox, and the new job will appear in its place."
        return InputError("the folder belongs to another job of this name", remedy, REQUEST_FILE)
    request = folder.request()
    expected = {"job_id": key, "designs": layout.batch, "measurements": layout.readouts}
    if any(request.get(name) != value for name, value in expected.items()):
        remedy = "Put back the job's own file or folder. Until then, no result is taken from here."
        return InputError("the file is missing or is another job's", remedy, REQUEST_FILE)
    return None


def _held(folder: JobFolder, error: InputError) -> JobReport:
    folder.leave_note(str(_named(error)))
    waiting = isinstance(error, IncompleteError)
    message = f"{'waiting' if waiting else 'held'} in {folder.path}: {_named(error)}"
    return JobReport(JobState.RUNNING, message=message, held=not waiting)


def with_source(report: JobReport, kept: Mapping[Path, bytes]) -> JobReport:
    """A report whose message names the raw copies that it was read from."""
    source = f"read from {', '.join(f'raw/{path.parent.name}/{path.name}' for path in kept)}"
    return replace(report, message="; ".join(filter(None, [source, report.message])))


def _without_results(markers: Mapping[str, str]) -> JobReport:
    if "failed" in markers:
        return JobReport(JobState.FAILED, message=markers["failed"] or "the lab gave no reason")
    if "running" in markers:
        return JobReport(JobState.FAILED, message="it was marked not-run after it had begun")
    return JobReport(JobState.NOT_RUN, message=markers["not-run"] or "the lab did not run it")


def _named(error: InputError) -> InputError:
    """The error under the name that the technician knows, and not that of the raw copy."""
    return error.at(error.file and Path(error.file).name)


def _safe_name(filename: str) -> str:
    name = PureWindowsPath(filename).name  # Some browsers send the whole path.
    plain = "".join(each if each.isalnum() or each in "._- " else "_" for each in name)
    return f"upload-{plain[-60:]}".rstrip(". ")


def make(settings: Mapping[str, Any], context: LabContext) -> InboxLab:
    """An inbox. Nothing is created until its first job."""
    checked = InboxSettings.read("inbox", settings)
    refuse_misspelt(checked.ranges, context.readouts, "the inbox lab's 'ranges'")
    refuse_misspelt(checked.blocks, context.readouts, "the inbox lab's 'blocks'")
    return InboxLab(checked, context)

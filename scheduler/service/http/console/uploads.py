"""A results file that the operator hands in for a job."""

import base64
import hashlib
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PureWindowsPath
from typing import Literal

from fastapi import APIRouter, Request, Response
from pydantic import Field

from lab_adapters.inbox.layout import Layout
from lab_adapters.inbox.results import read_results
from lab_adapters.inbox.settings import Format, Reduction
from lab_adapters.lab import JobReport
from labquota_base.errors import InputError
from scheduler.service.errors import RefusedError, quoted
from scheduler.service.http.agent_routes import ok
from scheduler.service.operator.actions import Action, Job, Text
from scheduler.service.service import Service
from scheduler.state import events as ev
from scheduler.state.errors import TransitionError
from scheduler.state.trials import LabJob

router = APIRouter()


class Upload(Action):
    """Complete a job from a CSV or xlsx file with the id and the readouts of every well."""

    job: Job
    filename: Text
    content: str = Field(description="the file, in base64")
    decimal: Literal[".", ","] | None = Field(None, description="if the file leaves it in doubt")
    sheet: Text | None = Field(None, description="if a workbook has several")
    blocks: dict[str, str | int] | None = Field(None, description="the block of each readout")
    key_column: Text | None = Field(None, description="if a list has several that name its rows")
    select: dict[str, str | float] | None = Field(None, description="the rows to keep, by column")
    reduce: Reduction | None = Field(None, description="if a well has several values")


@router.post("/api/actions/upload-results", tags=["operator"])
def upload_results(request: Request, upload: Upload) -> Response:
    """Complete a job that is at a lab from a results file."""
    try:
        data = base64.b64decode(upload.content, validate=True)
    except ValueError:
        raise RefusedError(400, "content: It must be the file in base64.") from None
    return ok(sequence=take_upload(request.app.state.service, upload, data))


def take_upload(service: Service, upload: Upload, data: bytes) -> int:
    """Complete the job, and return the upload's place in the ledger.

    An inbox reads the file as if it lay in the job's folder. At any other lab, it settles the job.
    """
    with service.live.reading() as state:
        if (job := state.jobs.get(upload.job)) is None:
            raise RefusedError(404, f"There is no job {quoted(upload.job)}.")
        if state.job(job.campaign) is not job or job.sent_at is None:
            raise RefusedError(409, f"{job.key} is not at a lab.")
    name = PureWindowsPath(upload.filename).name  # Some browsers send the whole path.
    settings = upload.model_dump(include=set(Format.model_fields), exclude_none=True)
    signed, events = {"who": upload.who, "why": upload.why}, list[ev.Event]()
    try:
        if (lab := service.live.study.lab_specs[job.campaign]).kind == "inbox":
            service.labs.hand_in(job, name, data, **settings)
        else:
            report = _report(service, job, data, Format(**settings))
            # The file needs one row for each design, but the lab's own replicates are paid for.
            paid = len(job.designs) * (lab.replicates - 1)
            readings, extra = report.readings, max(report.extra_wells - paid, 0)
            events.append(ev.JobSettled(job.campaign, job.key, readings, True, extra, **signed))
    except InputError as error:
        raise RefusedError(400, str(error.at(name))) from None
    digest = hashlib.sha256(data).hexdigest()
    events.append(ev.ResultsUploaded(job.campaign, job.key, name, digest, **signed))
    try:
        with service.live.writing() as writer:
            return max(writer.record(event) for event in events)
    except TransitionError as refusal:  # The lab answered meanwhile.
        raise RefusedError(409, str(refusal)) from None


def _report(service: Service, job: LabJob, data: bytes, form: Format) -> JobReport:
    designs, readouts = list(job.designs), list(service.live.campaigns[job.campaign].readouts)
    layout = Layout(designs, designs, readouts, service.lab_api.cards[job.campaign].id_field, None)
    lab = service.live.study.lab_specs[job.campaign]
    layout = replace(layout, lab_replicates=lab.replicates > 1)
    with suppress(InputError):  # Another package's adapter may mean something else by `ranges`.
        form = form.overridden(lab.model_dump(include={"ranges"}))
    return read_results({Path("upload"): data}, layout, form)

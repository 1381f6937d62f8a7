"""A job's worklist and its results file, for a program in the technician's place."""

import base64
from pathlib import PureWindowsPath
from typing import Literal

from fastapi import APIRouter, Request, Response
from pydantic import Field

from lab_adapters.inbox.settings import Format, Reduction
from labquota_base.tables.writing import csv_bytes
from scheduler.service.errors import RefusedError
from scheduler.service.http.agent_routes import ok
from scheduler.service.operator.actions import Action, Job, Text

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


@router.get("/api/jobs/{key}/worklist", tags=["technician"], response_class=Response)
def worklist(request: Request, key: str) -> Response:
    """The worklist of a job that has gone to its lab, as CSV with a row for each well."""
    rows = request.app.state.service.bench.job(key).worklist
    return Response(csv_bytes(rows), media_type="text/csv")


@router.post("/api/actions/upload-results", tags=["technician"])
def upload_results(request: Request, upload: Upload) -> Response:
    """Complete a job that is at a lab from a results file."""
    try:
        data = base64.b64decode(upload.content, validate=True)
    except ValueError:
        raise RefusedError(400, "content: It must be the file in base64.") from None
    name = PureWindowsPath(upload.filename).name  # Some browsers send the whole path.
    settings = upload.model_dump(include=set(Format.model_fields), exclude_none=True)
    bench = request.app.state.service.bench
    return ok(sequence=bench.upload(upload.job, name, data, upload, **settings))

"""The list of lab jobs, each job's page and its worklist."""

import codecs
from dataclasses import replace
from typing import Literal

from fastapi import Response

from labquota_base.tables.writing import csv_bytes, workbook_bytes
from scheduler.service.errors import RefusedError
from scheduler.service.http.console.jobs import plates
from scheduler.service.http.console.pages import PRIVATE, Visit, Visiting, pages
from scheduler.service.http.console.paging import PageNumber, paged

_XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"

router = pages("technician", "operator", "viewer")


@router.get("/jobs")
def job_list(visit: Visiting, page: PageNumber = 1) -> Response:
    service = visit.service
    with service.live.reading() as state:
        current = [replace(job) for job in map(state.job, service.live.campaigns) if job]
        ended = [job for job in reversed(state.jobs.values()) if job.outcome]
        phase = "ended" if state.ended else "paused" if state.paused else ""
    sent = sorted((job for job in current if job.sent_at), key=lambda job: job.sent_at or job.since)
    at_lab = [service.bench.job(job.key) for job in sent]
    if visit.role == "technician":  # The reason for declining a round may be about the agents.
        ended = [job for job in ended if job.outcome != "declined"]
    ended.sort(key=lambda job: job.since, reverse=True)
    return visit.page(
        "jobs/list.html",
        by_hand=[it for it in at_lab if it.inbox],
        by_robot=[it for it in at_lab if not it.inbox],
        coming=[job for job in current if not job.sent_at],
        ended=paged(ended, page, 25),
        phase=phase,
    )


@router.get("/jobs/{key}")
def show_job(visit: Visiting, key: str) -> Response:
    return job_page(visit, key)


def job_page(visit: Visit, key: str, code: int = 200, error: str = "") -> Response:
    try:
        it = visit.service.bench.job(key)
    except RefusedError as refusal:
        if refusal.status == 404:
            raise
        return visit.page("jobs/unsent.html", code, error, job=visit.service.overview.job(key))
    readouts = it.layout.readouts if it.job.readings else []
    maps = {name: plates.of_readings(it.layout, it.job.readings, name) for name in readouts}
    drawn = plates.plates_of(it.layout)
    return visit.page("jobs/job.html", code, error, it=it, plates=drawn, maps=maps)


@router.get("/jobs/{key}/worklist")
def worklist(visit: Visiting, key: str, format: Literal["csv", "xlsx"] = "csv") -> Response:
    rows = visit.service.bench.job(key).worklist
    headers = PRIVATE | {"Content-Disposition": f'attachment; filename="worklist-{key}.{format}"'}
    if format == "xlsx":
        return Response(workbook_bytes("Worklist", rows), 200, headers, _XLSX)
    data = csv_bytes(rows)
    # Excel needs the mark to read accents, and instruments are best without it.
    return Response(data if data.isascii() else codecs.BOM_UTF8 + data, 200, headers, "text/csv")

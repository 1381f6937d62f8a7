"""The list of lab jobs."""

from fastapi import Response

from scheduler.service.http.console.pages import Visiting, pages

router = pages("technician", "operator", "viewer")


@router.get("/jobs")
def job_list(visit: Visiting) -> Response:
    return visit.page("jobs/list.html", jobs=visit.service.overview.jobs()[::-1][:50])

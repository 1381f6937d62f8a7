"""The pages that say where a study stands."""

from fastapi import APIRouter, Request, Response
from starlette.datastructures import FormData

from scheduler.reports.agent_styles import marks_of
from scheduler.reports.page import render_report
from scheduler.reports.replay import Document
from scheduler.service.http.agent_routes import ok
from scheduler.service.http.console.pages import PRIVATE, Visit, Visiting, pages, render
from scheduler.service.service import Service

router = pages("operator", "viewer")
panels = APIRouter(prefix="/api/dashboard", include_in_schema=False)  # As release 0.1 had them.


@router.get("/")
def now(visit: Visiting) -> Response:
    return visit.page("operator/now.html", **_now(visit.service))


@router.get("/results")
def results(visit: Visiting) -> Response:
    return visit.page("operator/results.html", drawn=visit.request.app.state.figures.latest())


@router.get("/results/report.html")
def saved_report(visit: Visiting) -> Response:
    html = render_report(visit.request.app.state.figures.current().facts)
    saved = {"Content-Disposition": 'attachment; filename="report.html"'}
    return Response(html, headers=PRIVATE | saved, media_type="text/html")


@panels.get("/now")
def now_panel(request: Request) -> Response:
    visit = Visit(request, request.scope["holder"].role, FormData())
    context, jobs = _now(visit.service), visit.service.overview.jobs()
    status, campaigns = context["status"], visit.service.live.campaigns
    choices = {
        "campaign": list(campaigns),
        "agent": [agent["name"] for agent in status["agents"]],
        "job": [job["key"] for job in reversed(jobs)],
        "readouts": {job["key"]: campaigns[job["campaign"]].readouts for job in jobs},
    }
    html = render("operator/panel.html", visit=visit, **context)
    known = {key: status[key] for key in ("study", "events", "time")}
    return ok(role=visit.role, html=html, choices=choices, **known)


@panels.get("/figures")
def figures_panel(request: Request, shown: int = 0) -> Response:
    drawn = request.app.state.figures.latest()
    return ok(events=drawn.events, html=None if drawn.events == shown else drawn.html)


@panels.get("/report")
def report_panel(request: Request) -> Response:
    return ok(html=render_report(request.app.state.figures.current().facts))


def _now(service: Service) -> Document:
    status = service.overview.status()
    return {"status": status, "marks": marks_of(agent["name"] for agent in status["agents"])}

"""The pages that say where a study stands, and what has been done to it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from functools import lru_cache

from fastapi import APIRouter, Request, Response
from starlette.datastructures import FormData

from scheduler.reports.agent_styles import marks_of
from scheduler.reports.page import render_report
from scheduler.reports.replay import Document
from scheduler.service.http.agent_routes import ok
from scheduler.service.http.console.operator.recent import SlowParts
from scheduler.service.http.console.pages import PRIVATE, Visit, Visiting, pages, render
from scheduler.service.http.console.paging import PageNumber, paged
from scheduler.state import events as ev
from scheduler.store.ledger import Entry

router = pages("operator", "viewer")
panels = APIRouter(prefix="/api/dashboard", include_in_schema=False)  # As release 0.1 had them.

_marks = lru_cache(4)(marks_of)


@router.get("/")
def now(visit: Visiting) -> Response:
    return visit.page("operator/now.html", **_now(visit))


@router.get("/results")
def results(visit: Visiting) -> Response:
    figures = slow_parts(visit.request).figures
    drawn = figures.latest(patience=5)
    return visit.page("operator/results/results.html", drawn=drawn, behind=figures.is_behind)


@router.get("/results/report.html")
def saved_report(visit: Visiting) -> Response:
    html = render_report(slow_parts(visit.request).figures.current().facts)
    saved = {"Content-Disposition": 'attachment; filename="report.html"'}
    return Response(html, headers=PRIVATE | saved, media_type="text/html")


@router.get("/results/quotas")
def quotas(visit: Visiting, agent: str = "", campaign: str = "", page: PageNumber = 1) -> Response:
    live = visit.service.live
    with live.reading() as state:
        agents = state.plan.agents
    found = paged(_decisions(live.entries(), campaign), page, 25)
    return visit.page("operator/results/quotas.html", found=found, agents=agents, agent=agent)


@router.get("/log")
def log(visit: Visiting, text: str = "", page: PageNumber = 1) -> Response:
    return visit.page("operator/log.html", found=paged(visit.service.action_log.search(text), page))


@panels.get("/now")
def now_panel(request: Request) -> Response:
    visit = Visit(request, request.scope["holder"].role, FormData())
    context, jobs = _now(visit), visit.service.overview.jobs()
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
    drawn = slow_parts(request).figures.current()
    return ok(events=drawn.events, html=None if drawn.events == shown else drawn.html)


@panels.get("/report")
def report_panel(request: Request) -> Response:
    return ok(html=render_report(slow_parts(request).figures.current().facts))


def slow_parts(request: Request) -> SlowParts:
    parts: SlowParts = request.app.state.slow_parts
    return parts


def standing(visit: Visit, status: Document) -> Document:
    """What a template needs to show the agents' standing. A final verdict is never an old one."""
    recent = slow_parts(visit.request).verdict
    verdict = (None if status["ending"] else recent.latest()) or recent.current()
    marks = _marks(tuple(agent.name for agent in verdict.agents))
    return {"verdict": verdict, "scale": verdict.scale, "marks": marks}


def _decisions(entries: Sequence[Entry], campaign: str) -> Iterator[tuple[datetime, ev.Decision]]:
    """Each round and rest, newest first, with the quotas that the operator set in it."""
    overrides = defaultdict[str, list[ev.QuotaOverridden]](list)
    for _, at, event in reversed(entries):
        if isinstance(event, ev.QuotaOverridden):
            overrides[event.campaign].insert(0, event)
        elif isinstance(event, ev.Decision) and campaign in ("", event.campaign):
            if isinstance(event, ev.RoundOpened) and (later := overrides.pop(event.campaign, None)):
                quotas = event.quotas | {each.agent: each.quota for each in later}
                reasons = {each.agent: f"set by {each.who}: {each.why}" for each in later}
                event = replace(event, quotas=quotas, reasons=event.reasons | reasons)
            yield at, event


def _now(visit: Visit) -> Document:
    status, labs = visit.service.overview.progress(), visit.service.live.study.lab_specs
    alerted = {alert["subject"] for alert in status["alerts"]}
    to_run = [
        job
        for job in (campaign["job"] for campaign in status["campaigns"])
        if job and labs[job["campaign"]].kind == "inbox" and job["key"] not in alerted
        if job["state"] in ("sent", "queued")
    ]
    needs = len(status["alerts"]) + len(to_run) + (status["state"] == "paused")
    context = {"status": status, "to_run": to_run, "needs": needs, **standing(visit, status)}
    forecast = slow_parts(visit.request).forecast
    latest = forecast.latest() if "stop" in status["actions"] else None
    return context | {"forecast": latest, "forecast_failed": forecast.has_failed}

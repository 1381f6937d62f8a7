"""The dashboard's routes.

Its page is open to all and holds no data. The script fetches those from under /api, with the token
in a header. No cookie is ever set, so another site has no credential to ride on.
"""

import base64
from functools import partial
from importlib.resources import files

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse

from scheduler.reports.agent_styles import marks_of
from scheduler.reports.page import environment, render_report
from scheduler.reports.replay import Document
from scheduler.service.errors import RefusedError
from scheduler.service.http.agent_routes import ok
from scheduler.service.http.console.api_page import operations_of
from scheduler.service.http.console.figures import FigureCache
from scheduler.service.http.console.forms import FORMS, choices_of
from scheduler.service.http.console.uploads import Upload, take_upload
from scheduler.service.service import Service

RECENT = 10

_PRIVATE = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; connect-src 'self'; "
    "style-src 'unsafe-inline'; img-src data:; form-action 'none'; base-uri 'none'; "
    "frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}


def dashboard_routes(service: Service) -> APIRouter:
    """The dashboard, its data, uploads, and the page that describes the API."""
    router, figures = APIRouter(), FigureCache(service)
    script = (files("scheduler.service.http.console") / "static" / "dashboard.js").read_bytes()
    unlisted = partial(router.get, include_in_schema=False)

    @unlisted("/")
    async def home() -> Response:
        return RedirectResponse("dashboard")  # Relative, as a proxy may add a prefix.

    @unlisted("/dashboard")
    def page() -> Response:
        return _page(_render("dashboard.html", forms=FORMS))

    @unlisted("/dashboard.js")
    async def page_script() -> Response:
        return Response(script, headers=_PRIVATE, media_type="text/javascript")

    @unlisted("/docs")
    def api_page(request: Request) -> Response:
        schema = request.app.openapi()
        return _page(_render("api.html", info=schema["info"], groups=operations_of(schema)))

    @unlisted("/api/dashboard/now")
    def now(request: Request) -> Response:
        role, overview = request.scope["holder"].role, service.overview
        status, jobs = overview.status(), overview.jobs()
        html = _render(
            "now.html",
            status=status,
            jobs=_jobs_to_show(status, jobs),
            actions=overview.interventions()[::-1][:RECENT],
            marks=marks_of(agent["name"] for agent in status["agents"]),
            operator=role == "operator",
        )
        known = {key: status[key] for key in ("study", "events", "time")}
        return ok(role=role, html=html, choices=choices_of(service, status, jobs), **known)

    @unlisted("/api/dashboard/figures")
    def latest_figures(shown: int = 0) -> Response:
        drawn = figures.latest()
        return ok(events=drawn.events, html=None if drawn.events == shown else drawn.html)

    @unlisted("/api/dashboard/report")
    def report() -> Response:
        return ok(html=render_report(figures.current().facts))

    @router.post("/api/actions/upload-results", tags=["operator"])
    def upload_results(upload: Upload) -> Response:
        """Complete a job that is at a lab from a results file."""
        try:
            data = base64.b64decode(upload.content, validate=True)
        except ValueError:
            raise RefusedError(400, "content: It must be the file in base64.") from None
        return ok(sequence=take_upload(service, upload, data))

    return router


def _jobs_to_show(status: Document, jobs: list[Document]) -> list[Document]:
    """Those under way, then the latest: a quick lab must not push a slow one's job off the list."""
    under_way = {each["job"]["key"]: each["job"] for each in status["campaigns"] if each["job"]}
    ended = [job for job in reversed(jobs) if job["key"] not in under_way]
    return [*under_way.values(), *ended[:RECENT]]


def _render(template: str, **context: object) -> str:
    return environment("scheduler.service.http.console").get_template(template).render(context)


def _page(html: str) -> Response:
    return Response(html, headers=_PRIVATE, media_type="text/html")

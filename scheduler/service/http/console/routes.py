"""The console's routes, and the ways in and out of it."""

import re
from importlib.resources import files
from urllib.parse import quote

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse

from scheduler.service.errors import RefusedError
from scheduler.service.http.console import sessions
from scheduler.service.http.console.api_page import operations_of
from scheduler.service.http.console.jobs import api as job_api
from scheduler.service.http.console.jobs import forms as job_forms
from scheduler.service.http.console.jobs import routes as jobs
from scheduler.service.http.console.operator import acting, readings, trials, watching
from scheduler.service.http.console.pages import NAVIGATION, PRIVATE, page, root_of
from scheduler.service.service import Service

_SCRIPT = (files("scheduler.service.http.console") / "static" / "dashboard.js").read_bytes()

entrance = APIRouter(include_in_schema=False)
ROUTERS = [entrance, watching.router, watching.panels, acting.router]
ROUTERS += [jobs.router, job_forms.router, job_api.router]
ROUTERS += [readings.router, trials.router, trials.private]


@entrance.get("/")
@entrance.get("/dashboard/")
async def to_dashboard(request: Request) -> Response:
    return RedirectResponse(f"{root_of(request)}dashboard")


@entrance.get("/dashboard")
def dashboard(request: Request) -> Response:
    for role in sessions.ROLES:
        if sessions.signed_in(request.app.state.service, role, request.cookies):
            return _home(request, role)
    return page(request, "sign_in.html", error="", wanted="")


@entrance.get("/dashboard/technician/")
async def to_jobs(request: Request) -> Response:
    return _home(request, "technician")


@entrance.post("/dashboard/sign-in")
async def sign_in(request: Request) -> Response:
    service: Service = request.app.state.service
    async with request.form() as form:
        typed, wanted = (str(form.get(name, "")) for name in ("token", "wanted"))
    # A whole link is easily pasted, and so are the quotes and the comma of the links file.
    holder = service.keyring.holder(re.sub(r".*token=|[^A-Za-z0-9]", "", typed))
    if holder is None or holder.role not in sessions.ROLES:
        problem = "This is not the token of the operator, a viewer or the technician."
        raise RefusedError(401, f"{problem} It may have been replaced.")
    response = _home(request, holder.role)
    if sessions.role_of(wanted) == holder.role:
        address = quote(wanted[1:].rstrip("?"), safe="/?&=%+")
        response = RedirectResponse(root_of(request) + address, 303)
    response.set_cookie(
        sessions.cookie_name(service, holder.role),
        sessions.session(service, holder.role),
        path=None,  # The browser then takes this page's folder, with whatever prefix it has.
        secure=request.headers.get("origin", "").startswith("https:"),
        httponly=True,
    )
    return response


@entrance.post("/dashboard/sign-out")
async def sign_out(request: Request) -> Response:
    """Leave no role and no name behind, since the next person may use the same screen."""
    service, response = request.app.state.service, RedirectResponse("../dashboard", 303)
    for role in sessions.ROLES:
        response.set_cookie(sessions.cookie_name(service, role), max_age=0, path=None)
    for use in ("name", "news"):
        response.delete_cookie(sessions.cookie_name(service, use))
    return response


@entrance.get("/dashboard.js")
async def script() -> Response:
    return Response(_SCRIPT, headers=PRIVATE, media_type="text/javascript")


@entrance.get("/docs")
def api_page(request: Request) -> Response:
    schema = request.app.openapi()
    return page(request, "api.html", info=schema["info"], groups=operations_of(schema))


def _home(request: Request, role: str) -> Response:
    first = next(iter(NAVIGATION[role]))
    return RedirectResponse(f"{root_of(request)}dashboard/{role}/{first}", 303)

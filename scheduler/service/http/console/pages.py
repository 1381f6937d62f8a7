"""What every page of the console is made with: its router, its visit and its rendering.

Every address in a page is relative, because a proxy may add a prefix to the path.
"""

import sys
import zlib
from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Annotated
from urllib.parse import quote, unquote, urlencode

from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import RedirectResponse
from starlette.datastructures import FormData

from scheduler.reports.page import environment
from scheduler.service.errors import RefusedError
from scheduler.service.http.console import sessions
from scheduler.service.service import Service

PRIVATE = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; connect-src 'self'; "
    "style-src 'unsafe-inline'; img-src data:; form-action 'self'; base-uri 'none'; "
    "frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}
_WATCHED = {
    "": "Now",
    "jobs": "Jobs",
    "readings": "Readings",
    "trials": "Trials",
    "agents": "Agents",
    "results": "Results",
    "log": "Log",
}
NAVIGATION = {
    "operator": _WATCHED | {"actions": "Actions", "links": "Links"},
    "viewer": _WATCHED,
    "technician": {"jobs": "Jobs"},
}


def render(template: str, **context: object) -> str:
    return environment("scheduler.service.http.console").get_template(template).render(context)


def page(request: Request, template: str, code: int = 200, **context: object) -> Response:
    html = render(template, root=root_of(request), **context).encode(errors="replace")
    version = f"{zlib.crc32(html):x}"
    if request.headers.get("x-refresh") == version:  # An open tab already shows this.
        return Response(None, 204, PRIVATE)
    return Response(html, code, PRIVATE | {"X-Version": version}, "text/html")


def root_of(request: Request) -> str:
    """The way from a request's page to the root of the service."""
    path: str = request.scope["path"]
    return "../" * (path.count("/") - 1) or "./"


@dataclass
class Visit:
    """One request of a signed-in person. Templates know it as `visit`.

    Attributes:
        form: What a POST sent. A form that is shown again is filled in from it.
    """

    request: Request
    role: str
    form: FormData

    @property
    def service(self) -> Service:
        service: Service = self.request.app.state.service
        return service

    @property
    def path(self) -> str:
        """The page's path below its role's."""
        path: str = self.request.scope["path"]
        return path.removeprefix(f"/dashboard/{self.role}/")

    @property
    def acts(self) -> bool:
        """Whether it may be offered any form."""
        return self.role != "viewer"

    @property
    def who(self) -> str:
        """The name in the form that was sent, or else in this browser's last one."""
        return self.text("who") or self._cookie("name")

    @property
    def form_token(self) -> str:
        return sessions.form_token(self.service, self.role)

    def text(self, name: str) -> str:
        """A field of the form, without the spaces around it."""
        return value.strip() if isinstance(value := self.form.get(name), str) else ""

    def asked(self, name: str) -> str:
        """A part of the page's query."""
        return self.request.query_params.get(name, "")

    def url(self, path: str = "", /, **query: object) -> str:
        """The address of one of this role's pages. Empty parts of the query are left out."""
        given = urlencode({name: each for name, each in query.items() if each not in (None, "")})
        address = f"{root_of(self.request)}dashboard/{self.role}/{quote(path)}"
        return f"{address}?{given}" if given else address

    def page(self, template: str, code: int = 200, error: str = "", **context: object) -> Response:
        """Render a template that extends layout.html, which shows any `error` at its top."""
        news = "" if "x-refresh" in self.request.headers else self._cookie("news")
        shared = {"visit": self, "navigation": NAVIGATION[self.role], "error": error, "news": news}
        response = page(self.request, template, code, **shared, **context)
        if news:
            response.delete_cookie(sessions.cookie_name(self.service, "news"))
        return response

    def done(self, news: str, url: str) -> Response:
        """End a POST: go on to a `url` of `self.url`, say the news there, and remember the name."""
        response = RedirectResponse(url, 303)
        for use, text in (("news", news), ("name", self.who)):
            name = sessions.cookie_name(self.service, use)
            response.set_cookie(name, quote(text[:300]), httponly=True)
        return response

    def _cookie(self, use: str) -> str:
        return unquote(self.request.cookies.get(sessions.cookie_name(self.service, use), ""))


async def _visit(request: Request) -> AsyncIterator[Visit]:
    if (role := sessions.role_of(request.scope["path"])) is None:
        raise RefusedError(404, "There is no such page.")
    if request.scope["holder"] is None:
        raise RefusedError(401, f"Sign in to see the {role}'s pages.")
    # The guard has limited the size of the whole.
    async with request.form(max_fields=100_000, max_part_size=sys.maxsize) as form:
        visit = Visit(request, role, form)
        if request.method != "GET" and not sessions.matches(visit.text("_form"), visit.form_token):
            raise RefusedError(403, "This form is out of date, or came from another site.")
        yield visit


Visiting = Annotated[Visit, Depends(_visit)]


def pages(*roles: str) -> APIRouter:
    """A router for pages that only these roles may use. A viewer may never send a form."""

    async def admit(visit: Visiting) -> None:
        if visit.role not in roles or (visit.request.method != "GET" and not visit.acts):
            raise RefusedError(403, f"This is not for the {visit.role}.")

    return APIRouter(
        prefix="/dashboard/{role}", dependencies=[Depends(admit)], include_in_schema=False
    )


def is_page(path: str) -> bool:
    return path.startswith("/dashboard/")


def refusal_page(request: Request, code: int, message: str) -> Response:
    """A refusal as a person sees it. Whoever is not signed in may do so there."""
    role, holder = sessions.role_of(request.scope["path"]), request.scope.get("holder")
    if code == 401:
        wanted = f"{request.scope['path']}?{request.url.query}" if request.method == "GET" else ""
        return page(request, "sign_in.html", code, error=message, wanted=wanted)
    if role and holder:
        return Visit(request, role, FormData()).page("refused.html", code, message)
    return page(request, "refused.html", code, error=message)

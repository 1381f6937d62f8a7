"""Checks a request's secret, rate and size before anything reads its body."""

import math
import re
import time
from collections.abc import Hashable

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from labquota_base.errors import LabquotaError
from scheduler.service.access.keys import Holder
from scheduler.service.errors import RefusedError
from scheduler.service.http.console import sessions
from scheduler.service.http.console.pages import is_page, refusal_page
from scheduler.service.http.health import STOPPING, ProcessHealth
from scheduler.service.service import Service

MAX_BODY = 2**20
MAX_UPLOAD = 16 * 2**20  # A deliverable of 4 MiB grows when it is escaped as JSON.
BURST_SECONDS = 4
MCP = ("/mcp", "/mcp/")
GUARDED = ("/v1/", "/api/", "/metrics", "/mcp")
UNAVAILABLE = "The service cannot use its database now. Nothing is lost: try again shortly."

_UPLOADS = (*MCP, "/v1/deliverables", "/api/actions/settle-job", "/api/actions/upload-results")
_PROBES = ("/healthz", "/readyz")  # Never throttled, lest a flood get the service restarted.
# The first pattern that matches a request's method and path says whose secret it needs.
_ROLES = {
    r"\S+ /api/verifier/.*": ("operator", "verifier"),
    r"\S+ /metrics.*": ("metrics", "viewer", "operator"),
    r"GET /api/jobs/[^/]+/worklist|POST /api/actions/upload-results": ("operator", "technician"),
    r"GET /api/jobs(/[^/]+)?": ("operator", "viewer", "technician"),
    r"GET /api/(?!links$).*": ("operator", "viewer"),
    r"\S+ /api/.*": ("operator",),
    r"\S+ /v1/agent/.*": ("agent",),
    r".*": ("trial",),
}
_MOST_BUCKETS = 50_000
_RPC_INVALID_REQUEST = -32600


def refusal(status: int, message: str, retry_after: int = 1, rpc: bool = False) -> JSONResponse:
    """The one shape that every refusal has, or with `rpc` the one that an MCP client can show."""
    headers = {"Retry-After": str(retry_after)} if status in (429, 503) else {}
    headers |= {"WWW-Authenticate": "Bearer"} if status == 401 else {}
    text = message.encode(errors="backslashreplace").decode()
    if rpc:
        error = {"code": _RPC_INVALID_REQUEST, "message": text}
        return JSONResponse({"jsonrpc": "2.0", "id": None, "error": error}, status, headers)
    return JSONResponse({"ok": False, "error": text}, status, headers)


class RateLimit:
    """A token bucket for each caller."""

    def __init__(self, per_second: float) -> None:
        self.per_second = per_second
        self._size = max(per_second * BURST_SECONDS, 1)
        self._buckets: dict[Hashable, tuple[float, float]] = {}

    def allows(self, caller: Hashable) -> bool:
        if len(self._buckets) > _MOST_BUCKETS:
            self._buckets.clear()
        now = time.monotonic()
        tokens, then = self._buckets.get(caller, (self._size, now))
        tokens = min(tokens + (now - then) * self.per_second, self._size)
        self._buckets[caller] = tokens - (tokens >= 1), now
        return tokens >= 1


class Guard:
    """Puts the secret's `Holder` in `scope["holder"]`, and takes a link's secret out of the path.

    It guards /t and `GUARDED`. A page of the console gets the holder of its session, and checks
    that itself. Any other path is open, within the limits of size and rate.
    """

    def __init__(self, app: ASGIApp, service: Service, health: ProcessHealth) -> None:
        self._app = app
        self._service = service
        self._health = health
        self._rate = RateLimit(service.live.study.service.requests_per_second)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and scope["path"] not in _PROBES:
            try:
                scope.update(await self._admit(scope))  # In place: `Timing` reads the route there.
                receive = await _within_limit(scope, receive)
            except RefusedError as refused:
                pause = math.ceil(1 / self._rate.per_second)
                rpc = scope["path"].endswith(MCP)
                why = refused.status, str(refused)
                response = (
                    refusal_page(Request(scope), *why)
                    if is_page(scope["path"])
                    else refusal(*why, pause, rpc)
                )
                await response(scope, receive, send)
                return
        await self._app(scope, receive, send)

    async def _admit(self, scope: Scope) -> Scope:
        path, by_link = scope["path"], scope["path"].startswith("/t/")
        if by_link:
            secret, _, rest = path.removeprefix("/t/").partition("/")
            path = "/" + rest.lstrip("/")
        else:
            scheme, _, secret = Headers(scope=scope).get("authorization", "").partition(" ")
            secret = secret.strip() if scheme.lower() == "bearer" else ""
        guarded = by_link or path.startswith(GUARDED)
        address = (scope.get("client") or ("",))[0]
        on_page = is_page(scope["path"])

        def find_holder() -> Holder | None:
            if on_page:
                cookies = Request(scope).cookies
                return sessions.signed_in(self._service, sessions.role_of(path), cookies)
            return self._service.keyring.holder(secret)

        if not self._rate.allows(find_holder() or (address, guarded)):
            raise RefusedError(
                429,
                f"Too many requests: the limit is {self._rate.per_second:g} a second. "
                "Wait a moment, and try again.",
            )
        if (guarded or on_page) and self._service.live.shared:
            try:
                await run_in_threadpool(self._catch_up)
            except LabquotaError:
                if path != "/metrics":  # They are needed most when something is wrong.
                    raise RefusedError(503, UNAVAILABLE) from None
        if path == "/v1/quota" and self._health.turns_waits_away:
            raise RefusedError(503, STOPPING)
        holder = find_holder()
        if guarded:
            _check_role(holder, by_link, scope["method"], path)
            # Such bodies are always JSON, though `curl -d` and urllib call them a form.
            headers = [header for header in scope["headers"] if header[0] != b"content-type"]
            scope = {**scope, "headers": [*headers, (b"content-type", b"application/json")]}
        return {**scope, "path": path, "raw_path": path.encode(errors="replace"), "holder": holder}

    def _catch_up(self) -> None:
        """A secret that another process has replaced must stop working here at once."""
        self._service.live.refresh()
        self._service.keyring.update()


def _check_role(holder: Holder | None, by_link: bool, method: str, path: str) -> None:
    if holder is None or (by_link and holder.role != "trial"):
        raise RefusedError(401, "This link or token is missing, wrong or has been replaced.")
    if by_link and not path.startswith("/v1/") and path not in (*MCP, "/health", "/openapi.json"):
        raise RefusedError(403, "A trial's link serves /mcp and the routes under /v1.")
    asked = f"{method} {path}"
    roles = next(roles for route, roles in _ROLES.items() if re.fullmatch(route, asked, re.DOTALL))
    if holder.role not in roles:
        raise RefusedError(403, f"This needs the secret of the {' or the '.join(roles)}.")


async def _within_limit(scope: Scope, receive: Receive) -> Receive:
    """Read the body, unless it is too large, and return a way to read it again."""
    from_form = is_page(scope["path"]) and scope["holder"]
    limit = MAX_UPLOAD if from_form or scope["path"] in _UPLOADS else MAX_BODY
    too_large = RefusedError(413, f"The request is too large: the limit is {limit:,} bytes.")
    declared = Headers(scope=scope).get("content-length", "")
    if declared.isdecimal() and int(declared) > limit:
        raise too_large
    body = bytearray()
    while True:
        message = await receive()
        if message["type"] != "http.request":
            raise RefusedError(400, "The request was cut short.")
        body += message.get("body", b"")
        if len(body) > limit:
            raise too_large
        if not message.get("more_body"):
            break
    unread: list[Message] = [{"type": "http.request", "body": bytes(body)}]

    async def again() -> Message:
        return unread.pop() if unread else await receive()

    return again

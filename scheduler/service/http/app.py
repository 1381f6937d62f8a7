"""The FastAPI application of a live study."""

import logging
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.openapi.utils import get_openapi
from starlette.exceptions import HTTPException
from starlette.routing import Route

from labquota_base.errors import LabquotaError
from scheduler.grading.errors import GraderError
from scheduler.service.errors import RefusedError, TooEarlyError
from scheduler.service.http.agent_routes import agent_routes, ok
from scheduler.service.http.console.operator.recent import SlowParts
from scheduler.service.http.console.pages import is_page, refusal_page
from scheduler.service.http.console.routes import ROUTERS
from scheduler.service.http.guard import GUARDED, MCP, UNAVAILABLE, Guard, refusal
from scheduler.service.http.health import STOPPING, ProcessHealth
from scheduler.service.http.long_poll import LongPolls
from scheduler.service.http.mcp_route import McpRoute
from scheduler.service.http.metrics import Metrics, Timing
from scheduler.service.http.operator_routes import operator_routes
from scheduler.service.http.probe_routes import probe_routes
from scheduler.service.http.restoration_routes import restoration_routes
from scheduler.service.service import Service

logger = logging.getLogger(__name__)

_DESCRIPTION = (
    "Routes under /v1 take a trial's secret, and also work under the trial's link with no header. "
    "Routes under /api take the token of the operator, a viewer, the technician or the verifier."
)
_REFUSAL = {
    "type": "object",
    "required": ["ok", "error"],
    "properties": {"ok": {"const": False}, "error": {"type": "string"}},
}


def create_app(service: Service) -> FastAPI:
    """The application. The console has the API's page, since FastAPI's own loads from a CDN."""
    app = FastAPI(
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        telemetry={"exclude": lambda _: True},  # A trace would hold the path, and so a secret.
    )
    app.state.service, app.state.slow_parts = service, SlowParts(service)
    app.state.long_polls = LongPolls(service.live)
    app.state.health = health = ProcessHealth(service, app.state.long_polls)
    metrics = Metrics(service, health)
    app.include_router(agent_routes(service, app.state.long_polls))
    app.include_router(operator_routes(service))
    for router in ROUTERS:
        app.include_router(router)
    app.include_router(restoration_routes(service.reconciler))
    app.include_router(probe_routes(health, metrics))
    mcp = McpRoute(service.lab_api, app.state.long_polls)
    app.router.routes += [Route(path, mcp) for path in MCP]

    @app.get("/health", tags=["agents"], name="health")
    async def agents_health() -> Response:
        """Whether the service is up."""
        return ok()

    for kind in (LabquotaError, RequestValidationError, HTTPException):
        app.add_exception_handler(kind, _refuse)
    app.add_middleware(Guard, service=service, health=health)
    app.add_middleware(Timing, metrics=metrics)
    app.openapi = lambda: _openapi(app)  # type: ignore[method-assign]
    return app


async def _refuse(request: Request, error: Exception) -> Response:
    why = _why(request, error)
    response = refusal_page(request, *why) if is_page(request.scope["path"]) else refusal(*why)
    response.headers.update(getattr(error, "headers", None) or {})
    return response


def _why(request: Request, error: Exception) -> tuple[int, str]:
    if isinstance(error, TooEarlyError) and request.app.state.health.draining:
        return 503, STOPPING  # Its wait was cut short, and the round may yet take it.
    if isinstance(error, RefusedError):
        return error.status, str(error)
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        if first["type"] == "json_invalid" or tuple(first["loc"]) == ("body",):
            return 400, "The body must be a JSON object."
        place = ".".join(str(part)[:60] for part in first["loc"][1:])
        if first["type"] == "string_pattern_mismatch":
            return 400, f"{place}: Give one line of text that is not blank."
        return 400, f"{place}: {first['msg']}."
    if isinstance(error, HTTPException):
        hint = "" if is_page(request.scope["path"]) else " /openapi.json lists the routes."
        return error.status_code, f"{error.detail}.{hint}"
    # The cause may name the database or a file, which are no business of an agent's.
    logger.error("A request failed: %s", error)
    if isinstance(error, GraderError):
        return 503, "The service cannot check predictors now. Try again shortly."
    return 503, UNAVAILABLE


def _openapi(app: FastAPI) -> dict[str, Any]:
    """FastAPI's description, with the bearer secret and the refusals as they really are."""
    if app.openapi_schema is None:
        schema = get_openapi(
            title="labquota",
            version=version("labquota"),
            description=_DESCRIPTION,
            routes=app.routes,
        )
        components = schema["components"]
        components["securitySchemes"] = {"secret": {"type": "http", "scheme": "bearer"}}
        for unused in ("HTTPValidationError", "ValidationError"):
            components["schemas"].pop(unused, None)
        components["schemas"]["Refusal"] = _REFUSAL
        content = {"application/json": {"schema": {"$ref": "#/components/schemas/Refusal"}}}
        for path, operations in schema["paths"].items():
            for operation in operations.values():
                operation["responses"].pop("422", None)
                operation["responses"]["4XX"] = {"description": "Refused", "content": content}
                operation["responses"]["503"] = {"description": "Try again", "content": content}
                if path.startswith(GUARDED):
                    operation["security"] = [{"secret": []}]
        app.openapi_schema = schema
    return app.openapi_schema

"""The routes that a supervisor, a load balancer and Prometheus ask."""

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import generate_latest
from starlette.concurrency import run_in_threadpool

from scheduler.service.http.agent_routes import ok
from scheduler.service.http.guard import refusal
from scheduler.service.http.health import ProcessHealth
from scheduler.service.http.metrics import Metrics

_EXPOSITION = "text/plain; version=0.0.4; charset=utf-8"  # Every Prometheus reads this version.


def probe_routes(health: ProcessHealth, metrics: Metrics) -> APIRouter:
    """The probes wait for no thread, so that a busy service is not taken for a dead one."""
    router = APIRouter(tags=["monitoring"])

    @router.get("/healthz")
    async def liveness() -> Response:
        """Whether the process and its scheduler are alive. If not, restart it."""
        return refusal(503, why) if (why := health.why_dead()) else ok()

    @router.get("/readyz")
    async def readiness() -> Response:
        """Whether it has started, reaches its database and is not shutting down."""
        return refusal(503, why) if (why := await health.why_unready()) else ok()

    @router.get("/metrics", response_class=PlainTextResponse)
    async def prometheus_metrics() -> Response:
        """Prometheus metrics, for the token of metrics, a viewer or the operator."""
        metrics.database_up.set(await health.database_answers())
        text = await run_in_threadpool(generate_latest, metrics.registry)
        return Response(text, media_type=_EXPOSITION)

    return router

"""Prometheus metrics. No label holds a path, an agent's name or a reading."""

import logging
import time
from collections import Counter as Tally
from collections.abc import Iterable, Iterator
from importlib.metadata import version

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, Metric, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, InfoMetricFamily
from prometheus_client.registry import Collector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from scheduler.service.http.health import ProcessHealth
from scheduler.service.service import Service

logger = logging.getLogger(__name__)

NO_ROUTE = "none"
_METHODS = ("GET", "HEAD", "POST")
_BUCKETS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)
# Listed so that each is 0 from the start: Prometheus cannot see a rise from nothing.
_STATES = ("running", "paused", "stopping", "ended")
_JOB_STATES = (
    *("waiting", "sent", "queued", "running", "cancelling"),
    *("held", "unreachable", "unknown", "ended", "abandoned"),
)
_ALERT_KINDS = (
    *("unknown", "unreachable", "held", "stalled", "lost"),
    *("approval", "over_budget", "verifier", "provider", "edited", "failure", "restored"),
)
_BY_CAMPAIGN = (
    ("ordered", "ordered", "Designs that agents ordered."),
    ("measured", "measured", "Physical measurements made."),
    ("failed", "failed_wells", "Measurements that gave nothing."),
)
_COSTS = (
    ("spent", "Measurements, each at its campaign's cost."),
    ("budget", "The study's budget."),
    ("budget_left", "What is neither spent nor promised to an open round."),
)


class Metrics:
    """One process's registry."""

    def __init__(self, service: Service, health: ProcessHealth) -> None:
        self.registry = CollectorRegistry()
        self.requests = Counter(
            "labquota_http_requests",
            "Requests answered.",
            ["method", "route", "status"],
            registry=self.registry,
        )
        self.latency = Histogram(
            "labquota_http_request_duration_seconds",
            "Time to answer, with any wait that was asked for.",
            ["method", "route"],
            buckets=_BUCKETS,
            registry=self.registry,
        )
        self.database_up = Gauge(
            "labquota_database_up", "Whether the database answers.", registry=self.registry
        )
        ProcessCollector(registry=self.registry)
        self.registry.register(_StudyCollector(service, health))


class Timing:
    """Counts and times each request under its route's template."""

    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app, self._metrics = app, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        status, began = 500, time.perf_counter()

        async def noting(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self._app(scope, receive, noting)
        finally:
            seconds = time.perf_counter() - began
            method = scope["method"] if scope.get("method") in _METHODS else "OTHER"
            route = getattr(scope.get("route"), "path", NO_ROUTE)
            self._metrics.requests.labels(method, route, status).inc()
            self._metrics.latency.labels(method, route).observe(seconds)
            fields = {"method": method, "route": route, "status": status, "seconds": seconds}
            logger.debug("%s %s: %d", method, route, status, extra={"event": "request", **fields})


class _StudyCollector(Collector):
    """Reads the study at each scrape, so that the figures survive a restart."""

    def __init__(self, service: Service, health: ProcessHealth) -> None:
        self._service, self._health = service, health
        self._version = version("labquota")

    def collect(self) -> Iterator[Metric]:
        service = self._service
        labels = {"study": service.live.ledger.name, "version": self._version}
        yield InfoMetricFamily("labquota", "The study, and the version that serves it.", labels)
        yield _gauge("leader", "Whether this process does the due work.", service.leading)
        tick = time.time() - self._health.seconds_since_tick()
        yield _gauge("last_tick_timestamp_seconds", "When the scheduler last ticked.", tick)
        jobs = (job["state"] for job in service.overview.jobs())
        yield _tally("jobs", "Lab jobs.", "state", _JOB_STATES, jobs)
        status = service.overview.status()
        yield _tally("study_state", "1 for its state.", "state", _STATES, [status["state"]])
        alerts = (alert["kind"] for alert in status["alerts"])
        yield _tally("alerts", "Alerts that stand.", "kind", _ALERT_KINDS, alerts)
        yield CounterMetricFamily("labquota_events", "Events in the ledger.", status["events"])
        for key, name, about in _BY_CAMPAIGN:
            family = CounterMetricFamily(f"labquota_{name}", about, labels=["campaign"])
            for campaign in status["campaigns"]:
                family.add_metric([campaign["name"]], campaign[key])
            yield family
        for key, about in _COSTS:
            if status[key] is not None:
                yield _gauge(key, about, status[key])


def _gauge(name: str, about: str, value: float) -> Metric:
    return GaugeMetricFamily(f"labquota_{name}", about, value)


def _tally(name: str, about: str, label: str, known: Iterable[str], seen: Iterable[str]) -> Metric:
    family = GaugeMetricFamily(f"labquota_{name}", about, labels=[label])
    for value, count in (dict.fromkeys(known, 0) | Tally(seen)).items():
        family.add_metric([value], count)
    return family

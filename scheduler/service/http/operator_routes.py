"""The routes of the operator, viewers and an outside verifier. `Guard` has checked the role."""

from collections.abc import Callable
from typing import Any

from fastapi import APIRouter, Response
from pydantic import BaseModel, ConfigDict

from scheduler.service.http.agent_routes import ok
from scheduler.service.operator.actions import ACTIONS, Action, Agent, Campaign, Wave
from scheduler.service.service import Service
from scheduler.state.trials import TrialKey


class PostedOutcome(BaseModel):
    """A trial, and its verifier's `metrics.json`."""

    model_config = ConfigDict(extra="forbid", strict=True)

    agent: Agent
    campaign: Campaign
    wave: Wave
    metrics: dict[str, Any]


def operator_routes(service: Service) -> APIRouter:
    """The routes under /api."""
    router, overview = APIRouter(prefix="/api"), service.overview

    @router.get("/status", tags=["viewers"])
    def status() -> Response:
        """Each campaign's round, who is awaited, the alerts and the verdict so far."""
        return ok(**overview.status())

    @router.get("/result", tags=["viewers"])
    def result() -> Response:
        """The JSON of `labquota run`, for the study so far."""
        return ok(**overview.result().to_json())

    @router.get("/jobs", tags=["viewers"])
    def jobs() -> Response:
        """Every lab job."""
        return ok(jobs=overview.jobs())

    @router.get("/jobs/{key}", tags=["viewers"])
    def job(key: str) -> Response:
        """One lab job, with its wells."""
        return ok(job=overview.job(key))

    @router.get("/actions", tags=["viewers"])
    def actions() -> Response:
        """What the operator has done, with who and why."""
        return ok(actions=overview.interventions())

    @router.get("/links", tags=["operator"])
    def links(agent: str | None = None) -> Response:
        """The content of the links file. With `agent`, it lists that agent's trials alone."""
        return ok(**service.keyring.links(agent))

    for name, kind in ACTIONS.items():
        router.add_api_route(
            f"/actions/{name}",
            _performing(service, kind),
            methods=["POST"],
            name=name,
            description=kind.__doc__,
            tags=["operator"],
        )

    @router.get("/verifier/trials", tags=["verifier"])
    def awaiting_verifier() -> Response:
        """The finished trials that have no posted outcome."""
        return ok(trials=service.verifier_api.awaiting())

    @router.get("/verifier/ledger", tags=["verifier"])
    def trial_ledger(agent: str, campaign: str, wave: int) -> Response:
        """A trial's ledger in the verifier's format, and its deliverables by file name."""
        return ok(**service.verifier_api.trial_ledger(TrialKey(agent, campaign, wave)))

    @router.post("/verifier/outcome", tags=["verifier"])
    def post_outcome(posted: PostedOutcome) -> Response:
        """Judge a trial by the campaign's success rule."""
        key = TrialKey(posted.agent, posted.campaign, posted.wave)
        return ok(**service.verifier_api.post_outcome(key, posted.metrics))

    return router


def _performing(service: Service, kind: type[Action]) -> Callable[..., Response]:
    def perform(action: Action) -> Response:
        return ok(**service.controls.perform(action))

    perform.__annotations__["action"] = kind  # FastAPI reads the body's model from here.
    return perform

"""The routes by which the operator reconciles a restored study with its labs."""

import logging

from fastapi import APIRouter, Response
from pydantic import Field

from scheduler.service.http.agent_routes import ok
from scheduler.service.operator.actions import Action, Text
from scheduler.service.operator.reconcile import Reconciler

logger = logging.getLogger(__name__)


class Reconcile(Action):
    """Say which jobs the labs have that a restored study has not seen end, and resume it."""

    received: list[Text] = Field(description="their keys; empty if there is none")


def restoration_routes(reconciler: Reconciler) -> APIRouter:
    """The routes, under /api."""
    router = APIRouter(prefix="/api")

    @router.get("/restoration", tags=["viewers"])
    def restored() -> Response:
        """When the backup was taken, the jobs that have ended, and the others in any inbox."""
        return ok(**reconciler.describe())

    @router.post("/actions/reconcile", tags=["operator"], description=Reconcile.__doc__)
    def reconcile(action: Reconcile) -> Response:
        sequence = reconciler.reconcile(action.received, action.who, action.why)
        logger.info("Reconciled by %s: %s", action.who, action.why, extra={"event": "reconciled"})
        return ok(sequence=sequence)

    return router

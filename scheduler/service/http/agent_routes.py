"""Lab API v1 over HTTP. Every route answers for the trial whose secret came with the request."""

import time
from collections.abc import Callable
from functools import partial
from typing import Annotated, Any, TypeVar

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel, ConfigDict
from starlette.concurrency import run_in_threadpool

from scheduler.service.access.keys import Holder
from scheduler.service.agents.lab_api import needs_agent
from scheduler.service.errors import RefusedError, TooEarlyError, quoted
from scheduler.service.http.long_poll import LongPolls
from scheduler.service.service import Service
from scheduler.state.trials import TrialKey

LONGEST_WAIT_SECONDS = 55.0  # The agents' client gives up after 60.
EARLY_ORDER_SECONDS = 50.0

Seconds = Annotated[float, Query(ge=0, allow_inf_nan=False)]

Answer = TypeVar("Answer")


class Batch(BaseModel):
    """The designs to measure: their ids, or in a space their values.

    In a space, the designs of the latest completed job are a new order unless `stage` is its stage.
    """

    model_config = ConfigDict(extra="forbid", strict=True)

    designs: list[str | dict[str, Any]]
    stage: int | None = None


class Deliverable(BaseModel):
    """A `js-predictor` or a `score-table`. With `done` false, the round waits for a better one."""

    model_config = ConfigDict(extra="forbid", strict=True)

    kind: str
    format_version: int
    source: str
    done: bool | None = None


def ok(**document: Any) -> JSONResponse:
    """A reply of success."""
    return JSONResponse({"ok": True, **document})


def _trial(request: Request) -> TrialKey:
    holder: Holder = request.scope["holder"]
    return holder.trial


def agent_routes(service: Service, long_polls: LongPolls) -> APIRouter:
    """The routes under a trial's link, which also work at the root with a bearer secret."""
    router, lab_api = APIRouter(prefix="/v1", tags=["agents"]), service.lab_api

    async def in_time(wait: float, ask: Callable[[], Answer]) -> Answer:
        """Hold a request that comes too early, such as an order straight after the last results."""
        until = time.monotonic() + min(wait, EARLY_ORDER_SECONDS)
        while True:
            turns = service.live.turns
            try:
                return await run_in_threadpool(ask)
            except TooEarlyError:
                if (left := until - time.monotonic()) <= 0 or long_polls.silenced:
                    raise
            await long_polls.wait(turns, left)

    @router.post("/experiments")
    async def order(
        request: Request, batch: Batch, wait: Seconds = EARLY_ORDER_SECONDS
    ) -> Response:
        """Order designs. Sending the latest accepted batch again returns its job.

        An early order becomes a queued job. With `wait`, an agent that runs elsewhere instead
        waits that many seconds for its quota, and then gets a 409.
        """
        waits = "wait" in request.query_params
        place = partial(lab_api.order, _trial(request), batch.designs, batch.stage, waits=waits)
        return ok(**await in_time(wait, place))

    @router.get("/status")
    def status(request: Request) -> Response:
        """The trial's state, quota and deadline."""
        return ok(**lab_api.status(_trial(request)))

    @router.get("/quota")
    async def quota(request: Request, wait: Seconds = 0) -> Response:
        """The status, as soon as the state is neither waiting nor measuring."""
        ask, seconds = partial(lab_api.status, _trial(request)), min(wait, LONGEST_WAIT_SECONDS)
        return ok(**await long_polls.until(ask, needs_agent, seconds))

    @router.get("/campaign")
    def campaign(request: Request) -> Response:
        """The campaign's card."""
        return ok(**lab_api.card(_trial(request)))

    @router.get("/catalog")
    def catalog(
        request: Request,
        stage: int = 1,
        offset: Annotated[int, Query(ge=0)] = 0,
        limit: Annotated[int | None, Query(ge=0)] = None,
    ) -> Response:
        """The designs that may be ordered, and their `total`. Every stage has the same.

        `offset` skips that many designs, and `limit` is the most to give. By default all are given.
        """
        name = _trial(request).campaign
        rounds = service.live.campaigns[name].rounds
        if not 1 <= stage <= rounds:
            raise RefusedError(404, f"There is no such stage. They run from 1 to {rounds}.")
        card = lab_api.card_of(_trial(request))
        designs = card.catalog(offset, limit)
        text = f'{{"ok":true,"stage":{stage},"total":{len(card.pool)},"designs":{designs}}}'
        return Response(text, media_type="application/json")

    @router.get("/seed")
    async def seed(request: Request, wait: Seconds = EARLY_ORDER_SECONDS) -> Response:
        """The designs whose readings are given for free. Fresh ones are waited for."""
        return ok(designs=await in_time(wait, partial(lab_api.seed, _trial(request))))

    @router.get("/holdout")
    def holdout(request: Request) -> Response:
        """The designs that a predictor must score, without their values."""
        return ok(designs=lab_api.holdout(_trial(request)))

    @router.get("/task")
    def task(request: Request) -> Response:
        """A benchmark task's `instructions`, and the names of its `files`."""
        task = lab_api.task(_trial(request))
        return ok(instructions=task.instructions, files=list(task.files))

    @router.get("/task/{name:path}")
    def task_file(request: Request, name: str) -> Response:
        """One of a task's files, as it was published."""
        if (content := lab_api.task(_trial(request)).files.get(name)) is None:
            raise RefusedError(404, f"This task has no file {quoted(name)}.")
        return Response(content, media_type="application/octet-stream")

    @router.get("/experiments")
    def jobs(request: Request) -> Response:
        """The trial's jobs."""
        return ok(
            jobs=[
                {name: job[name] for name in ("job_id", "stage", "status")}
                | {"designs": len(job["designs"])}
                for job in lab_api.jobs(_trial(request))
            ]
        )

    @router.get("/experiments/{job_id}")
    def job(request: Request, job_id: str) -> Response:
        """One job, with its results once it is completed."""
        for each in lab_api.jobs(_trial(request)):
            if each["job_id"] == job_id:
                return ok(job=each)
        raise RefusedError(404, f"This trial has no job {quoted(job_id)}.")

    @router.post("/pass")
    def forfeit(request: Request) -> Response:
        """Give up the open quota, so that the round need not wait for its deadline."""
        return ok(**lab_api.forfeit(_trial(request)))

    @router.post("/deliverables")
    def deliver(request: Request, deliverable: Deliverable) -> Response:
        """Deliver a predictor. The latest one before the deadline is scored."""
        return ok(**lab_api.deliver(_trial(request), **deliverable.model_dump()))

    @router.post("/done")
    def done(request: Request) -> Response:
        """Say that the latest delivery is the last, so that the round need not wait for another."""
        return ok(**lab_api.finish(_trial(request)))

    @router.get("/agent/trials")
    def open_trials(request: Request) -> Response:
        """With an agent's own token: its open trials and their links."""
        return ok(trials=lab_api.open_trials(_trial(request).agent))

    return router

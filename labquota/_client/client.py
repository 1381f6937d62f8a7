"""The client with which an agent orders measurements and hands in its deliverable."""

import csv
import io
import math
import os
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any
from urllib.parse import quote

from labquota._client.transport import Reply, Transport
from labquota_base.errors import InputError, LabquotaError

LINK_VARIABLE = "ASB_LAB_URL"
TOKEN_VARIABLE = "ASB_LAB_TOKEN"
OVER = ("done", "dropped")
PAGE_SIZE = 5_000  # Designs of the catalog in one reply.

_BUSY = ("waiting", "measuring")
_ENDED = ("completed", "failed")
_LONG_POLL_SECONDS = 25
_PAUSE_SECONDS = 0.2

Document = dict[str, Any]
Designs = Iterable[str] | Iterable[Mapping[str, Any]]


class RefusedError(InputError):
    """The service refused a request and said why. It cost nothing."""

    def __init__(self, reason: str, status: int = 400) -> None:
        super().__init__(reason)
        self.args = (reason, status)
        self.status = status


class TrialOverError(LabquotaError):
    """The trial is done or dropped, so the agent should exit."""


class StillWaitingError(LabquotaError):
    """A wait reached its timeout. Nothing is lost, and the same call goes on waiting."""


class Client:
    """One trial's link. A call that gets no answer is repeated, and never takes effect twice.

    Args:
        url: The trial's link, or with a token the service's address. By default, ASB_LAB_URL.
        token: A trial's secret, or an agent's own token for `trials`. By default, ASB_LAB_TOKEN.
        patience: For how many seconds to keep trying a service that does not answer.
        on_notice: Is told when the service stops answering, when the lab loses wells, and when a
            predictor fails on the catalog's first design.
    """

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        patience: float = 900,
        on_notice: Callable[[str], None] = lambda _: None,
    ) -> None:
        url = (url or os.environ.get(LINK_VARIABLE, "")).strip()
        if not url:
            raise InputError("there is no link to a trial", f"Set {LINK_VARIABLE}, or give a url.")
        token = (token or os.environ.get(TOKEN_VARIABLE, "")).strip()
        self._on_notice = on_notice
        self._transport = Transport(url, token, patience, on_notice)

    def campaign(self) -> Document:
        """The campaign's card: its objective, measurements, rounds and deliverable."""
        return self._get("/v1/campaign")

    def status(self) -> Document:
        """The trial's `state`, `quota`, `deadline` and progress."""
        return self._get("/v1/status")

    def catalog(self, round: int | None = None) -> list[dict[str, str]]:
        """The designs of a round, by default the next one, as rows of strings."""
        if round is None:
            status = self.status()
            round = status["next_stage"] or status["stages_total"]
        designs: list[dict[str, str]] = []
        while True:
            page = self._get(f"/v1/catalog?stage={round}&offset={len(designs)}&limit={PAGE_SIZE}")
            designs += page["designs"]
            # A server that gives no total does not page, and has sent everything.
            if not page["designs"] or len(designs) >= page.get("total", 0):
                return designs

    def seed(self) -> list[Document]:
        """The designs that were measured before the trial, with their readings.

        Under fresh starts, this waits until the lab has measured them.
        """
        try:
            return list(self._get("/v1/seed?wait=0")["designs"])
        except RefusedError as refusal:
            if refusal.status != 409:
                raise
        self.wait()
        return list(self._get("/v1/seed")["designs"])

    def holdout(self) -> list[dict[str, str]]:
        """The designs that the deliverable must score."""
        return list(self._get("/v1/holdout")["designs"])

    def trials(self) -> list[Document]:
        """The `campaign`, `wave`, `url` and `state` of the open trials of the token's agent."""
        return list(self._get("/v1/agent/trials")["trials"])

    def wait(self, timeout: float | None = None) -> Document:
        """The status, as soon as its state is order, deliver, done or dropped."""
        return self._wait(_deadline(timeout))

    def quotas(self) -> Iterator[int]:
        """Waits for each quota in turn, until there is no more to order. Order once for each."""
        while (status := self.wait())["state"] == "order":
            yield status["quota"]

    def submit(self, designs: Designs, timeout: float | None = None) -> Document:
        """Place an order, first waiting for a quota if there is none, and return its job."""
        return self._submit(designs, _deadline(timeout))

    def order(self, designs: Designs, timeout: float | None = None) -> list[Document]:
        """Place an order and wait for its results, in its sequence. A failed well has no row.

        Each design is an id, or in a space a mapping from each factor to its value.
        """
        until = _deadline(timeout)
        job = self._ended(self._submit(designs, until), until)
        if job["status"] == "failed":
            _raise_if_over(self._get("/v1/status", until))
        if job.get("error"):
            self._on_notice(job["error"])
        return list(job["results"] or [])

    def results(self, job_id: str | None = None, timeout: float | None = None) -> list[Document]:
        """The results of one job or of all the trial's jobs, after waiting for any in flight."""
        until = _deadline(timeout)
        listed = [{"job_id": job_id}] if job_id else self._get("/v1/experiments", until)["jobs"]
        jobs = [self._job(job["job_id"], until) for job in listed]
        return [row for job in jobs for row in self._ended(job, until)["results"] or []]

    def deliver(
        self,
        source: str,
        kind: str = "js-predictor",
        timeout: float | None = None,
        done: bool | None = None,
    ) -> Document:
        """Hand in a deliverable, first waiting for the last round to end if it has not.

        The latest one counts. With `done=False` the study waits for a better one, until `done` is
        called or the deadline passes. By default it waits only for an agent that labquota started.
        """
        delivery: Document = {"kind": kind, "format_version": 1, "source": source}
        if done is not None:  # Other servers of this protocol refuse the key.
            delivery["done"] = done
        receipt = self._post_in_turn("/v1/deliverables", delivery, "deliver", _deadline(timeout))
        if "warning" in receipt:
            self._on_notice(receipt["warning"])
        return receipt

    def deliver_scores(
        self, scores: Mapping[str, float], timeout: float | None = None, done: bool | None = None
    ) -> Document:
        """Hand in a score for each held-out id. A higher score means a better design."""
        table = io.StringIO()
        writer = csv.writer(table, lineterminator="\n")
        writer.writerow(["id", "score"])
        writer.writerows((design, float(score)) for design, score in scores.items())
        return self.deliver(table.getvalue(), "score-table", timeout, done)

    def done(self) -> Document:
        """Say that the latest delivery is the last, so that the study need not wait for another."""
        reply = self._transport.send("/v1/done", {})
        if not reply.body["ok"]:
            raise _refusal(reply)
        return reply.body

    def _get(self, path: str, until: float = math.inf) -> Document:
        reply = self._transport.send(path, until=until)
        if not reply.body["ok"]:
            raise _refusal(reply)
        return reply.body

    def _wait(self, until: float) -> Document:
        while True:
            seconds = math.ceil(max(0, min(_LONG_POLL_SECONDS, until - time.monotonic())))
            status = self._get(f"/v1/quota?wait={seconds}", until)
            if status["state"] not in _BUSY:
                return status
            _pause(until, f"The trial's state is still {status['state']!r}.")

    def _submit(self, designs: Designs, until: float) -> Document:
        if isinstance(designs, str):
            raise InputError("an order is a list of ids", f"Write [{designs!r}].")
        if isinstance(designs, Mapping):
            raise InputError("an order is a list of designs", "Put the design in a list.")
        # The service answers a repeat of its latest batch with the job that it already made.
        order: Document = {"designs": [_as_json(design) for design in designs]}
        if any(isinstance(design, dict) for design in order["designs"]):
            # In a space the same batch may be meant again, so a request must say which it is.
            order["stage"] = self._get("/v1/status", until)["next_stage"]
        path = "/v1/experiments?wait=0"  # The waiting is done here, where the timeout is known.
        return dict(self._post_in_turn(path, order, "order", until)["job"])

    def _post_in_turn(self, path: str, document: Document, turn: str, until: float) -> Document:
        """Post, and if that was too early, post again once the trial's state is `turn`."""
        reply = self._transport.send(path, document, until)
        if reply.status == 409 and self._wait(until)["state"] == turn:
            reply = self._transport.send(path, document, until)
        if reply.status == 409:
            _raise_if_over(self._get("/v1/status", until))
        if not reply.body["ok"]:
            raise _refusal(reply)
        return reply.body

    def _job(self, job_id: str, until: float) -> Document:
        return dict(self._get(f"/v1/experiments/{quote(job_id, safe='')}", until)["job"])

    def _ended(self, job: Document, until: float) -> Document:
        """The job, once it has completed or failed."""
        while job["status"] not in _ENDED:
            # A short poll, since results come out even if the trial must then wait for a quota.
            seconds = math.ceil(max(0, min(2, until - time.monotonic())))
            self._get(f"/v1/quota?wait={seconds}", until)
            job = self._job(job["job_id"], until)
            if job["status"] not in _ENDED:
                _pause(until, f"The order is placed as {job['job_id']}, and is {job['status']}.")
        return job


def _as_json(design: object) -> str | Document:
    """An id, or a design's values. NumPy's numbers become Python's, which JSON can hold."""
    if not isinstance(design, Mapping):
        return str(design)
    plain = {name: v.item() if hasattr(v, "item") else v for name, v in design.items()}
    return {
        n: str(v) if isinstance(v, float) and not math.isfinite(v) else v for n, v in plain.items()
    }


def _raise_if_over(status: Document) -> None:
    if status["state"] in OVER:
        raise TrialOverError(f"The trial is {status['state']}. There is no more to do, so exit.")


def _refusal(reply: Reply) -> RefusedError:
    return RefusedError(str(reply.body.get("error") or f"status {reply.status}"), reply.status)


def _deadline(timeout: float | None) -> float:
    return math.inf if timeout is None else time.monotonic() + timeout


def _pause(until: float, news: str) -> None:
    if time.monotonic() >= until:
        raise StillWaitingError(f"{news} Try the same again to go on waiting.")
    time.sleep(_PAUSE_SECONDS)

"""Posts alerts and announces trials. An address and a link are secrets, and are not logged."""

import json
import logging
import queue
import threading
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from uuid import uuid4

from tenacity import Retrying, retry_if_exception_type, stop_after_attempt, wait_chain, wait_fixed

from labquota_base import http
from labquota_base.errors import InputError, LabquotaError

_log = logging.getLogger(__name__)

_WORTH_RETRYING = (408, 425, 429)
_MOST_WAITING = 1000

_Announcement = tuple[bytes, str, Future[bool]]


def check_address(url: str) -> None:
    """Refuse an address that no announcement could reach, without quoting it."""
    if not http.is_http_address(url):
        remedy = "Write it as https://HOST/PATH, with no spaces, user name or password."
        raise InputError("the webhook is not an HTTP address", remedy)


class Webhooks:
    """Posts announcements in order on a thread for each address, so a slow one delays no other.

    Args:
        deadline: Seconds for one attempt, from connecting to the end of the reply's headers.
        pauses: Seconds before each retry.
    """

    def __init__(self, deadline: float = 10, pauses: Sequence[float] = (1, 5, 30)) -> None:
        self._deadline = deadline
        self._pauses = tuple(pauses)
        self._queues: dict[str, queue.SimpleQueue[_Announcement | None]] = {}
        self._lock = threading.Lock()
        self._closed = threading.Event()

    def announce(
        self, url: str, document: Mapping[str, object], agent: str | None = None
    ) -> Future[bool]:
        """Queue a post and return at once. The future says whether it was accepted.

        Args:
            agent: Names the receiver in the log, in place of its address. None is the operator.
        """
        check_address(url)
        accepted: Future[bool] = Future()
        receiver = "the operator" if agent is None else f"agent {agent!r}"
        with self._lock:
            if url not in self._queues and not self._closed.is_set():
                self._queues[url] = queue.SimpleQueue()
                threading.Thread(target=self._work, args=[url], name="webhook", daemon=True).start()
            if self._closed.is_set() or self._queues[url].qsize() >= _MOST_WAITING:
                _log.warning("An announcement to %s was not sent.", receiver)
                accepted.set_result(False)
            else:
                self._queues[url].put((json.dumps(document).encode(), receiver, accepted))
        return accepted

    def close(self) -> None:
        """Stop retrying. What is queued gets one attempt, for as long as the process lives."""
        with self._lock:
            self._closed.set()
            for waiting in self._queues.values():
                waiting.put(None)

    def _work(self, url: str) -> None:
        for body, receiver, accepted in iter(self._queues[url].get, None):
            if accepted.set_running_or_notify_cancel():
                failure = self._deliver(url, body)
                if failure:
                    _log.warning("The webhook of %s failed: %s.", receiver, failure)
                accepted.set_result(failure is None)

    def _deliver(self, url: str, body: bytes) -> str | None:
        """Return why the last attempt failed, or None if one succeeded."""
        headers = {"Content-Type": "application/json", "Idempotency-Key": uuid4().hex}
        retrying = Retrying(
            retry=retry_if_exception_type(http.NoAnswerError),
            wait=wait_chain(*map(wait_fixed, (*self._pauses, 0))),
            stop=stop_after_attempt(len(self._pauses) + 1),
            sleep=self._pause,
            reraise=True,
        )
        try:
            retrying(self._post, url, body, headers)
        except LabquotaError as error:
            return str(error)
        return None

    def _post(self, url: str, body: bytes, headers: Mapping[str, str]) -> None:
        status = http.post_within(url, body, headers, self._deadline)
        if status >= 500 or status in _WORTH_RETRYING:
            raise http.NoAnswerError(f"status {status}")
        if not 200 <= status < 300:
            raise LabquotaError(f"status {status}")

    def _pause(self, seconds: float) -> None:
        if self._closed.wait(seconds):
            raise LabquotaError("the service stopped before it could try again")

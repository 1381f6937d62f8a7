"""Posts alerts and announces trials. An address and a link are secrets, and are not logged."""

import json
import logging
import queue
import socket
import threading
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from urllib.parse import urlsplit
from uuid import uuid4

from labquota_base.errors import InputError

_log = logging.getLogger(__name__)

_WORTH_RETRYING = (408, 425, 429)
_MOST_WAITING = 1000

_Announcement = tuple[bytes, str, Future[bool]]


def check_address(url: str) -> None:
    """Refuse an address that no announcement could reach, without quoting it."""
    with suppress(ValueError):
        parts = urlsplit(url)
        plain = url.isascii() and url.isprintable() and " " not in url and "@" not in parts.netloc
        if plain and parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return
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
        """Why the last attempt failed, or None if one succeeded."""
        key, pauses = uuid4().hex, list(self._pauses)
        while True:
            try:
                status = _post(url, body, key, self._deadline)
            except (OSError, HTTPException, ValueError) as error:
                failure = type(error).__name__  # Its text may quote the address.
            else:
                if 200 <= status < 300:
                    return None
                failure = f"status {status}"
                if status < 500 and status not in _WORTH_RETRYING:
                    return failure
            if not pauses or self._closed.wait(pauses.pop(0)):
                return failure


def _post(url: str, body: bytes, key: str, deadline: float) -> int:
    """The status of one post. http.client logs no address, and follows no redirect with a link."""
    parts = urlsplit(url)
    kind = HTTPSConnection if parts.scheme == "https" else HTTPConnection
    target = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
    with closing(kind(parts.netloc, timeout=deadline)) as connection:
        # The socket's own timeout starts again with every byte that trickles in.
        timer = threading.Timer(deadline, _hang_up, [connection])
        timer.daemon = True
        timer.start()
        try:
            headers = {"Content-Type": "application/json", "Idempotency-Key": key}
            connection.request("POST", target, body, headers)
            with connection.getresponse() as response:
                return response.status
        finally:
            timer.cancel()


def _hang_up(connection: HTTPConnection) -> None:
    if open_socket := connection.sock:
        with suppress(OSError):
            open_socket.shutdown(socket.SHUT_RDWR)

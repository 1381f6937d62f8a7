"""One request to the service, repeated until it is answered."""

import json
import math
import random
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from tenacity import RetryCallState, Retrying, retry_if_exception_type, wait_exponential

from labquota_base import http
from labquota_base.errors import InputError, LabquotaError

REQUEST_SECONDS = 60.0

_TRY_AGAIN = (408, 429, 500, 502, 503, 504)
_BACKOFF = wait_exponential(multiplier=0.1, max=5)


class ServiceAwayError(LabquotaError):
    """The service did not answer in time. The same call is safe to make again."""


class _AwayError(Exception):
    """One attempt failed, and another may succeed after `retry_after` seconds."""

    def __init__(self, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class Reply(NamedTuple):
    """The HTTP status and the JSON of an answer."""

    status: int
    body: dict[str, Any]


class Transport:
    """Sends requests that are safe to repeat. No message quotes the link, which is a secret."""

    def __init__(
        self, url: str, token: str | None, patience: float, on_notice: Callable[[str], None]
    ) -> None:
        if not http.is_http_address(url):
            raise InputError("the link is not an HTTP address", "Copy all of it, from http on.")
        if token and not http.is_plain(token):
            raise InputError("the token holds a space or an unusual character", "Copy it again.")
        scheme, self._host, path, *_ = urlsplit(url)
        self._link = f"{scheme}://{self._host}{path.rstrip('/')}"
        self._headers = {"Authorization": f"Bearer {token}"} if token else {}
        self._patience = patience
        self._on_notice = on_notice

    def send(self, path: str, document: object = None, until: float = math.inf) -> Reply:
        """GET a path, or POST a document to it. Retries end at the monotonic time `until`."""
        body = None if document is None else json.dumps(document).encode()
        # Cached, so that patience is counted from the first failure.
        give_up = cache(lambda: min(until, time.monotonic() + self._patience))
        retrying = Retrying(
            retry=retry_if_exception_type(_AwayError),
            wait=lambda state: min(_pause(state), give_up() - time.monotonic()),
            stop=lambda state: state.upcoming_sleep <= 0,
            before_sleep=self._notify_once,
            sleep=time.sleep,
            reraise=True,
        )
        try:
            return retrying(self._attempt, path, body)
        except _AwayError as away:
            raise ServiceAwayError(f"{away} It is safe to try the same again.") from None

    def _attempt(self, path: str, body: bytes | None) -> Reply:
        headers = self._headers | ({"Content-Type": "application/json"} if body else {})
        away = f"The service at {self._host} is not answering"
        try:
            response = http.request(self._link + path, body, headers, REQUEST_SECONDS)
        except http.UntrustedError as error:
            remedy = "Set SSL_CERT_FILE to the certificate of the lab's authority."
            problem = f"the certificate of {self._host} is not trusted: {error}"
            raise InputError(problem, remedy) from None
        except http.NoAnswerError as error:
            raise _AwayError(f"{away} ({error}).") from None
        status = response.status_code
        if status in _TRY_AGAIN or (status == 200 and not response.content):
            asked = _seconds(response.headers.get("Retry-After", ""))
            raise _AwayError(f"{away} (status {status}).", asked)
        with suppress(ValueError):
            if isinstance(document := response.json(), dict) and "ok" in document:
                return Reply(status, document)
        problem = f"{self._host} answered with status {status}, but not as a lab does"
        raise InputError(problem, "Check the link.")

    def _notify_once(self, state: RetryCallState) -> None:
        if state.attempt_number == 1:
            self._on_notice(f"{_failure(state)} Trying again.")


def _failure(state: RetryCallState) -> _AwayError:
    error = state.outcome and state.outcome.exception()
    assert isinstance(error, _AwayError)
    return error


def _pause(state: RetryCallState) -> float:
    # Jitter keeps agents from all returning at once. Tenacity's own would draw from the global
    # generator, which the agent may have seeded.
    jitter = random.SystemRandom().uniform(0.5, 1)
    return max(_failure(state).retry_after, _BACKOFF(state) * jitter)


def _seconds(retry_after: str) -> float:
    with suppress(ValueError):
        return min(REQUEST_SECONDS, float(retry_after))
    return 0.0

"""One request to the service, repeated until it is answered."""

import json
import math
import random
import time
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from ssl import SSLCertVerificationError
from typing import Any
from urllib.parse import urlsplit

from labquota_base.errors import InputError, LabquotaError

REQUEST_SECONDS = 60.0

_TRY_AGAIN = (408, 429, 500, 502, 503, 504)
_FIRST_PAUSE = 0.1
_LONGEST_PAUSE = 5.0


class ServiceAwayError(LabquotaError):
    """The service did not answer in time. The same call is safe to make again."""


@dataclass(frozen=True)
class Reply:
    """The HTTP status and the JSON of an answer."""

    status: int
    body: dict[str, Any]


class Transport:
    """Sends requests that are safe to repeat. No message quotes the link, which is a secret."""

    def __init__(
        self, url: str, token: str | None, patience: float, on_notice: Callable[[str], None]
    ) -> None:
        try:
            self._parts = urlsplit(url)
            usable = self._parts.scheme in ("http", "https") and self._parts.port != 0
        except ValueError:
            usable = False
        if not (usable and self._parts.hostname and _is_plain(url)) or "@" in self._parts.netloc:
            raise InputError("the link is not an HTTP address", "Copy all of it, from http on.")
        if token and not _is_plain(token):
            raise InputError("the token holds a space or an unusual character", "Copy it again.")
        self._headers = {"Authorization": f"Bearer {token}"} if token else {}
        self._patience = patience
        self._on_notice = on_notice

    def send(self, path: str, document: object = None, until: float = math.inf) -> Reply:
        """GET a path, or POST a document to it. Retries end at the monotonic time `until`."""
        body = None if document is None else json.dumps(document).encode()
        pause, give_up = _FIRST_PAUSE, math.inf
        while True:
            try:
                status, headers, data = self._exchange(path, body)
                if status not in _TRY_AGAIN:
                    return Reply(status, self._parse(status, data))
                trouble, asked = f"status {status}", _retry_after(headers)
            except SSLCertVerificationError as error:
                problem = f"the certificate of {self._parts.netloc} is not trusted"
                remedy = "Set SSL_CERT_FILE to the certificate of the lab's authority."
                raise InputError(f"{problem}: {error.verify_message}", remedy) from None
            except (OSError, HTTPException) as error:
                trouble, asked = getattr(error, "strerror", None) or type(error).__name__, 0
            away = f"The service at {self._parts.netloc} is not answering ({trouble})."
            give_up = min(give_up, until, time.monotonic() + self._patience)
            if (left := give_up - time.monotonic()) <= 0:
                raise ServiceAwayError(f"{away} It is safe to try the same again.")
            if pause == _FIRST_PAUSE:
                self._on_notice(f"{away} Trying again.")
            # The jitter keeps a study's agents from all coming back at the same instant.
            time.sleep(min(left, max(asked, pause * random.SystemRandom().uniform(0.5, 1))))
            pause = min(2 * pause, _LONGEST_PAUSE)

    def _exchange(self, path: str, body: bytes | None) -> tuple[int, Mapping[str, str], bytes]:
        kind = HTTPSConnection if self._parts.scheme == "https" else HTTPConnection
        headers = self._headers | ({"Content-Type": "application/json"} if body else {})
        target = self._parts.path.rstrip("/") + path
        with closing(kind(self._parts.netloc, timeout=REQUEST_SECONDS)) as connection:
            # A body that is too large is refused before it is all sent, and the refusal says why.
            with suppress(BrokenPipeError, ConnectionResetError):
                connection.request("POST" if body else "GET", target, body, headers)
            if connection.sock is None:
                raise ConnectionResetError
            with connection.getresponse() as response:
                names = {name.lower(): value for name, value in response.getheaders()}
                return response.status, names, response.read()

    def _parse(self, status: int, data: bytes) -> dict[str, Any]:
        if not data and status == 200:
            raise ConnectionResetError  # Cut off inside the headers.
        with suppress(ValueError):
            if isinstance(document := json.loads(data), dict) and "ok" in document:
                return document
        problem = f"{self._parts.netloc} answered with status {status}, but not as a lab does"
        raise InputError(problem, "Check the link.")


def _is_plain(text: str) -> bool:
    return text.isascii() and text.isprintable() and " " not in text


def _retry_after(headers: Mapping[str, str]) -> float:
    with suppress(ValueError):
        return max(0.0, min(REQUEST_SECONDS, float(headers.get("retry-after", 0))))
    return 0.0

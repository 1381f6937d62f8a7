"""Requests to one MADSci server. None is ever retried, redirected or sent through a proxy."""

import json
import ssl
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import httpx

from lab_adapters.lab import LabUnreachableError
from lab_adapters.remote.credentials import Credentials
from lab_adapters.remote.deadlines import within
from lab_adapters.remote.settings import RemoteSettings, read_file
from labquota_base.errors import InputError


class NeverSentError(LabUnreachableError):
    """No connection was made, so the server has seen nothing of the request."""


class StatusError(LabUnreachableError):
    """A server answered with an HTTP error."""

    def __init__(self, url: str, status: int, detail: str) -> None:
        super().__init__(f"{url} answered {status}: {detail}")
        self.status = status
        self.detail = detail


class Server:
    """A node or a manager, which speaks JSON."""

    def __init__(
        self,
        url: str,
        settings: RemoteSettings,
        trust: ssl.SSLContext | None,
        credentials: Credentials,
    ) -> None:
        self.url = url
        self._settings = settings
        self._trust = trust
        self._credentials = credentials

    def get(self, path: str, **query: str | int) -> Any:
        return self._request("GET", path, params=query)

    def post(self, path: str, body: Any = None, form: Mapping[str, str] | None = None) -> Any:
        return self._request("POST", path, json=body, data=form)

    @contextmanager
    def expecting(self, what: str) -> Iterator[None]:
        """Take a reply of the wrong shape for no reply: it says nothing of any job."""
        try:
            yield
        except (LookupError, TypeError, AttributeError):
            raise LabUnreachableError(f"{self.url} does not answer like a MADSci {what}") from None

    def _request(self, method: str, path: str, **content: Any) -> Any:
        url, headers = self.url + path, {}
        if self._settings.token_env:
            token = self._credentials.read(self._settings.token_env)
            if not (token.isascii() and token.isprintable()):
                raise NeverSentError(f"{self._settings.token_env} holds more than plain text")
            headers["Authorization"] = f"Bearer {token}"
        call = self._exchange(method, url, headers=headers, **content)
        response = within(self._settings.timeout, call, self.url)
        if not response.is_success:
            raise StatusError(url, response.status_code, _detail(response))
        try:
            return response.json()
        except ValueError:
            raise LabUnreachableError(f"{url} did not answer in JSON") from None

    async def _exchange(self, method: str, url: str, **content: Any) -> httpx.Response:
        # A connection of its own: with a stale one, a start that was never sent would be in doubt.
        trust = self._trust or _public_trust(url.startswith("https"))
        try:
            async with httpx.AsyncClient(verify=trust, trust_env=False, timeout=None) as client:
                return await client.request(method, url, **content)
        except (httpx.ConnectError, httpx.InvalidURL) as error:
            raise NeverSentError(f"cannot connect to {self.url}: {error}") from None
        except httpx.HTTPError as error:
            cause = str(error) or type(error).__name__
            raise LabUnreachableError(f"{self.url} did not answer: {cause}") from None


def trust_in(folder: Path, ca_file: str | None) -> ssl.SSLContext | None:
    """TLS settings that trust the certificates in a file, if one is named."""
    if ca_file is None:
        return None
    try:
        trust = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        trust.load_verify_locations(cadata=read_file(folder, ca_file, "ca_file").decode())
    except (ssl.SSLError, ValueError, TypeError):
        raise InputError(f"ca_file {ca_file!r} holds no certificate", "Give a PEM file.") from None
    return trust


def errors_in(result: Mapping[str, Any]) -> str:
    """The messages of the errors that MADSci lists in a result or a status."""
    return "; ".join(dict.fromkeys(str(each["message"]) for each in result.get("errors") or ()))


def needs_reset(status: Mapping[str, Any]) -> bool:
    """Whether a node's status says that it runs nothing until a person resets it."""
    return bool(status.get("errored") or status.get("stopped"))


def condition_of(status: Mapping[str, Any]) -> str:
    """A node's status in words, with its errors."""
    errors = errors_in(status) if status["errored"] else ""
    return f"{status['description']} ({errors})" if errors else str(status["description"])


@cache
def _public_trust(is_needed: bool) -> ssl.SSLContext:
    # Loading the public certificates is slow, and plain HTTP has no use for them.
    return ssl.create_default_context() if is_needed else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


def _detail(response: httpx.Response) -> str:
    try:
        detail = response.json()["detail"]
        if isinstance(detail, list):  # FastAPI's complaints, which also quote the whole request.
            return "; ".join(f"{each['loc'][-1]}: {each['msg']}" for each in detail)
    except (ValueError, LookupError, TypeError):
        return response.text or response.reason_phrase
    return detail if isinstance(detail, str) else json.dumps(detail)

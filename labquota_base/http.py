"""HTTP requests to addresses that are secrets, such as a trial's link or a webhook.

Nothing about such a request is logged, no redirect is followed and no proxy is used. httpx is
imported on first use, so that a command's help appears quickly.
"""

import logging
import ssl
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from labquota_base.errors import LabquotaError

if TYPE_CHECKING:
    import httpx

# httpx logs each address, and httpcore each reply's headers, which may repeat the address. The
# filter drops only the records of our own requests, so a program keeps the log of its others.
_sending = ContextVar("sending", default=False)
for _logger in ("httpx", "httpcore.connection", "httpcore.http11"):
    logging.getLogger(_logger).addFilter(lambda _: not _sending.get())


class NoAnswerError(LabquotaError):
    """A request got no complete answer. The message gives the kind of failure."""


class UntrustedError(NoAnswerError):
    """The server's certificate could not be verified."""


def is_http_address(url: str) -> bool:
    """Whether a URL is http or https, with a host and without a user name or password."""
    with suppress(ValueError):
        parts = urlsplit(url)
        reachable = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
        return reachable and is_plain(url) and "@" not in parts.netloc
    return False


def is_plain(text: str) -> bool:
    """Whether text is printable ASCII without spaces, as an address or a token must be."""
    return text.isascii() and text.isprintable() and " " not in text


def request(
    url: str, body: bytes | None, headers: Mapping[str, str], timeout: float
) -> "httpx.Response":
    """Send one GET, or one POST if there is a body. `timeout` limits each wait for data."""
    import httpx

    with _secret_request(), httpx.Client(timeout=timeout, **_client_options(url)) as client:
        return client.request("POST" if body else "GET", url, content=body, headers=headers)


def post_within(url: str, body: bytes, headers: Mapping[str, str], deadline: float) -> int:
    """Send one POST and return its status. `deadline` limits all of it, however slow the reply."""
    import asyncio

    import httpx

    async def post() -> int:
        async with (
            httpx.AsyncClient(timeout=None, **_client_options(url)) as client,
            asyncio.timeout(deadline),
            client.stream("POST", url, content=body, headers=headers) as response,
        ):
            return response.status_code

    with _secret_request():
        return asyncio.run(post())


def _client_options(url: str) -> dict[str, Any]:
    # The system's certificates are slow to load, and plain HTTP has no use for them.
    secure = urlsplit(url).scheme == "https"
    trust = ssl.create_default_context() if secure else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    return {"verify": trust, "trust_env": False}


@contextmanager
def _secret_request() -> Iterator[None]:
    """Silence the libraries' logs, and replace their errors, whose text may quote the address."""
    import httpx

    token = _sending.set(True)
    try:
        yield
    except (httpx.HTTPError, httpx.InvalidURL, OSError, UnicodeError) as error:
        cause: BaseException | None = error
        while cause and not isinstance(cause, ssl.SSLCertVerificationError):
            cause = cause.__cause__ or cause.__context__
        if isinstance(cause, ssl.SSLCertVerificationError):
            raise UntrustedError(cause.verify_message) from None
        raise NoAnswerError(type(error).__name__) from None
    finally:
        _sending.reset(token)

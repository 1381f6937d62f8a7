"""How the operator's commands reach a running service."""

import getpass
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import Any

import click

from labquota.cli.options import PATH, variable_option
from labquota_base.errors import InputError, LabquotaError
from labquota_base.secret_variables import secret_in

TOKEN_VARIABLE = "LABQUOTA_TOKEN"
_TIMEOUT_SECONDS = 120


@dataclass(frozen=True)
class Connection:
    """Where a service is: at `url` if that is given, and else where its links file says."""

    links_file: Path
    url: str | None

    def call(self, path: str, body: object = None) -> dict[str, Any]:
        """Return the service's reply. A request with a body is a POST, and none is sent twice."""
        import httpx

        url, token = self._address_and_token()
        try:
            response = httpx.request(
                "GET" if body is None else "POST",
                url.rstrip("/") + path,
                json=body,
                headers={"Authorization": f"Bearer {token}"},
                timeout=_TIMEOUT_SECONDS,
                trust_env=url.startswith("https:"),  # A proxy must not see a token in the clear.
            )
            reply = dict(response.json())
        except (httpx.HTTPError, httpx.InvalidURL, TypeError, ValueError) as error:
            problem = f"No answer from labquota at {url} ({type(error).__name__})"
            raise LabquotaError(f"{problem}. Check that it is serving.") from None
        if not reply.pop("ok", False):
            kind = InputError if response.status_code < 500 else LabquotaError
            raise kind(str(reply.get("error")))
        return reply

    @contextmanager
    def links(self) -> Iterator[dict[str, Any]]:
        """The links and tokens. A key that the block finds missing is reported as a bad file."""
        try:
            yield self.call("/api/links") if self.url else json.loads(self.links_file.read_bytes())
        except (OSError, ValueError, KeyError, TypeError):
            remedy = "Name the file that `labquota serve` wrote with --links, or give --url."
            raise InputError("this is not a readable links file", remedy, self.links_file) from None

    def _address_and_token(self) -> tuple[str, str]:
        if self.url:
            if not (token := secret_in(TOKEN_VARIABLE)):
                raise InputError("--url needs a token", f"Put it in {TOKEN_VARIABLE}.")
            return self.url, token
        with self.links() as links:
            return str(links["url"]), str(links["operator_token"])


def connected(function: Callable[..., None]) -> Callable[..., None]:
    """Add --links and --url to a command, and pass it a Connection as its first argument."""

    @variable_option("--links", type=PATH, default="links.json", help="The service's links file.")
    @click.option("--url", help=f"Use this address and {TOKEN_VARIABLE} instead of a links file.")
    @wraps(function)
    def connect(links: Path, url: str | None, **flags: Any) -> None:
        function(Connection(links, url), **flags)

    return connect


def login_name() -> str:
    try:
        return getpass.getuser()
    except (OSError, KeyError, ImportError):
        return ""

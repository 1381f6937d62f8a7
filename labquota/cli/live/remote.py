"""How the operator's commands reach a running service."""

import argparse
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from labquota_base.errors import InputError, LabquotaError
from labquota_base.secret_variables import secret_in

TOKEN_VARIABLE = "LABQUOTA_TOKEN"
_TIMEOUT_SECONDS = 120


def add_connection(parser: argparse.ArgumentParser) -> None:
    """The flags that say where the service is."""
    parser.add_argument(
        "--links",
        type=Path,
        default=Path("links.json"),
        metavar="FILE",
        help="the service's links file (default: %(default)s)",
    )
    parser.add_argument(
        "--url",
        help=f"the service's address, with a token in {TOKEN_VARIABLE}, in place of --links",
    )


def call(args: argparse.Namespace, path: str, body: object = None) -> dict[str, Any]:
    """The service's reply. It is a POST if there is a body, and is never sent twice."""
    import httpx

    url, token = _connection(args)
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
        raise LabquotaError(
            f"No answer from labquota at {url} ({type(error).__name__}). Check that it is serving."
        ) from None
    if not reply.pop("ok", False):
        kind = InputError if response.status_code < 500 else LabquotaError
        raise kind(str(reply.get("error")))
    return reply


@contextmanager
def links_in(path: Path) -> Iterator[dict[str, Any]]:
    """A links file's content. A key that the block finds missing is the file's fault too."""
    try:
        yield json.loads(path.read_bytes())
    except (OSError, ValueError, KeyError, TypeError):
        remedy = "Name the file that `labquota serve` wrote with --links, or give --url."
        raise InputError("this is not a readable links file", remedy, path) from None


def _connection(args: argparse.Namespace) -> tuple[str, str]:
    if args.url:
        if not (token := secret_in(TOKEN_VARIABLE)):
            raise InputError("--url needs a token", f"Put it in {TOKEN_VARIABLE}.")
        return args.url, token
    with links_in(args.links) as links:
        return str(links["url"]), str(links["operator_token"])

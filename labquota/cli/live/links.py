"""`labquota links`: one holder's secrets, so that nobody has to hand over the links file."""

import shlex
import sys
from typing import Any
from urllib.parse import quote

import click

from labquota.cli.live.remote import Connection, connected
from labquota.cli.output import notice, respond
from labquota.cli.parsing import command
from labquota_base.errors import InputError, suggest

_IN_CONSOLE = ("operator", "viewer", "technician")
_STAFF = (*_IN_CONSOLE, "verifier", "metrics")
_FILTERS = {"trial": ("agent", "campaign", "wave"), "agent": ("agent",)}
_ADD_SERVER = "claude mcp add --transport http labquota"


@command(example="links --agent learner --wave 1")
@click.option(
    "--role",
    type=click.Choice([*_FILTERS, *_STAFF]),
    default="trial",
    help="Whose token to print, or `trial` for an agent's links.",
)
@click.option("--agent", metavar="NAME", help="The agent whose links or token to print.")
@click.option("--campaign", metavar="NAME", help="Print only the links of this campaign.")
@click.option("--wave", type=int, metavar="N", help="Print only the links of this wave.")
@click.option("--mcp", is_flag=True, help="Print the lines that add the links to Claude Code.")
@click.option("--browser", is_flag=True, help="Print the link that signs a browser in.")
@connected
def links(service: Connection, role: str, mcp: bool, browser: bool, **filters: Any) -> None:
    """Print one agent's links, or one token."""
    given = {flag: filters[flag] for flag in _FILTERS["trial"] if filters[flag] is not None}
    for flag in given:
        if flag not in _FILTERS.get(role, ()):
            raise InputError(f"--{flag} does not go with --role {role}", "Leave it out.")
    if mcp and role != "trial":
        raise InputError(f"--mcp does not go with --role {role}", "Leave it out.")
    if browser and role not in _IN_CONSOLE:
        raise InputError(f"--role {role} has no console", suggest("", _IN_CONSOLE))
    document: dict[str, Any]
    with service.links() as found:
        token = found[f"{role}_token"] if role in _STAFF else _agents_token(found, filters["agent"])
        if role == "trial":
            if not found.get("trials_listed", True):
                found = service.call(f"/api/links?agent={quote(given['agent'])}")
            trials = list(
                map(_with_mcp, _matching(found["trials"] + found.get("rehearsals", []), given))
            )
            document = {"trials": trials}
            lines = [trial["mcp_command" if mcp else "url"] for trial in trials]
        else:
            document, lines = {"url": found["url"], "token": token}, [token]
            if role in _IN_CONSOLE:
                document["console_url"] = f"{found['url']}/dashboard#token={token}"
                lines = [document["console_url"] if browser else token]
    respond(document, lines)
    if role == "trial" and not mcp and sys.stdout.isatty():
        notice(f"To add one to an MCP client: {_ADD_SERVER} LINK/mcp (see --mcp)")


def _with_mcp(trial: dict[str, Any]) -> dict[str, Any]:
    url = f"{trial['url']}/mcp"
    return trial | {"mcp_url": url, "mcp_command": f"{_ADD_SERVER} {shlex.quote(url)}"}


def _agents_token(links: dict[str, Any], name: str | None) -> str:
    tokens: dict[str, str] = {agent["name"]: agent["token"] for agent in links["agents"]}
    if not tokens:
        raise InputError("no agent has links", "Built-in agents need none.")
    if name is None:
        raise InputError("--agent is missing", suggest("", tokens))
    if name not in tokens:
        raise InputError(f"no agent named {name!r} has links", suggest(name, tokens))
    return tokens[name]


def _matching(trials: list[dict[str, Any]], filters: dict[str, Any]) -> list[dict[str, Any]]:
    for flag, wanted in filters.items():
        known = [str(trial[flag]) for trial in trials]
        if not (trials := [trial for trial in trials if trial[flag] == wanted]):
            raise InputError(f"there is no {flag} {wanted!r}", suggest(str(wanted), known))
    return trials

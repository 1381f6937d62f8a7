"""`labquota links`: one holder's secrets, so that nobody has to hand over the links file."""

from typing import Any
from urllib.parse import quote

import click

from labquota.cli.live.remote import Connection, connected
from labquota.cli.output import respond
from labquota.cli.parsing import command
from labquota_base.errors import InputError, suggest

_STAFF = ("operator", "viewer", "verifier", "metrics")
_FILTERS = {"trial": ("agent", "campaign", "wave"), "agent": ("agent",)}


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
@connected
def links(service: Connection, role: str, **filters: Any) -> None:
    """Print one agent's links, or one token."""
    given = {flag: filters[flag] for flag in _FILTERS["trial"] if filters[flag] is not None}
    for flag in given:
        if flag not in _FILTERS.get(role, ()):
            raise InputError(f"--{flag} does not go with --role {role}", "Leave it out.")
    document: dict[str, Any]
    with service.links() as found:
        token = found[f"{role}_token"] if role in _STAFF else _agents_token(found, filters["agent"])
        if role == "trial":
            if not found.get("trials_listed", True):
                found = service.call(f"/api/links?agent={quote(given['agent'])}")
            trials = _matching(found["trials"], given)
            document, lines = {"trials": trials}, [trial["url"] for trial in trials]
        else:
            document, lines = {"url": found["url"], "token": token}, [token]
    respond(document, lines)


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

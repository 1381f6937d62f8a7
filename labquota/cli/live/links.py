"""`labquota links`: one holder's secrets, so that nobody has to hand over the links file."""

import argparse
from contextlib import nullcontext
from typing import Any

from labquota.cli.output import print_json
from labquota.cli.remote import add_connection, call, links_in
from labquota_base.errors import InputError, suggest

EXAMPLE = "labquota links --agent learner --wave 1"
_STAFF = ("operator", "viewer", "verifier", "metrics")
_FILTERS = {"trial": ("agent", "campaign", "wave"), "agent": ("agent",)}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--role",
        choices=(*_FILTERS, *_STAFF),
        default="trial",
        help="trial for an agent's links, or whose token to print (default: %(default)s)",
    )
    parser.add_argument("--agent", metavar="NAME", help="whose links, or which agent's token")
    parser.add_argument("--campaign", metavar="NAME", help="only the links of this campaign")
    parser.add_argument("--wave", type=int, metavar="N", help="only the links of this wave")
    add_connection(parser)


def run(args: argparse.Namespace) -> int:
    for flag in _FILTERS["trial"]:
        if getattr(args, flag) is not None and flag not in _FILTERS.get(args.role, ()):
            raise InputError(f"--{flag} does not go with --role {args.role}", "Leave it out.")
    with nullcontext(call(args, "/api/links")) if args.url else links_in(args.links) as links:
        document, lines = _chosen(links, args)
    if args.json:
        print_json(document)
    else:
        print(*lines, sep="\n")
    return 0


def _chosen(links: dict[str, Any], args: argparse.Namespace) -> tuple[dict[str, Any], list[str]]:
    token = links[f"{args.role}_token"] if args.role in _STAFF else _agents_token(links, args.agent)
    if args.role != "trial":
        return {"url": links["url"], "token": token}, [token]
    trials = _trials(links, args)
    return {"trials": trials}, [trial["url"] for trial in trials]


def _agents_token(links: dict[str, Any], name: str | None) -> str:
    tokens: dict[str, str] = {agent["name"]: agent["token"] for agent in links["agents"]}
    if not tokens:
        raise InputError("no agent has links", "Built-in agents need none.")
    if name is None:
        raise InputError("--agent is missing", suggest("", tokens))
    if name not in tokens:
        raise InputError(f"no agent named {name!r} has links", suggest(name, tokens))
    return tokens[name]


def _trials(links: dict[str, Any], args: argparse.Namespace) -> list[dict[str, Any]]:
    trials: list[dict[str, Any]] = links["trials"]
    for flag in _FILTERS["trial"]:
        if (wanted := getattr(args, flag)) is not None:
            known = [str(trial[flag]) for trial in trials]
            if not (trials := [trial for trial in trials if trial[flag] == wanted]):
                raise InputError(f"there is no {flag} {wanted!r}", suggest(str(wanted), known))
    return trials

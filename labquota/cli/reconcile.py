"""`labquota reconcile`: tell a restored study what its labs did after the backup."""

import argparse
from typing import Any

from labquota.cli.operate import login_name
from labquota.cli.output import print_json
from labquota.cli.remote import add_connection, call
from labquota_base.errors import InputError

EXAMPLE = 'labquota reconcile --received c1-w2-r1-j1 c1-w2-r2-j1 --why "from the robot\'s log"'


def configure(parser: argparse.ArgumentParser) -> None:
    answer = parser.add_mutually_exclusive_group()
    answer.add_argument(
        "--received",
        nargs="+",
        action="extend",
        metavar="JOB",
        help="every job that a lab has and the study has not seen end",
    )
    answer.add_argument("--none", action="store_true", help="there is no such job")
    parser.add_argument("--who", help="your name, for the ledger")
    parser.add_argument("--why", help="how you know, for the ledger")
    add_connection(parser)


def run(args: argparse.Namespace) -> int:
    if not (args.received or args.none):
        (print_json if args.json else _explain)(call(args, "/api/restoration"))
        return 0
    if not args.why:
        raise InputError("the ledger needs a reason", "Say how you know with --why.")
    body = {"who": args.who or login_name(), "why": args.why, "received": args.received or []}
    reply = call(args, "/api/actions/reconcile", body)
    if args.json:
        print_json(reply)
        return 0
    print(f"Recorded as event {reply['sequence']:,} of the ledger. The study goes on.")
    if args.received:
        print("When it comes to one of these jobs, an alert asks you to settle it if need be.")
    return 0


def _explain(facts: dict[str, Any]) -> None:
    print(f"The backup was taken at {facts['taken_at']}.")
    print(f"The study has seen these jobs end: {', '.join(facts['ended']) or 'none'}.")
    if facts["in_inboxes"]:
        print("Its inboxes also hold:", *facts["in_inboxes"], sep="\n  ")
    if facts["received"] is not None:
        print(f"It was told that the labs had: {', '.join(facts['received']) or 'no other'}.")
    print(
        f"Look in each lab's own record for other jobs whose names begin with {facts['prefix']}\n"
        "Then give them all as --received JOB..., or say --none, with --why."
    )

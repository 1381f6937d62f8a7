"""`labquota status`: where a live study stands."""

import argparse
from typing import Any

from labquota.cli.output import print_json, print_table
from labquota.cli.remote import add_connection, call

EXAMPLE = "labquota status --links links.json"
_MOST_NAMES = 4


def configure(parser: argparse.ArgumentParser) -> None:
    add_connection(parser)
    parser.add_argument("--jobs", action="store_true", help="list every lab job instead")


def run(args: argparse.Namespace) -> int:
    reply = call(args, "/api/jobs" if args.jobs else "/api/status")
    if args.json:
        print_json(reply)
    elif args.jobs:
        columns = ("key", "campaign", "state", "since", "wave", "round", "wells")
        print_table(columns, ([job[name] for name in columns] for job in reply["jobs"]), text=4)
        for job in reply["jobs"]:
            if job["state"] != "ended" and job["message"]:
                print(f"{job['key']}: {_printable(job['message'])}")
    else:
        _print_status(reply)
    return 0


def _printable(message: str) -> str:
    """A lab's words must not steer the terminal."""
    return "".join(letter if letter.isprintable() else " " for letter in message)


def _print_status(status: dict[str, Any]) -> None:
    state = f"has ended ({status['ending']})" if status["ending"] else f"is {status['state']}"
    print(
        f"{status['study']!r} {state}: {status['ordered']:,} designs ordered, "
        f"{status['measured']:,} measured.{_budget(status)}\n"
    )
    print_table(
        ("campaign", "wave", "round", "step", "deadline", "waiting for"),
        (
            (
                each["name"],
                "-" if each["step"] == "finished" else each["wave"],
                f"{each['round']} of {each['rounds']}" if each["round"] else "-",
                each["step"],
                each["deadline"] or "-",
                _waiting_for(each),
            )
            for each in status["campaigns"]
        ),
        text=6,
    )
    verdict = status["verdict"]
    provisional = not status["ending"] and any(agent["trials"] for agent in verdict["agents"])
    print(f"\n{'So far, ' if provisional else ''}{verdict['sentence']}")
    for alert in status["alerts"]:
        print(f"Alert: {alert['message']}")


def _budget(status: dict[str, Any]) -> str:
    budget, spent, free = status["budget"], status["spent"], status["budget_left"]
    if budget is None:
        return ""
    promised = round(budget - spent - free, 9)
    aside = f", {promised:,.10g} is set aside for open rounds" if promised else ""
    used = f"{spent:,.10g} is spent{aside}"
    return f"\nOf the budget of {budget:,.10g}, {used} and {free:,.10g} is free."


def _waiting_for(campaign: dict[str, Any]) -> str:
    if job := campaign["job"]:
        return f"job {job['key']} ({job['state']})"
    names, more = campaign["awaited"][:_MOST_NAMES], campaign["awaited"][_MOST_NAMES:]
    return ", ".join(names) + (f" and {len(more)} more" if more else "") or "-"

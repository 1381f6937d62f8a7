"""`labquota status`: where a live study stands."""

from collections.abc import Iterator
from typing import Any

import click

from labquota.cli.live.remote import Connection, connected
from labquota.cli.output import respond, table
from labquota.cli.parsing import command

_MOST_NAMES = 4


@command(example="status --links links.json")
@click.option("--jobs", is_flag=True, help="List every lab job instead.")
@connected
def status(service: Connection, jobs: bool) -> None:
    """Show where a live study stands."""
    reply = service.call("/api/jobs" if jobs else "/api/status")
    respond(reply, _describe_jobs(reply["jobs"]) if jobs else _describe_status(reply))


def _describe_jobs(jobs: list[dict[str, Any]]) -> Iterator[str]:
    columns = ("key", "campaign", "state", "since", "wave", "round", "wells")
    rows = (job | {"state": job.get("outcome") or job["state"]} for job in jobs)
    yield table(columns, ([row[name] for name in columns] for row in rows), text=4)
    for job in jobs:
        if job["state"] != "ended" and job["message"]:
            # A lab's message must not send control codes to the terminal.
            message = "".join(c if c.isprintable() else " " for c in job["message"])
            yield f"{job['key']}: {message}"


def _describe_status(status: dict[str, Any]) -> Iterator[str]:
    state = f"has ended ({status['ending']})" if status["ending"] else f"is {status['state']}"
    yield (
        f"{status['study']!r} {state}: {status['ordered']:,} designs ordered, "
        f"{status['measured']:,} measured, {status['all_in']:,} wells all-in "
        f"({status['setup_wells']:,} for set-up).{_budget(status)}\n"
    )
    yield table(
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
    if money := status.get("money_sentence"):
        yield f"\n{money}"
    for lab in status.get("labs", ()):  # A service of release 0.1 lists none.
        ends = f" The period ends at {lab['period_ends']}." if lab["period_ends"] else ""
        yield f"\n{lab['sentence']}{ends}"
    verdict = status["verdict"]
    provisional = not status["ending"] and verdict["answer"]["agents"]
    yield f"\n{'So far: ' if provisional else ''}{verdict['sentence']}"
    for alert in status["alerts"]:
        yield f"Alert: {alert['message']}"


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
    if campaign["step"] == "waiting":
        return "room at the lab"
    names, more = campaign["awaited"][:_MOST_NAMES], campaign["awaited"][_MOST_NAMES:]
    return ", ".join(names) + (f" and {len(more)} more" if more else "") or "-"

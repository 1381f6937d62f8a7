"""`labquota agent`: take part in a trial from a shell."""

import csv
import json
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from importlib.resources import files
from pathlib import Path
from typing import Any

import click

from labquota._client.client import OVER, Client, Document, StillWaitingError, TrialOverError
from labquota.cli.options import PATH, number
from labquota.cli.output import notice, print_json, respond
from labquota.cli.parsing import Group, wants_json
from labquota_base.errors import InputError

TRIAL_OVER = 3
STILL_WAITING = 4

_STATUSES = """\b
exit status:
  0  done as asked
  1  the service is not answering; the same command is safe to run again
  2  a mistake, which cost nothing
  3  the trial is over, so the agent should exit
  4  --timeout passed; the same command goes on waiting"""
_NEXT_STEP = {
    "waiting": "Wait for a quota: labquota agent wait",
    "order": "Order from 1 to {quota} designs: labquota agent order ID...",
    "measuring": "Wait for the results: labquota agent results",
    "deliver": "Hand in the deliverable: labquota agent deliver FILE",
}
_KINDS = {".js": "js-predictor", ".csv": "score-table", ".tsv": "score-table"}

_Action = Callable[..., int | None]
_timeout = click.option(
    "--timeout", type=number(), help="Stop waiting after this many seconds, with exit status 4."
)


@click.group(
    cls=Group,
    help=f"Take part in a trial: see the designs, order, and deliver.\n\n{_STATUSES}",
    example="agent order d-017 d-204 --url LINK",
)
def agent() -> None:
    pass


def _with_client(action: _Action) -> _Action:
    """Add the flags that reach a trial, and pass the action a Client as its first argument."""

    @click.option("--url", metavar="LINK", help="The trial's link. Default: ASB_LAB_URL.")
    @click.option("--token", help="A bearer token to send. Default: ASB_LAB_TOKEN.")
    @click.option(
        "--patience",
        type=number(),
        default=60,
        help="How many seconds to keep trying a service that does not answer.",
    )
    @wraps(action)
    def run(url: str | None, token: str | None, patience: float, **flags: Any) -> int | None:
        try:
            status = action(Client(url, token, patience, on_notice=notice), **flags)
            sys.stdout.flush()
            return status
        except BrokenPipeError:  # As after `| head`. Python would complain again when it exits.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return 0
        except (TrialOverError, StillWaitingError) as ending:
            notice(f"labquota: {ending}")
            return TRIAL_OVER if isinstance(ending, TrialOverError) else STILL_WAITING

    run.__doc__ = f"{action.__doc__}\n\n{_STATUSES}"
    return run


@agent.command(example="agent instructions")
def instructions() -> None:
    """Print a page to paste into a coding agent's prompt."""
    page = files("scheduler.service.launching").joinpath("instructions.md").read_text("utf-8")
    respond({"instructions": page}, page.rstrip())


@agent.command(example="agent campaign")
@_with_client
def campaign(client: Client) -> None:
    """Print the campaign's objective, rounds and deliverable as JSON."""
    print_json(client.campaign())


@agent.command(example="agent status")
@_with_client
def status(client: Client) -> int:
    """Show the trial's state, quota and deadline."""
    return _print_status(client.status())


@agent.command(example="agent catalog > catalog.csv")
@click.option("--round", "--stage", "stage", type=int, help="The round. Default: the next.")
@_with_client
def catalog(client: Client, stage: int | None) -> None:
    """Print the designs on offer as CSV."""
    _print_rows("designs", client.catalog(stage))


@agent.command(example="agent seed > seed.csv")
@_with_client
def seed(client: Client) -> None:
    """Print the designs measured beforehand as CSV."""
    _print_rows("designs", client.seed())


@agent.command(example="agent holdout > holdout.csv")
@_with_client
def holdout(client: Client) -> None:
    """Print the designs to score as CSV."""
    _print_rows("designs", client.holdout())


@agent.command(example="agent wait --timeout 100")
@_timeout
@_with_client
def wait(client: Client, timeout: float | None) -> int:
    """Wait until it is time to order, deliver or exit."""
    return _print_status(client.wait(timeout))


@agent.command(example="agent order d-017 d-204")
@click.argument(
    "ids",
    nargs=-1,
    metavar="[ID]...",
    help="""The ids of the designs. In a space, also their values, as in '{"t": 80, "n": 2}'.""",
)
@click.option(
    "--file",
    type=PATH,
    help="A table with the id column, or one id a line. In a space, a table of the factors.",
)
@click.option("--no-wait", is_flag=True, help="Print the job instead of waiting for its results.")
@_timeout
@_with_client
def order(client: Client, ids: list[str], file: Path, no_wait: bool, timeout: float | None) -> None:
    """Order designs and print their results as CSV."""
    if bool(ids) == bool(file):
        raise InputError("an order needs its designs", "Give either their ids or --file.")
    designs: list[Any] = list(ids)
    if file or any(design.startswith("{") for design in ids):
        card = client.campaign()
        if space := card["design_space"].get("space"):
            designs = _read_values(file, space) if file else list(map(_parsed, ids))
        elif file:
            designs = _read_ids(file, card["design_id_field"])
    if no_wait:
        job = client.submit(designs, timeout)
        respond({"job": job}, job["job_id"])
    else:
        _print_rows("results", client.order(designs, timeout))


@agent.command(example="agent results > results.csv")
@click.argument("job", required=False, help="The job whose results to print. Default: every job.")
@_timeout
@_with_client
def results(client: Client, job: str | None, timeout: float | None) -> None:
    """Print the trial's results as CSV."""
    _print_rows("results", client.results(job, timeout))


@agent.command(example="agent deliver scores.csv")
@click.argument("file", type=PATH, help="A .csv or .js file.")
@click.option(
    "--kind",
    type=click.Choice(sorted(set(_KINDS.values()))),
    help="The kind of deliverable. Default: what the file's suffix says.",
)
@click.option("--more", is_flag=True, help="Have the study wait for a better one, until `done`.")
@_timeout
@_with_client
def deliver(
    client: Client, file: Path, kind: str | None, more: bool, timeout: float | None
) -> None:
    """Hand in a score table or a predictor. The latest one counts."""
    if not (kind := kind or _KINDS.get(file.suffix.lower())):
        remedy = "Name it .csv or .js, or give --kind."
        raise InputError("its suffix does not say what kind it is", remedy, file)
    receipt = client.deliver(_read_text(file), kind, timeout, done=False if more else None)
    respond(receipt, f"Received, with SHA-256 {receipt['sha256']}.")


@agent.command(example="agent done")
@_with_client
def done(client: Client) -> None:
    """Say that the latest delivery is the last."""
    respond(client.done(), "The trial is over. Exit.")


@agent.command(example="agent trials --url ADDRESS")
@_with_client
def trials(client: Client) -> None:
    """List an agent's open trials and their links."""
    _print_rows("trials", client.trials())


def _read_text(path: Path) -> str:
    from labquota_base.tables import decode, read_bytes  # Loads NumPy, which most actions never do.

    return decode(read_bytes(path), path)[0]


def _read_ids(path: Path, id_field: str) -> list[str]:
    from labquota_base.tables import fold, read_table

    lines = [line.strip() for line in _read_text(path).splitlines() if line.strip()]
    header = lines[0].replace(";", ",").replace("\t", ",").split(",") if lines else []
    if fold(id_field) in [fold(name.strip('"')) for name in header]:
        return read_table(path, expect=[id_field]).text(id_field)
    return lines


def _parsed(design: str) -> Any:
    try:
        return json.loads(design) if design.startswith("{") else design
    except ValueError as error:
        raise InputError(f"{design} is not JSON: {error}", "Put names in double quotes.") from None


def _read_values(path: Path, space: Document) -> list[Document]:
    from labquota_base.tables import read_table
    from scheduler.campaigns.designs.space_table import designs_in

    factors = {name: None if isinstance(each, dict) else each for name, each in space.items()}
    return designs_in(read_table(path, expect=space), factors)


def _print_status(status: Document) -> int:
    step = _NEXT_STEP.get(status["state"])
    respond(
        status,
        f"state: {status['state']}",
        f"quota: {status['quota']}",
        f"rounds completed: {status['stages_completed']} of {status['stages_total']}",
        f"deadline: {status['deadline'] or 'none'}",
        step.format(quota=status["quota"]) if step else status["message"],
    )
    return TRIAL_OVER if status["state"] in OVER else 0


def _print_rows(key: str, rows: Sequence[Mapping[str, object]]) -> None:
    if wants_json():
        print_json({key: rows})
    elif rows:
        columns = list(dict.fromkeys(name for row in rows for name in row))
        writer = csv.DictWriter(sys.stdout, columns, lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
    else:
        notice(f"There are no {key}.")

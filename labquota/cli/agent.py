"""`labquota agent`: take part in a trial from a shell."""

import argparse
import csv
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from importlib.resources import files
from pathlib import Path

from labquota._client.client import OVER, Client, Document, StillWaitingError, TrialOverError
from labquota.cli.output import print_json
from labquota_base.errors import InputError

EXAMPLE = "labquota agent order d-017 d-204 --url LINK"
TRIAL_OVER = 3
STILL_WAITING = 4

_STATUSES = """exit status:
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

_Action = Callable[[argparse.Namespace], int | None]


def configure(parser: argparse.ArgumentParser) -> None:
    parser.description = f"{parser.description}\n\n{_STATUSES}"
    actions = parser.add_subparsers(dest="action", required=True, metavar="ACTION")

    def add(name: str, act: _Action, summary: str, example: str = "") -> argparse.ArgumentParser:
        action = actions.add_parser(
            name,
            help=summary,
            description=summary,
            epilog=f"{_STATUSES}\n\nexample: labquota agent {name} {example}",
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        action.set_defaults(act=act)
        # Without a default of its own, a --json before the action is kept.
        action.add_argument(
            "--json", action="store_true", default=argparse.SUPPRESS, help="print only JSON"
        )
        if act is not _instructions:
            _add_link_flags(action)
        if act in (_wait, _order, _results, _deliver):
            action.add_argument(
                "--timeout", type=_seconds, metavar="SECONDS", help="stop waiting, with status 4"
            )
        return action

    add("instructions", _instructions, "Print a page to paste into a coding agent's prompt.")
    add("campaign", _campaign, "Print the campaign's objective, rounds and deliverable as JSON.")
    add("status", _status, "Show the trial's state, quota and deadline.")
    catalog = add("catalog", _catalog, "Print the designs on offer as CSV.", "> catalog.csv")
    catalog.add_argument("--round", "--stage", type=int, metavar="N", help="default: the next")
    add("seed", _seed, "Print the designs measured beforehand as CSV.", "> seed.csv")
    add("holdout", _holdout, "Print the designs to score as CSV.", "> holdout.csv")
    add("wait", _wait, "Wait until it is time to order, deliver or exit.", "--timeout 100")
    order = add("order", _order, "Order designs and print their results as CSV.", "d-017 d-204")
    order.add_argument("designs", nargs="*", metavar="ID", help="the designs")
    order.add_argument("--file", type=Path, help="a table with the id column, or one id a line")
    order.add_argument("--no-wait", action="store_true", help="print the job, not its results")
    results = add("results", _results, "Print the trial's results as CSV.", "> results.csv")
    results.add_argument("job", nargs="?", metavar="JOB", help="default: every job")
    deliver = add("deliver", _deliver, "Hand in a score table or a predictor.", "scores.csv")
    deliver.add_argument("file", type=Path, metavar="FILE", help="a .csv or .js file")
    deliver.add_argument("--kind", choices=sorted(set(_KINDS.values())), help="default: by suffix")
    add("trials", _trials, "List an agent's open trials and their links.", "--url ADDRESS")


def run(args: argparse.Namespace) -> int:
    try:
        status = args.act(args) or 0
        sys.stdout.flush()
        return status
    except BrokenPipeError:  # As after `| head`. Python would complain again when it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except (TrialOverError, StillWaitingError) as ending:
        _tell(f"labquota: {ending}")
        return TRIAL_OVER if isinstance(ending, TrialOverError) else STILL_WAITING


def _add_link_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--url", metavar="LINK", help="the trial's link (default: $ASB_LAB_URL)")
    parser.add_argument("--token", help="sent as a bearer token (default: $ASB_LAB_TOKEN)")
    parser.add_argument(
        "--patience",
        type=_seconds,
        default=60,
        metavar="SECONDS",
        help="how long to keep trying a service that does not answer (default: 60)",
    )


def _seconds(text: str) -> float:
    try:
        if (seconds := float(text)) >= 0:
            return seconds
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not a number of seconds")


def _client(args: argparse.Namespace) -> Client:
    return Client(args.url, args.token, args.patience, on_notice=_tell)


def _instructions(args: argparse.Namespace) -> None:
    page = files("labquota").joinpath("templates/agent-instructions.md").read_text("utf-8")
    _print(args, {"instructions": page}, page.rstrip())


def _campaign(args: argparse.Namespace) -> None:
    print_json(_client(args).campaign())


def _status(args: argparse.Namespace) -> int:
    return _print_status(args, _client(args).status())


def _wait(args: argparse.Namespace) -> int:
    return _print_status(args, _client(args).wait(args.timeout))


def _catalog(args: argparse.Namespace) -> None:
    _print_rows(args, "designs", _client(args).catalog(args.round))


def _seed(args: argparse.Namespace) -> None:
    _print_rows(args, "designs", _client(args).seed())


def _holdout(args: argparse.Namespace) -> None:
    _print_rows(args, "designs", _client(args).holdout())


def _results(args: argparse.Namespace) -> None:
    _print_rows(args, "results", _client(args).results(args.job, args.timeout))


def _trials(args: argparse.Namespace) -> None:
    _print_rows(args, "trials", _client(args).trials())


def _order(args: argparse.Namespace) -> None:
    if bool(args.designs) == bool(args.file):
        raise InputError("an order needs its designs", "Give either their ids or --file.")
    client = _client(args)
    designs = args.designs or _read_ids(args.file, client.campaign()["design_id_field"])
    if args.no_wait:
        job = client.submit(designs, args.timeout)
        _print(args, {"job": job}, job["job_id"])
    else:
        _print_rows(args, "results", client.order(designs, args.timeout))


def _deliver(args: argparse.Namespace) -> None:
    kind = args.kind or _KINDS.get(args.file.suffix.lower())
    if kind is None:
        remedy = "Name it .csv or .js, or give --kind."
        raise InputError("its suffix does not say what kind it is", remedy, args.file)
    receipt = _client(args).deliver(_read_text(args.file), kind, args.timeout)
    _print(args, receipt, f"Received, with SHA-256 {receipt['sha256']}.")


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


def _print(args: argparse.Namespace, document: Document, text: str) -> None:
    if args.json:
        print_json(document)
    else:
        print(text)


def _print_status(args: argparse.Namespace, status: Document) -> int:
    lines = [
        f"state: {status['state']}",
        f"quota: {status['quota']}",
        f"rounds completed: {status['stages_completed']} of {status['stages_total']}",
        f"deadline: {status['deadline'] or 'none'}",
    ]
    step = _NEXT_STEP.get(status["state"])
    lines.append(step.format(quota=status["quota"]) if step else status["message"])
    _print(args, status, "\n".join(lines))
    return TRIAL_OVER if status["state"] in OVER else 0


def _print_rows(args: argparse.Namespace, key: str, rows: Sequence[Mapping[str, object]]) -> None:
    if args.json:
        print_json({key: rows})
    elif rows:
        columns = list(dict.fromkeys(name for row in rows for name in row))
        writer = csv.DictWriter(sys.stdout, columns, lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
    else:
        _tell(f"There are no {key}.")


def _tell(message: str) -> None:
    print(message, file=sys.stderr)

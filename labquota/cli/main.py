"""Finds the command, runs it, and turns errors into exit statuses."""

import argparse
import io
import logging
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from labquota.cli import variables
from labquota_base.errors import InputError, LabquotaError

# Each is a module here with `configure`, `run` and `EXAMPLE`. Only the chosen one is imported.
COMMANDS = {
    "demo": "Run a whole study on bundled measured data and write its report.",
    "init": "Write a commented study that runs.",
    "check": "Validate a study and reach its labs.",
    "priors": "Turn recorded results into smoothed priors.",
    "prepare": "Have a live lab measure the seed and held-out designs.",
    "calibrate": "Set a study's gates by the published rules.",
    "fit": "Learn priors from a record, and the outcome model from paired runs.",
    "allocate": "Give the next round's quotas, for a lab that runs rounds itself.",
    "run": "Run a study to its end.",
    "simulate": "Compare policies offline, on your tables or on recorded runs.",
    "benchmark": "Measure every policy to the benchmark's protocol.",
    "agent": "Take part in a trial: see the designs, order, and deliver.",
    "serve": "Run a live study with outside agents and slow labs.",
    "status": "Show where a live study stands.",
    "links": "Print one agent's links, or one token.",
    "operate": "Pause, correct or otherwise steer a live study.",
    "backup": "Write a study's database, key and files to one file, even while it runs.",
    "restore": "Put a backup back into a folder and an empty database.",
    "reconcile": "Tell a restored study which jobs its labs had after the backup.",
    "audit": "Check a study's ledger and recompute every allocation.",
    "report": "Write a study's posterior report.",
    "export": "Write a study's tables, JSON and posterior draws.",
}


def build_parser(chosen: str | None) -> argparse.ArgumentParser:
    """The parser, with the flags of the chosen command alone."""
    parser = argparse.ArgumentParser(
        prog="labquota",
        description="Name the best AI agent for a lab with as few measurements as possible.",
        epilog="example: labquota demo --out out/demo",
    )
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(
            name,
            help=summary,
            description=summary,
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        if name == chosen:
            module = import_module(f"labquota.cli.{name.replace('-', '_')}")
            module.configure(command)
            command.add_argument("--json", action="store_true", help="print only JSON")
            variables.offer(name, command)
            command.epilog = f"example: {module.EXAMPLE}"
            command.set_defaults(run=module.run)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line and return its exit status."""
    words = list(sys.argv[1:] if argv is None else argv)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # A Windows console lacks most letters.
    if logging.lastResort:  # It shows the packages' warnings, unless a command sets up a log.
        logging.lastResort.setFormatter(logging.Formatter("warning: %(message)s"))
    args = build_parser(words[0] if words else None).parse_args(words)
    try:
        variables.fill(args)
        return int(args.run(args) or 0)
    except LabquotaError as error:
        print(f"labquota: {error}", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    except BrokenPipeError:
        # The reader, such as `head`, has had enough. Python would complain again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except KeyboardInterrupt:
        print("labquota: interrupted.", file=sys.stderr)
        return 130

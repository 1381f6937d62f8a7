"""`labquota export`: a stored study as tables, JSON and posterior draws."""

import argparse
from pathlib import Path

from labquota.cli.flags import add_stored_study
from labquota.cli.output import print_json

EXAMPLE = "labquota export --db sqlite:///study.db --out export"


def configure(parser: argparse.ArgumentParser) -> None:
    add_stored_study(parser)
    parser.add_argument(
        "--out",
        type=Path,
        default=Path("export"),
        metavar="DIR",
        help="the folder to write to (default: %(default)s)",
    )


def run(args: argparse.Namespace) -> int:
    from labquota._api.report import export_study

    paths = export_study(args.db, args.out, args.study)
    if args.json:
        print_json({"folder": str(args.out), "files": [str(path) for path in paths]})
    else:
        print(f"Wrote {', '.join(path.name for path in paths)} in {args.out}")
        print("To use it as a later study's record, list that folder under [priors] results.")
    return 0

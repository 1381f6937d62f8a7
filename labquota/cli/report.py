"""`labquota report`: write a stored study's posterior report."""

import argparse
import sys
from pathlib import Path

from labquota._api.files import report_path
from labquota.cli.flags import add_stored_study
from labquota.cli.output import print_json

EXAMPLE = "labquota report --db sqlite:///study.db --out report.html"


def configure(parser: argparse.ArgumentParser) -> None:
    add_stored_study(parser)
    parser.add_argument(
        "--out",
        type=Path,
        default=Path("report.html"),
        metavar="FILE",
        help="the HTML file to write (default: %(default)s)",
    )
    parser.add_argument(
        "--mcmc", action="store_true", help="cross-check the verdict with PyMC; takes a minute"
    )


def run(args: argparse.Namespace) -> int:
    from labquota._api.report import read_result, report_facts, write_report

    path = report_path(args.out)
    result = read_result(args.db, args.study)
    if args.study is None and _holds_several(args.db):
        message = f"This is the latest study, {result.plan.name!r}; --study NAME picks another."
        print(message, file=sys.stderr)
    if args.mcmc:
        print("Sampling the cross-check with PyMC.", file=sys.stderr)
    facts = report_facts(result, args.mcmc)
    write_report(facts, path)
    if args.json:
        print_json(facts | {"report": str(path)})
    else:
        print(result.verdict.sentence)
        for check in facts["trust"].values():
            if check["status"] == "caution":
                print(f"Caution: {check['sentence']}")
        print(f"The report is {path}")
    return 0


def _holds_several(db: str) -> bool:
    from scheduler.store.database import Database
    from scheduler.store.ledger import study_names

    with Database(db) as database:
        return len(study_names(database)) > 1

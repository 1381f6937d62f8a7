"""`labquota demo`: a whole study on bundled measured data."""

import argparse
import sys
from contextlib import closing
from pathlib import Path

from labquota.cli.output import print_json

EXAMPLE = "labquota demo --out out/demo"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--out",
        type=Path,
        default=Path("out/demo"),
        metavar="DIR",
        help="for the study, its database and report.html (default: %(default)s)",
    )
    parser.add_argument("--policy", metavar="P", help="in place of the default policy")


def run(args: argparse.Namespace) -> int:
    from tqdm import tqdm

    from labquota._api.demo import write_demo
    from labquota._api.report import write_report
    from labquota._api.run import run_study
    from labquota._api.studies import load_study
    from labquota.cli.progress import StudyProgress, notice
    from labquota.cli.results import print_result
    from scheduler.engine.registry import policy_class

    if args.policy is not None:
        policy_class(args.policy)  # Refuse a slip before any work.
    notice("1/3 Making a record: each agent runs on other splits of three measured tables.")
    path = write_demo(
        args.out,
        lambda trials: tqdm(trials, unit="trial", file=sys.stderr, leave=False, disable=None),
    )
    notice("2/3 Running the study.")
    study = load_study(path, policy=args.policy)
    with closing(StudyProgress(study.plan())) as progress:
        result = run_study(study, leave_unfinished=True, on_event=progress, on_notice=notice)
    notice("3/3 Writing the report.")
    report = write_report(result, args.out / "report.html")
    if args.json:
        print_json(result.to_json() | {"report": str(report)})
    else:
        print()
        print_result(result)
        print(f"\nThe report is {report}")
    return 0

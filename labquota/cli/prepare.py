"""`labquota prepare`: have a live lab measure the seed and held-out designs."""

import argparse
import sys
from pathlib import Path

from labquota.cli.output import print_json, print_table, warn

EXAMPLE = "labquota prepare study.toml"

_ENDS = ("not-run", "failed")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("study", type=Path, metavar="STUDY", help="the study file; not changed")
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument(
        "--dry-run", action="store_true", help="say what it will cost, and send nothing"
    )
    choice.add_argument(
        "--resolve",
        action="append",
        type=_resolution,
        default=[],
        metavar="KEY=END",
        help="end a job that its lab knows nothing of, as not-run (refunded) or failed (charged)",
    )


def run(args: argparse.Namespace) -> int:
    from lab_adapters.lab import JobState
    from labquota._api.prepare import check_budget, costs_in_words, costs_of, prepare_study
    from scheduler.studyfile.study import load_study

    if args.dry_run:
        study = load_study(args.study)
        check_budget(study)
    else:
        study = prepare_study(
            args.study,
            resolve={key: JobState(end.replace("-", "_")) for key, end in args.resolve},
            on_notice=lambda notice: print(notice, file=sys.stderr),
        )
    for warning in study.warnings:
        warn(warning)
    facts = costs_of(study)
    if args.json:
        print_json({"study": study.name, **facts})
        return 0
    print_table(
        ("campaign", "measured", "to measure"),
        ((c["name"], f"{c['measured']:,}", f"{c['to_measure']:,}") for c in facts["campaigns"]),
    )
    print(f"\n{costs_in_words(facts)}")
    return 0


def _resolution(text: str) -> tuple[str, str]:
    key, _, end = text.rpartition("=")
    if not key or end not in _ENDS:
        raise argparse.ArgumentTypeError("write KEY=not-run or KEY=failed")
    return key, end

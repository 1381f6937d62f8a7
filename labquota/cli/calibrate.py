"""`labquota calibrate`: set a study's gates by the published rules."""

import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from labquota.cli.output import print_json, print_table, warn

if TYPE_CHECKING:
    from labquota._api.calibrate import CalibratedCampaign

EXAMPLE = "labquota calibrate study.toml"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("study", type=Path, metavar="STUDY", help="the study file; not changed")
    parser.add_argument(
        "--campaign", action="append", metavar="NAME", help="only this campaign; may be repeated"
    )
    parser.add_argument(
        "--reference",
        default="gp-ucb",
        metavar="AGENT",
        help="the built-in agent that must pass (default: %(default)s)",
    )
    parser.add_argument(
        "--splits",
        type=int,
        default=30,
        metavar="N",
        help="how many other splits to try (default: %(default)s)",
    )
    parser.add_argument(
        "--keep", action="store_true", help='judge the needs in the file, and set only "auto" ones'
    )


def run(args: argparse.Namespace) -> int:
    from tqdm import tqdm

    from labquota._api.calibrate import calibrate_study

    results = calibrate_study(
        args.study,
        args.campaign or (),
        args.reference,
        args.splits,
        args.keep,
        lambda tables: tqdm(tables, "Calibrating", file=sys.stderr, leave=False, disable=None),
    )
    if args.json:
        print_json({"campaigns": [each.to_json() for each in results]})
    else:
        for each in results:
            _print(each)
    for found in (each.found for each in results):
        if found.unmet:
            subject = "these gates miss" if args.keep else "the best gates found miss"
            missed = ", ".join(rule.name for rule in found.unmet)
            warn(f"{found.campaign}: {subject} {len(found.unmet)} of the rules ({missed}).")
    return 0


def _print(calibrated: "CalibratedCampaign") -> None:
    found = calibrated.found
    if calibrated.table.predicted:
        print(calibrated.table.label, end="\n\n")
    print(f"{found.campaign}, over {found.splits} splits\n")
    rows = (
        [
            "met" if rule.met else "NOT MET",
            rule.description,
            f"{rule.bound} {rule.limit:g}",
            f"{round(rule.figure, 2):g}",
        ]
        for rule in found.rules
    )
    print_table(["", "Rule", "Should be", "Is"], rows, text=3)
    print(f"\nIn the [[campaigns]] table of {found.campaign}:\n")
    print(*calibrated.toml, sep="\n", end="\n\n")

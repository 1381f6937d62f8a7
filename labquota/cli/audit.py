"""`labquota audit`: check a ledger and recompute every allocation."""

import argparse
from dataclasses import asdict, replace
from pathlib import Path

from labquota.cli.flags import add_stored_study
from labquota.cli.output import print_json

EXAMPLE = "labquota audit --db sqlite:///study.db"


def configure(parser: argparse.ArgumentParser) -> None:
    add_stored_study(parser)
    parser.add_argument(
        "--regrade",
        type=Path,
        metavar="STUDY",
        help="also grade every trial again, by the gates and tables of this study file",
    )


def run(args: argparse.Namespace) -> int:
    from labquota._api.audit import audit

    found, regraded = audit(args.db, args.study), None
    if args.regrade and not found.problems and not found.unchecked:
        from labquota._api.regrade import regrade

        again = regrade(args.regrade, args.db, found.study)
        found, regraded = replace(found, problems=again.problems), again.scores
    if args.json:
        print_json({"ok": found.ok, **asdict(found), "regraded": regraded})
    elif found.ok:
        print(
            f"The ledger of {found.study!r} is intact: {found.events:,} events, "
            f"{found.interventions:,} of them by the operator. All {found.allocations:,} "
            f"allocations were recomputed and agree.\nIts last hash is {found.head}."
        )
        if regraded is not None:
            print(f"All {regraded:,} scores were worked out again and agree.")
    elif not found.problems:
        print(f"The ledger is intact, but no allocation could be recomputed: {found.unchecked}")
    else:
        print("The audit failed:", *found.problems, sep="\n  ")
    return 0 if found.ok else 1 if found.problems else 2

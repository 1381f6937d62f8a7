"""`labquota run`: run a study to its end."""

import argparse
from contextlib import closing
from pathlib import Path

from labquota.cli.output import print_json, warn

EXAMPLE = "labquota run study.toml --policy paper --db sqlite:///study.db"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="STUDY", help="the study file")
    parser.add_argument("--policy", metavar="P", help="in place of the file's policy")
    parser.add_argument(
        "--db",
        metavar="URL",
        help="a SQLAlchemy URL or a SQLite file (default: a .db file beside the study)",
    )
    parser.add_argument("--study", metavar="NAME", help="its name in the database")
    parser.add_argument("--seed", type=int, metavar="N", help="in place of the file's seed")


def run(args: argparse.Namespace) -> int:
    from labquota._api.run import default_database, run_study
    from labquota._api.studies import load_study
    from labquota.cli.progress import StudyProgress, notice
    from labquota.cli.results import print_result
    from scheduler.store.address import Address

    study = load_study(args.file, policy=args.policy, seed=args.seed)
    for warning in study.warnings:
        warn(warning)
    db = default_database(study) if args.db is None else args.db
    with closing(StudyProgress(study.plan())) as progress:
        try:
            result = run_study(study, db, name=args.study, on_event=progress, on_notice=notice)
        except KeyboardInterrupt:
            notice("The same command resumes the study.")
            raise
    if args.json:
        print_json(result.to_json())
    else:
        print_result(result)
        print(f"\nThe ledger is in {Address.of(db)}, as {result.plan.name!r}.")
    return 0

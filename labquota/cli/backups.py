"""`labquota backup`: one file that a study can go on from."""

import argparse
import sys
from dataclasses import asdict
from pathlib import Path

from labquota.cli.output import print_json, warn

EXAMPLE = "labquota backup study.toml --out backups/"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="STUDY", help="the study file")
    parser.add_argument(
        "--out",
        required=True,
        metavar="FILE",
        help="a new zip file, or a folder in which to name one by the time",
    )
    parser.add_argument(
        "--db",
        metavar="URL",
        help="a SQLAlchemy URL or a SQLite file (default: the .db file beside the study)",
    )
    parser.add_argument("--study", metavar="NAME", help="its name in the database")
    parser.add_argument(
        "--include",
        type=Path,
        action="append",
        default=[],
        metavar="PATH",
        help="a further file or folder, such as an agent's modules; may be repeated",
    )


def run(args: argparse.Namespace) -> int:
    from labquota._api.backups.taking import backup

    taken = backup(args.file, args.out, args.db, name=args.study, include=args.include)
    for path in taken.left_out:
        warn(f"{path} is named by an absolute path, and is not in the backup.")
    if args.json:
        texts = {"path": str(taken.path), "taken_at": taken.taken_at.isoformat()}
        print_json({"ok": not taken.problems, **asdict(taken), **texts})
    else:
        print(f"Wrote {taken.path}, with the database and {taken.files:,} files. Keep it secret.")
        for name, head in taken.studies.items():
            print(f"The ledger of {name!r} is intact. Its last hash is {head}.")
    for problem in taken.problems:
        print(f"labquota: this backup alone would not resume the study: {problem}", file=sys.stderr)
    return 1 if taken.problems else 0

"""`labquota restore`: a backup back into a folder and an empty database."""

import argparse
from dataclasses import asdict
from pathlib import Path

from labquota.cli.output import print_json, warn

EXAMPLE = "labquota restore backups/study-20270114T020000Z.zip --out restored"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("backup", type=Path, metavar="BACKUP", help="the file that `backup` wrote")
    parser.add_argument(
        "--out", type=Path, required=True, metavar="DIR", help="the folder for the study's files"
    )
    parser.add_argument(
        "--db",
        metavar="URL",
        help="an empty database or a new SQLite file (default: a .db file beside the study)",
    )


def run(args: argparse.Namespace) -> int:
    from labquota._api.backups.restoring import restore

    done = restore(args.backup, args.out, args.db)
    for path in done.left_out:
        warn(f"The study also needs {path}, which is not in the backup.")
    if args.json:
        print_json(asdict(done) | {"study": str(done.study), "taken_at": done.taken_at.isoformat()})
        return 0
    moment = f"{done.taken_at:%Y-%m-%d %H:%M:%S} UTC"
    print(f"Restored {done.study} and the database {done.database} as they were at {moment}.")
    print("A link or token that was replaced after that works again: reissue it.")
    for name in done.paused:
        print(
            f"The study {name!r} is paused, because its labs may have had jobs since. "
            "Serve it, and then run `labquota reconcile`."
        )
    return 0

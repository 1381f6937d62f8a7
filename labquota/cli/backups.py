"""The commands that back up a study and bring it back: `backup`, `restore` and `reconcile`."""

from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

import labquota
from labquota.cli import options
from labquota.cli.live.remote import Connection, connected, login_name
from labquota.cli.options import PATH
from labquota.cli.output import notice, respond, warn
from labquota.cli.parsing import ListOption, command
from labquota_base.errors import InputError


@command(example="backup study.toml --out backups/")
@options.study_file_or_variable
@click.option(
    "--out",
    type=click.Path(readable=False),
    required=True,
    help="A new zip file, or a folder in which to create one that is named by the time.",
)
@options.db
@options.study_name
@click.option("--include", type=PATH, multiple=True, help="A further file or folder. Repeatable.")
def backup(file: Path, out: str, db: str | None, study: str | None, include: list[Path]) -> int:
    """Write a study's database, key and files to one file, even while it runs."""
    taken = labquota.backup(file, out, db, name=study, include=include)
    for path in taken.left_out:
        warn(f"{path} is named by an absolute path, and is not in the backup.")
    texts = {"path": str(taken.path), "taken_at": taken.taken_at.isoformat()}
    heads = taken.studies.items()
    respond(
        {"ok": not taken.problems, **asdict(taken), **texts},
        f"Wrote {taken.path}, with the database and {taken.files:,} files. Keep it secret.",
        (f"The ledger of {name!r} is intact. Its last hash is {head}." for name, head in heads),
    )
    for problem in taken.problems:
        notice(f"labquota: this backup alone would not resume the study: {problem}")
    return 1 if taken.problems else 0


@command(example="restore backups/study-20270114T020000Z.zip --out restored")
@click.argument("file", type=PATH, metavar="BACKUP", help="The file that `backup` wrote.")
@click.option("--out", type=PATH, required=True, metavar="DIR", help="The folder to restore to.")
@options.db
def restore(file: Path, out: Path, db: str | None) -> None:
    """Put a backup back into a folder and an empty database."""
    done = labquota.restore(file, out, db)
    for path in done.left_out:
        warn(f"The study also needs {path}, which is not in the backup.")
    moment = f"{done.taken_at:%Y-%m-%d %H:%M:%S} UTC"
    paused = "because its labs may have had jobs since. Serve it, and then run `labquota reconcile`"
    respond(
        asdict(done) | {"study": str(done.study), "taken_at": done.taken_at.isoformat()},
        f"Restored {done.study} and the database {done.database} as they were at {moment}.",
        "A link or token that was replaced after that works again: reissue it.",
        (f"The study {name!r} is paused, {paused}." for name in done.paused),
    )


@command(
    example='reconcile --received c1-w2-r1-j1 c1-w2-r2-j1 --why "from the robot\'s log"',
    at_most_one=("received", "none"),
)
@click.option(
    "--received",
    cls=ListOption,
    multiple=True,
    metavar="JOB...",
    help="Every job that a lab has received and the study has not seen end.",
)
@click.option("--none", is_flag=True, help="Say that there is no such job.")
@click.option("--who", help="Your name, for the ledger. Default: your login name.")
@click.option("--why", help="How you know, for the ledger.")
@connected
def reconcile(service: Connection, received: list[str], none: bool, who: str, why: str) -> None:
    """Tell a restored study which jobs its labs had after the backup."""
    if not (received or none):
        facts = service.call("/api/restoration")
        respond(facts, _explain(facts))
        return
    if not why:
        raise InputError("the ledger needs a reason", "Say how you know with --why.")
    body = {"who": who or login_name(), "why": why, "received": received}
    reply = service.call("/api/actions/reconcile", body)
    text = f"Recorded as event {reply['sequence']:,} of the ledger. The study goes on."
    if received:
        text += "\nWhen it comes to one of these jobs, an alert asks you to settle it if need be."
    respond(reply, text)


def _explain(facts: dict[str, Any]) -> Iterator[str]:
    yield f"The backup was taken at {facts['taken_at']}."
    yield f"The study has seen these jobs end: {', '.join(facts['ended']) or 'none'}."
    if facts["in_inboxes"]:
        yield "\n  ".join(["Its inboxes also hold:", *facts["in_inboxes"]])
    if facts["received"] is not None:
        yield f"It was told that the labs had: {', '.join(facts['received']) or 'no other'}."
    yield (
        f"Look in each lab's own record for other jobs whose names begin with {facts['prefix']}\n"
        "Then give them all as --received JOB..., or say --none, with --why."
    )

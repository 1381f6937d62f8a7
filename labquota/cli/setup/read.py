"""The `read` command, which tries an instrument's file before a study depends on it."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from labquota.cli import options
from labquota.cli.output import notice, respond, table, warn
from labquota.cli.parsing import ListOption, command


@command(example="read plate.txt --readout yield --set 'blocks.yield = \"OD600\"'")
@click.argument("file", type=options.PATH, help="The file, as the instrument saved it.")
@click.option("--study", type=options.PATH, help="Use this study's readouts and lab settings.")
@click.option("--campaign", help="The study's campaign, if several use an inbox.")
@click.option(
    "--readout", "readouts", cls=ListOption, multiple=True, help="The readouts to look for."
)
@click.option(
    "--set",
    "settings",
    multiple=True,
    metavar="TOML",
    help="A key of an inbox lab, as a study file would have it. Repeat the flag for more.",
)
def read(
    file: Path, study: Path | None, campaign: str | None, readouts: list[str], settings: list[str]
) -> int:
    """Show the blocks in an instrument's file, and what an inbox would record."""
    from labquota._api.read import try_file

    facts = try_file(file, study, campaign, readouts, settings)
    warn(*facts["warnings"])
    respond(facts, _describe(facts))
    if facts["problem"]:
        notice(f"labquota: {facts['problem'].partition(' The blocks are:')[0]}")
    return 2 if facts["problem"] else 0


def _describe(facts: dict[str, Any]) -> Iterator[str]:
    yield table(
        ("block", "label", "layout", "sheet", "first values", "line", "values"),
        (
            (
                *(it["number"], it["label"][:60], it["kind"], it["sheet"] or ""),
                ", ".join(f"{key} = {text}" for key, text in it["first"]),
                *(it["line"] or "", it["count"]),
            )
            for it in facts["blocks"]
        ),
        text=5,
    )
    if not facts["readings"]:
        return
    yield ""
    for name, numbers in facts["chosen"].items():
        yield f"{name!r} is read from block {', '.join(map(str, numbers))}."
    if facts["warnings"]:
        yield "\nA job with these wells would wait. If it were marked failed, it would record:"
    else:
        yield "\nA job with these wells would record:"
    yield table(
        ("well or id", "status", "note", *facts["chosen"]),
        (
            (
                it["id"],
                it["status"],
                it["note"],
                *(it["values"].get(n, "") for n in facts["chosen"]),
            )
            for it in facts["readings"]
        ),
        text=3,
    )

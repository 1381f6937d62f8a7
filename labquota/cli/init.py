"""`labquota init`: write a commented study that runs."""

import argparse
from pathlib import Path

from labquota._api.files import template
from labquota.cli.output import print_json
from labquota_base.files import write_file

EXAMPLE = "labquota init my-study"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folder", type=Path, metavar="DIR", help="where study.toml goes; nothing is overwritten"
    )


def run(args: argparse.Namespace) -> int:
    path = args.folder / "study.toml"
    write_file(path, template("starter.toml"), overwrite=False)
    if args.json:
        print_json({"study": str(path)})
    else:
        word = f'"{path}"' if " " in str(path) else path
        print(f"Wrote {path}. Next:\n  labquota check {word}\n  labquota run {word}")
    return 0

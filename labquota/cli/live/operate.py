"""`labquota operate`: the operator's actions on a live study."""

import argparse
import getpass
import math
from pathlib import Path
from typing import Any
from urllib.parse import quote

from labquota.cli.output import print_json
from labquota.cli.remote import add_connection, call
from scheduler.service.operator.actions import ACTIONS

EXAMPLE = 'labquota operate capacity --campaign suzuki --capacity 96 --why "one arm is down"'


def configure(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True, metavar="ACTION")
    for name, kind in ACTIONS.items():
        action = actions.add_parser(name, help=kind.__doc__, description=kind.__doc__)
        schema = kind.model_json_schema()
        for field in sorted(schema["properties"], key=lambda field: field in ("who", "why")):
            required = field in schema["required"] and field != "who"
            action.add_argument(f"--{field}", required=required, **_flag(field, schema))
        add_connection(action)
        action.add_argument(
            "--json", action="store_true", default=argparse.SUPPRESS, help="print only JSON"
        )


def run(args: argparse.Namespace) -> int:
    fields = {field: getattr(args, field) for field in ACTIONS[args.action].model_fields}
    body = {field: value for field, value in fields.items() if value is not None}
    body.setdefault("who", login_name())
    if "values" in body:
        body["values"] = dict(body["values"])
    if "results" in body:
        job = call(args, f"/api/jobs/{quote(args.job, safe='')}")["job"]
        body["results"] = _rows(body["results"], job["id_field"], job["readouts"])
    reply = call(args, f"/api/actions/{args.action}", body)
    if args.json:
        print_json(reply)
        return 0
    print(f"Recorded as event {reply['sequence']:,} of the ledger.")
    if secret := reply.get("url") or reply.get("token"):
        print(f"The new {'link' if 'url' in reply else 'token'}, also in the links file: {secret}")
    return 0


def _flag(field: str, schema: dict[str, Any]) -> dict[str, Any]:
    described = schema["properties"][field]
    flag: dict[str, Any] = {"help": described["description"]}
    kinds = [each.get("type") for each in described.get("anyOf", [described])]
    if field == "values":
        return flag | {"type": _named_value, "nargs": "+", "metavar": "READOUT=VALUE"}
    if field == "results":
        return {"type": Path, "metavar": "FILE", "help": "if measured, a table of ids and readouts"}
    if "enum" in described:
        return flag | {"choices": described["enum"]}
    return flag | ({"type": int, "metavar": "N"} if "integer" in kinds else {})


def _named_value(text: str) -> tuple[str, float]:
    name, _, number = text.rpartition("=")
    try:
        if name and math.isfinite(value := float(number)):
            return name, value
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"write {text!r} as READOUT=NUMBER")


def _rows(path: Path, id_field: str, readouts: list[str]) -> list[dict[str, object]]:
    from labquota_base.tables import read_table

    table = read_table(path)
    ids = table.text(table.require(id_field))
    columns = {name: table.numbers(table.require(name), missing=True).tolist() for name in readouts}
    return [
        {id_field: design}
        | {
            name: values[row] if math.isfinite(values[row]) else None
            for name, values in columns.items()
        }
        for row, design in enumerate(ids)
    ]


def login_name() -> str:
    try:
        return getpass.getuser()
    except (OSError, KeyError, ImportError):
        return ""

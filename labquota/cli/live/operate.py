"""`labquota operate`: the operator's actions on a live study."""

import math
from pathlib import Path
from typing import Any
from urllib.parse import quote

import click

from labquota.cli.live.remote import Connection, connected, login_name
from labquota.cli.options import PATH
from labquota.cli.output import respond
from labquota.cli.parsing import Command, Group, ListOption


class _Actions(Group):
    """Makes a subcommand of each of the service's actions, when one is first needed."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        from scheduler.service.operator.actions import ACTIONS

        for name in ACTIONS:
            if name not in self.commands:
                self.add_command(_action(name, ACTIONS[name].model_json_schema()))
        return list(self.commands)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return self.commands[cmd_name] if cmd_name in self.list_commands(ctx) else None


@click.group(
    cls=_Actions, example='operate capacity --campaign suzuki --capacity 96 --why "one arm is down"'
)
def operate() -> None:
    """Pause, correct or otherwise steer a live study."""


def _action(name: str, schema: dict[str, Any]) -> click.Command:
    @connected
    def act(service: Connection, **flags: Any) -> None:
        body = {field: value for field, value in flags.items() if value is not None}
        body.setdefault("who", login_name())
        if "values" in body:
            body["values"] = _by_readout(body["values"])
        if "results" in body:
            job = service.call(f"/api/jobs/{quote(body['job'], safe='')}")["job"]
            body["results"] = _rows(body["results"], job["id_field"], job["readouts"])
        reply = service.call(f"/api/actions/{name}", body)
        text = f"Recorded as event {reply['sequence']:,} of the ledger."
        if secret := reply.get("url") or reply.get("token"):
            kind = "link" if "url" in reply else "token"
            text += f"\nThe new {kind}, also in the links file: {secret}"
        respond(reply, text)

    fields = sorted(schema["properties"], key=lambda field: field in ("who", "why", "seen"))
    params: list[click.Parameter] = [_option(field, schema) for field in fields]
    return click.command(name, Command, help=schema["description"], params=params)(act)


def _option(field: str, schema: dict[str, Any]) -> click.Option:
    flag, described = [f"--{field}"], schema["properties"][field]
    text = described["description"].rstrip(".")
    settings: dict[str, Any] = {"help": f"{text[0].upper()}{text[1:]}."}
    settings["required"] = field in schema["required"] and field != "who"
    if field == "values":
        settings |= {"multiple": True, "metavar": "READOUT=VALUE..."}
        return ListOption(flag, type=_named_value, **settings)
    if field == "results":
        return click.Option(flag, type=PATH, help="If measured, a table of ids and readouts.")
    if "enum" in described:
        settings["type"] = click.Choice(described["enum"])
    elif any(each.get("type") == "integer" for each in described.get("anyOf", [described])):
        settings |= {"type": int, "metavar": "N"}
    return click.Option(flag, **settings)


def _named_value(text: str) -> tuple[str, float]:
    name, _, number = text.rpartition("=")
    try:
        if name and math.isfinite(value := float(number)):
            return name, value
    except ValueError:
        pass
    raise click.BadParameter(f"write {text!r} as READOUT=NUMBER")


def _by_readout(given: list[tuple[str, float]]) -> dict[str, float]:
    values = dict(given)
    for name, value in given:
        if values[name] != value:
            raise click.UsageError(f"--values gives {name!r} two values. Give it one.")
    return values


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

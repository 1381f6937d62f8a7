"""MkDocs hooks that replace certain comments in the pages with references made from the code."""

import json
import re
from pkgutil import resolve_name
from typing import Literal, get_args, get_origin
from unittest.mock import MagicMock

import click
from pydantic import BaseModel
from pydantic.fields import FieldInfo

import labquota
from labquota.cli.main import cli
from scheduler.service.http.app import create_app
from scheduler.service.http.console.api_page import operations_of


def on_page_markdown(markdown: str, **_: object) -> str:
    markdown = re.sub(r"<!-- keys: (.+) = (\S+) -->", lambda m: keys(m[1], m[2]), markdown)
    markdown = re.sub("<!-- commands -->", lambda _: command(cli), markdown)
    # mkdocstrings reads source, so it cannot find the names that labquota imports on first use.
    markdown = markdown.replace("<!-- public names -->", json.dumps(labquota.__all__))
    return re.sub("<!-- routes -->", lambda _: routes(), markdown)


def command(this: click.Command, parent: click.Context | None = None) -> str:
    """The `--help` of a command, and then that of each command under it."""
    context = click.Context(this, parent, this.name, terminal_width=100, **this.context_settings)
    path = context.command_path
    section = f"##{'#' * path.count(' ')} {path}\n\n```text\n{context.get_help()}\n```\n\n"
    if isinstance(this, click.Group):
        children = [this.get_command(context, name) for name in this.list_commands(context)]
        section += "".join(command(child, context) for child in children if child)
    return section


def keys(title: str, class_name: str) -> str:
    """A section on one table of the study file. A key without a description fails the build."""
    model = resolve_name(class_name)
    lines = [f"### {title}\n\n{model.__doc__}\n\n| Key | Default | Meaning |\n|---|---|---|"]
    for key, field in model.model_fields.items():
        if not field.description:
            raise ValueError(f"The key {key!r} of {class_name} needs a docstring.")
        meaning = " ".join(field.description.split())
        if get_origin(field.annotation) is Literal:
            meaning += f" It must be {' or '.join(map(_toml, get_args(field.annotation)))}."
        lines.append(f"| `{key}` | {_default(field)} | {meaning} |")
    return "\n".join(lines) + "\n"


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    default = field.get_default(call_default_factory=True)
    return "" if default in (None, "", (), {}) or isinstance(default, BaseModel) else _toml(default)


def _toml(value: object) -> str:
    return "`" + re.sub(r'"(\w+)": ', r"\1 = ", json.dumps(value)) + "`"


def routes() -> str:
    """Every route, from the OpenAPI document. No request is made, so no study is needed."""
    document = create_app(MagicMock()).openapi()
    lines = []
    for group, operations in operations_of(document).items():
        lines.append(f"\n### {group.capitalize()}")
        for each in operations:
            lines.append(f"\n**`{each.method} {each.path}`** {each.description}\n")
            for name, place, kind, required, description in each.parameters:
                about = f"{kind}, in the {place}{'' if required else ', optional'}"
                lines.append(f"- `{name}` ({about}){description and ': '}{description}")
    return "\n".join(lines)

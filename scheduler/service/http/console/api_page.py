"""The OpenAPI description, arranged as a page that needs no script."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from scheduler.reports.replay import Document


class Parameter(NamedTuple):
    """A value that a request carries in its path, its query or its JSON body."""

    name: str
    place: str
    kind: str
    required: bool
    description: str


class Operation(NamedTuple):
    """One method on one path."""

    method: str
    path: str
    description: str
    parameters: list[Parameter]


def operations_of(schema: Document) -> dict[str, list[Operation]]:
    """The operations, by who may use them."""
    groups = defaultdict(list)
    for path, methods in schema["paths"].items():
        for method, about in methods.items():
            parameters = list(_parameters(schema, about))
            operation = Operation(method.upper(), path, about.get("description", ""), parameters)
            groups[about.get("tags", ["other"])[0]].append(operation)
    return dict(groups)


def _parameters(schema: Document, operation: Document) -> Iterator[Parameter]:
    for each in operation.get("parameters", []):
        kind, required = _kind(each["schema"]), each.get("required", False)
        yield Parameter(each["name"], each["in"], kind, required, each.get("description", ""))
    content = operation.get("requestBody", {}).get("content", {})
    body = content.get("application/json", {}).get("schema", {})
    if "$ref" in body:
        body = schema["components"]["schemas"][body["$ref"].rpartition("/")[2]]
    for name, field in body.get("properties", {}).items():
        required = name in body.get("required", [])
        yield Parameter(name, "body", _kind(field), required, field.get("description", ""))


def _kind(field: Document) -> str:
    if "anyOf" in field:
        return " or ".join(_kind(each) for each in field["anyOf"] if each.get("type") != "null")
    if "enum" in field:
        return " or ".join(f'"{option}"' for option in field["enum"])
    if field.get("type") == "array":
        return f"list of {_kind(field.get('items', {}))}"
    return str(field.get("type", "object"))

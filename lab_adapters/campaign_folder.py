"""Reads an Autonomous Science Bench campaign folder as one table of designs and values."""

import json
import tomllib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from labquota_base.errors import InputError
from labquota_base.tables import Table, decode, read_bytes, read_table

CARD = "campaign.json"
COPY_AGAIN = "Copy the campaign's folder again, as it was published."

_Model = TypeVar("_Model")


class _Measurement(BaseModel):
    name: str
    higher_is_better: bool | None = None


class _Stage(BaseModel):
    batch_size: int
    catalog: str


class _Values(BaseModel):
    format_version: Literal[1]
    values: dict[str, dict[str, float | None]]


class _Backend(BaseModel):
    kind: str
    table: str | _Values | None = None


class _Deliverable(BaseModel):
    kind: str = "js-predictor"
    input_field: str | None = Field(None, pattern=r"\S")
    max_bytes: int | None = Field(None, gt=0)


class _Card(BaseModel):
    design_id_field: str
    measurements: list[_Measurement] = Field(min_length=1)
    stages: list[_Stage] = Field(min_length=1)
    backend: _Backend | None = None
    deliverable: _Deliverable | None = None


def card_at(path: Path) -> Path | None:
    """The `campaign.json` that a path names, directly or by its folder."""
    card = path if path.name == CARD else path / CARD
    return card if card.is_file() else None


@dataclass(frozen=True)
class CampaignFolder:
    """A folder's card, catalogs and recorded values. It holds no gates and no held-out values."""

    path: Path
    card: _Card

    @classmethod
    def open(cls, path: Path) -> "CampaignFolder":
        """The folder whose `campaign.json` is at `path`."""
        return cls(path, parsed(_Card, path))

    def settings(self, objective: object = None) -> dict[str, Any]:
        """The campaign keys that the folder settles. By default the first measurement leads."""
        card, names = self.card, [each.name for each in self.card.measurements]
        leading = card.measurements[names.index(objective) if objective in names else 0]
        columns = self.catalog(card.stages[0].catalog).columns
        keys = {
            "id": card.design_id_field,
            "factors": [c for c in columns if c not in (card.design_id_field, *names)]
            or [card.design_id_field],
            "objective": leading.name,
            "direction": "min" if leading.higher_is_better is False else "max",
            "readouts": [name for name in names if name != leading.name],
            "directions": {
                each.name: "max" if each.higher_is_better else "min"
                for each in card.measurements
                if each is not leading and each.higher_is_better is not None
            },
            "rounds": len(card.stages),
        }
        sizes = {stage.batch_size for stage in card.stages}
        return keys | ({"batch": sizes.pop()} if len(sizes) == 1 else {})

    def predictor_settings(self) -> dict[str, Any]:
        """The `input_field` and `max_bytes` of a JavaScript predictor, where the card has them."""
        given = self.card.deliverable
        if given is None or given.kind != "js-predictor":
            return {}
        return given.model_dump(exclude={"kind"}, exclude_none=True)

    def table(self) -> Table:
        """Every design of every stage's catalog, with a column for each measurement."""
        card = self.card
        catalogs = list(map(self.catalog, dict.fromkeys(stage.catalog for stage in card.stages)))
        first, names = catalogs[0], [each.name for each in card.measurements]
        columns = [column for column in first.columns if column not in names]
        rows: dict[str, tuple[str, ...]] = {}
        lines = []
        for catalog in catalogs:
            cells = zip(*map(catalog.text, columns), strict=True)
            for number, row in enumerate(cells):
                design = row[columns.index(first.require(card.design_id_field))]
                if design not in rows:
                    lines.append(catalog.lines[number])
                if rows.setdefault(design, row) != row:
                    problem = f"the design {design!r} is listed twice, with different factors"
                    remedy = "Give each design an id of its own."
                    raise InputError(problem, remedy, catalog.path, catalog.place(number))
        values = self.values()
        readings = [[_text(values.get(design, {}).get(name)) for design in rows] for name in names]
        factors = [[row[column] for row in rows.values()] for column in range(len(columns))]
        notes = []
        if any(len(catalog) != len(rows) for catalog in catalogs):
            notes.append("The stages' catalogs differ. Every round may order from all of them.")
        return Table(first.path, (*columns, *names), factors + readings, lines, notes=tuple(notes))

    def catalog(self, name: str) -> Table:
        """The catalog that a stage names."""
        return read_table(self.path.parent / name, expect=[self.card.design_id_field])

    def values(self) -> dict[str, dict[str, float | None]]:
        """The replay table, which is empty if the folder has none."""
        table = self.card.backend.table if self.card.backend else None
        if isinstance(table, str):
            table = parsed(_Values, self.path.parent / table)
        return table.values if table else {}


def _text(value: float | None) -> str:
    return "" if value is None else repr(value)


def parsed(model: type[_Model], path: Path, loads: Callable[[str], Any] = json.loads) -> _Model:
    """One of a folder's JSON or TOML files, checked against a type."""
    remedy = COPY_AGAIN
    try:
        return TypeAdapter(model).validate_python(loads(decode(read_bytes(path), path)[0]))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"this is not TOML: {error}", remedy, path) from None
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}"
        raise InputError(f"this is not JSON: {error.msg}", remedy, path, place) from None
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(first["msg"], remedy, path, ".".join(map(str, first["loc"]))) from None
    except (RecursionError, ValueError):
        raise InputError(
            "its JSON is nested too deep, or has a huge number", remedy, path
        ) from None

"""Declarative row filters. A row matches when it meets every condition."""

from typing import Annotated

import numpy as np
from pydantic import Discriminator, Field, StrictStr, Tag

from labquota_base.arrays import Bools, Ints
from labquota_base.errors import InputError, suggest
from labquota_base.tables import Table
from labquota_base.tables.cells import clean
from scheduler.campaigns.settings import Bounds, Name, Number, Settings, Whole


class NonZero(Settings):
    """A filter's condition on how many of some columns are not zero."""

    nonzero: Annotated[tuple[Name, ...], Field(min_length=1)]
    """The columns to look at."""
    count: Whole | Annotated[tuple[Whole, ...], Field(min_length=1)]
    """How many of them must not be zero: one number, or a list of allowed numbers."""


def _kind_of_condition(condition: object) -> str | None:
    if isinstance(condition, dict):
        return "<nonzero>" if {"nonzero", "count"} & condition.keys() else "<bounds>"
    kinds: dict[type, str] = {
        NonZero: "<nonzero>",
        Bounds: "<bounds>",
        list: "<list>",
        tuple: "<list>",
        str: "<text>",
        int: "<number>",
        float: "<number>",
    }
    return kinds.get(type(condition))


Condition = Annotated[
    Annotated[str, Tag("<text>")]
    | Annotated[Number, Tag("<number>")]
    | Annotated[tuple[StrictStr | Number, ...], Field(min_length=1), Tag("<list>")]
    | Annotated[Bounds, Tag("<bounds>")]
    | Annotated[NonZero, Tag("<nonzero>")],
    Discriminator(
        _kind_of_condition,
        custom_error_type="condition",
        custom_error_message="give text in quotes, a number, a list, or bounds such as at_least",
    ),
]
Filter = Annotated[dict[Name, Condition], Field(min_length=1)]


def matching(table: Table, conditions: Filter, rows: Ints, key: str) -> Ints:
    """Those of `rows` that meet every condition of the setting `key`."""
    matches = np.ones(len(table), dtype=np.bool_)
    for column, condition in conditions.items():
        matches &= _meeting(table, column, condition, key)
    if not matches[rows].any():
        raise InputError("The filter matches no design", "Loosen it.", place=key)
    return rows[matches[rows]]


def _meeting(table: Table, column: str, condition: Condition, key: str) -> Bools:
    if isinstance(condition, NonZero):  # Its key is only a label, such as "cations".
        amounts = [table.numbers(table.require(name), missing=True) for name in condition.nonzero]
        return np.isin(np.count_nonzero(np.nan_to_num(amounts), axis=0), condition.count)
    column = table.require(column)
    if isinstance(condition, Bounds):
        return condition.hold(table.numbers(column, missing=True))
    matches = np.zeros(len(table), dtype=np.bool_)
    for wanted in condition if isinstance(condition, tuple) else (condition,):
        matches |= _equal_to(table, column, wanted, key)
    return matches


def _equal_to(table: Table, column: str, wanted: str | float, key: str) -> Bools:
    cells = table.text(column)
    text = clean(wanted) if isinstance(wanted, str) else f"{wanted:.15g}"
    if isinstance(wanted, str) or not table.is_numeric(column):
        equal = np.array([cell == text for cell in cells], dtype=np.bool_)
    else:
        equal = table.numbers(column, missing=True) == wanted
    # One misspelt entry of a list would otherwise shrink the selection unseen.
    if not equal.any():
        raise InputError(f"No design has {column} = {text!r}", suggest(text, cells), place=key)
    return equal

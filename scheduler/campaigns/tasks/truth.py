"""What a task's verifier knows, read from its files. None of its code is run here.

`tests/data/expected.json` has no schema, so this knows the keys that the published tasks use.
"""

import ast
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeVar

from pydantic import FiniteFloat, TypeAdapter, ValidationError

from lab_adapters.campaign_folder import COPY_AGAIN, parsed
from labquota_base.errors import InputError
from labquota_base.tables import read_bytes, read_table
from scheduler.campaigns.tasks.contract import Contract

VERIFIER = "test_outputs.py"
UNKNOWN_FORM = "labquota reads only tasks that are laid out as the published ones are."

_Value = TypeVar("_Value")


class HeldOut(NamedTuple):
    """The evaluation set, in the verifier's order, which breaks ties between predictions.

    Attributes:
        ids: The designs' ids. If the task gives them none, they are their inputs.
        inputs: What a predictor is given for each.
        relevance: How far each design's true value is above the task's threshold, or 0.
    """

    ids: list[str]
    inputs: list[str]
    relevance: list[float]


@dataclass(frozen=True)
class Truth:
    """The contents of a task's `tests/data/expected.json`."""

    path: Path
    keys: Mapping[str, Any]

    @classmethod
    def read(cls, tests: Path) -> Self:
        path = tests / "data" / "expected.json"
        return cls(path, parsed(dict[str, Any], path))

    def mistake(self, problem: str, key: str = "") -> InputError:
        return InputError(problem, UNKNOWN_FORM, self.path, key and f"key {key}")

    def first(self, *names: str) -> str:
        """The first of these keys that the file has."""
        for name in names:
            if name in self.keys:
                return name
        raise self.mistake(f"it has no key {' or '.join(map(repr, names))}")

    def get(self, kind: type[_Value], *names: str) -> _Value:
        """The value of the first of these keys that the file has."""
        key = self.first(*names)
        try:
            return TypeAdapter(kind).validate_python(self.keys[key])
        except ValidationError as error:
            raise self.mistake(error.errors()[0]["msg"], key) from None

    def readings(self, pool: list[str], readouts: list[str]) -> list[list[float]]:
        """The only readings that the verifier accepts for each design of the pool."""
        if sorted(self.get(list[str], "pool")) != sorted(pool):
            raise InputError("its pool differs from the lab's catalog", COPY_AGAIN, self.path)
        given = self.get(dict[str, dict[str, FiniteFloat] | FiniteFloat], "query_truth")
        rows = {d: row if isinstance(row, dict) else {readouts[0]: row} for d, row in given.items()}
        try:
            return [[rows[design][name] for name in readouts] for design in pool]
        except KeyError as error:
            raise self.mistake(f"it has no value for {error}", "query_truth") from None

    def held_out(self, contract: Contract) -> HeldOut:
        id_field, input_field = contract.design_id_field, contract.deliverable.input_field
        if {"evaluation_designs", "evaluation_conditions"} & self.keys.keys():
            inputs = self.get(list[str], "evaluation_designs", "evaluation_conditions")
            ids = self.get(list[str], "evaluation") if "evaluation" in self.keys else inputs
        else:
            ids = inputs = self.get(list[str], "evaluation_ids")
            if input_field != id_field:
                table = read_table(self.path.with_name("evaluation_library.csv"), expect=[id_field])
                by_id = dict(zip(table.text(id_field), table.text(input_field), strict=True))
                inputs = [by_id[design] for design in ids if design in by_id]
        key = self._key_of_true_values()
        if isinstance(self.keys[key], dict):
            values = self.get(dict[str, FiniteFloat], key)
            true = [values[design] for design in ids if design in values]
        else:
            true = self.get(list[FiniteFloat], key)
        if not len(ids) == len(set(ids)) == len(inputs) == len(true):
            raise self.mistake("its held-out designs do not each have one input and one value", key)
        # The values of `evaluation_u` are scaled so that the threshold is 0.
        thresholds = ("threshold", "tau", "relevance_threshold")
        zero = 0.0 if key == "evaluation_u" else self.get(float, *thresholds)
        return HeldOut(ids, inputs, [max(value - zero, 0.0) for value in true])

    def _key_of_true_values(self) -> str:
        numeric = [k for k, v in self.keys.items() if k.startswith("evaluation_") and _numbers(v)]
        return numeric[0] if len(numeric) == 1 else self.first("evaluation_objective")


def _numbers(given: object) -> bool:
    values = list(given.values()) if isinstance(given, dict) else given
    return isinstance(values, list) and all(type(value) in (int, float) for value in values)


class Literals(NamedTuple):
    """What a verifier's source states outright.

    Attributes:
        gates: Each metric's direction, "min" or "max", and its bound.
        predictor_seconds: The time limit that it gives `run_model`, if it states one.
    """

    gates: dict[str, tuple[str, float]]
    predictor_seconds: float | None


def read_literals(path: Path) -> Literals:
    """Parse a verifier's source for its `GATES` and its time limit."""
    try:
        tree = ast.parse(read_bytes(path))
        (given,) = (
            ast.literal_eval(node.value)
            for node in tree.body
            if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "GATES"
        )
        gates = {}
        for metric, gate in given.items():
            ((direction, bound),) = gate.items() if isinstance(gate, dict) else [("min", gate)]
            gates[str(metric)] = str(direction), float(bound)
    except SyntaxError as error:
        place = f"line {error.lineno}"
        raise InputError(f"this is not Python: {error.msg}", COPY_AGAIN, path, place) from None
    except (ValueError, TypeError, AttributeError):
        problem = "it does not set GATES once, to a literal table of metrics and bounds"
        raise InputError(problem, UNKNOWN_FORM, path) from None
    limits = (
        word.value.value
        for node in ast.walk(tree)
        if isinstance(node, ast.Call) and ast.unparse(node.func) == "run_model"
        for word in node.keywords
        if word.arg == "timeout" and isinstance(word.value, ast.Constant)
    )
    return Literals(gates, next((x for x in limits if isinstance(x, int | float)), None))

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
from labquota_base.tables import read_bytes

VERIFIER = "test_outputs.py"
UNKNOWN_FORM = "labquota reads only tasks that are laid out as the published ones are."

_Value = TypeVar("_Value")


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
        return self.rows("query_truth", pool, readouts)

    def rows(self, key: str, designs: list[str], readouts: list[str]) -> list[list[float]]:
        """The readings that a key gives these designs."""
        given = self.get(dict[str, dict[str, FiniteFloat] | FiniteFloat], key)
        rows = {d: row if isinstance(row, dict) else {readouts[0]: row} for d, row in given.items()}
        try:
            return [[rows[design][name] for name in readouts] for design in designs]
        except KeyError as error:
            raise self.mistake(f"it has no value for {error}", key) from None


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

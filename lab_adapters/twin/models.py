"""What answers for a lab at any design: a user's function, or a fit to past measurements."""

import hashlib
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from lab_adapters.twin.surrogate import Accuracy, SmoothSurrogate
from labquota_base.arrays import Floats
from labquota_base.errors import InputError
from labquota_base.plugins import load_named, source_hash

Designs = Sequence[Mapping[str, str | float]]


@dataclass(frozen=True, eq=False)
class FunctionModel:
    """Calls a function with each design. It holds only the function's name, so it can be pickled.

    Attributes:
        noise: The standard deviation that the lab adds to each readout.
    """

    call: str
    folder: Path
    readouts: tuple[str, ...]
    noise: Floats
    accuracy: tuple[Accuracy, ...] = ()

    @property
    def version(self) -> str:
        """Text that changes whenever its answers might, as far as its own file shows."""
        return f"{self.call} {source_hash(self.call, self.folder)}"

    def __call__(self, designs: Designs) -> Floats:
        """A row of readouts for each design. NaN is a well that failed."""
        function = load_named(self.call, self.folder)
        rows = [self._answer(function, dict(design)) for design in designs]
        return np.array(rows, dtype=float).reshape(len(designs), len(self.readouts))

    def __str__(self) -> str:
        return f"the function {self.call}"

    def _answer(self, function: Callable[..., Any], design: dict[str, Any]) -> list[float]:
        try:
            answer = function(design.copy())
        except (Exception, SystemExit) as error:
            remedy = "It gets one dict of the factors' values. For a failed well, return None."
            raise InputError(f"{self.call} raised {error!r} on {design}", remedy) from error
        named = answer if isinstance(answer, Mapping) else {self.readouts[0]: answer}
        values: list[Any] = [named.get(name, "") for name in self.readouts]
        if answer is None or any(value is None for value in values):
            return [math.nan] * len(values)
        if any(isinstance(value, bool) or not isinstance(value, Real) for value in values):
            number = "a number, or " * (len(values) == 1)
            remedy = f"Return {number}a dict with a number for {', '.join(self.readouts)}."
            raise InputError(f"{self.call} returned {repr(answer)[:80]} for {design}", remedy)
        return values if all(map(math.isfinite, values)) else [math.nan] * len(values)


@dataclass(frozen=True, eq=False)
class FittedModel:
    """A smooth fit to a lab's past table.

    Attributes:
        encode: Turns designs into the features that the fit takes.
        noise: The standard deviation that the lab adds to each readout.
    """

    table: str
    surrogate: SmoothSurrogate
    encode: Callable[[Designs], Floats]
    noise: Floats

    @property
    def version(self) -> str:
        """Text that changes whenever its answers might."""
        return hashlib.sha256(self.surrogate.data).hexdigest()

    @property
    def accuracy(self) -> tuple[Accuracy, ...]:
        """How well it predicts rows of the table that it was not fitted to."""
        return self.surrogate.accuracy

    def __call__(self, designs: Designs) -> Floats:
        """A row of readouts for each design."""
        return self.surrogate.at(self.encode(designs))

    def __str__(self) -> str:
        return f"a twin of {self.table} ({'; '.join(map(str, self.accuracy))})"


Model = FunctionModel | FittedModel

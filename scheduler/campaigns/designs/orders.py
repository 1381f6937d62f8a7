"""Reads an order in a space, whether it came over HTTP or from an agent in this process."""

from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from labquota_base.errors import InputError
from scheduler.campaigns.designs.space import Design
from scheduler.campaigns.designs.table import Designs


class Ordered(NamedTuple):
    """An order's ids in its own sequence, repeats included, and the values of each."""

    ids: tuple[str, ...]
    values: dict[str, Design]


def read_order(
    designs: Designs, entries: Sequence[str | Mapping[str, object]], own: Mapping[str, Design]
) -> Ordered:
    """Round and name the designs of an order.

    Args:
        entries: Each is a design's values, or the id of a row of the table or of one of `own`.
        own: The designs that this trial has ordered before.

    Raises:
        InputError: An entry is outside the space. The place is its position in the order.
    """
    assert designs.space
    ids, values = [], dict[str, Design]()
    for number, entry in enumerate(entries, 1):
        place = f"Design {number} of the order"
        design: Design
        if isinstance(entry, Mapping):
            try:
                design = designs.space.rounded(entry)
            except InputError as error:
                raise error.at(None, place) from None
        elif entry in designs.rows:
            design = designs.design(designs.rows[entry])
        elif entry in own:
            design = own[entry]
        else:
            problem = f"the id {entry[:60]!r} is not in the catalog"
            raise InputError(problem, "Give the design's values instead.", place=place)
        ids.append(designs.space.id_of(design))
        values[ids[-1]] = design
    return Ordered(tuple(ids), values)


class Proposals:
    """What one in-process trial has chosen in a space, as rows of its table or by values."""

    def __init__(self, designs: Designs) -> None:
        self.values: dict[str, Design] = {}
        self._designs, self._by_values = designs, False

    def read(self, chosen: Iterable[Any]) -> tuple[str, ...]:
        """The ids of what `Attempt.choose` returned, or an InputError."""
        entries, ids = [], self._designs.ids
        for entry in chosen:
            self._by_values |= isinstance(entry, Mapping)
            is_row = isinstance(entry, Integral) and 0 <= int(entry) < len(ids)
            if not (is_row or isinstance(entry, Mapping)):
                raise InputError(f"{entry!r} is neither a row nor a mapping of factors to values")
            entries.append(ids[entry] if is_row else entry)
        ordered = read_order(self._designs, entries, {})
        self.values |= ordered.values
        return ordered.ids

    def as_chosen(self, ids: Sequence[str]) -> Any:
        """Some of its designs in the form that `Attempt.observe` expects."""
        if self._by_values:
            return [dict(self.values[design]) for design in ids]
        return np.array([self._designs.rows[design] for design in ids], dtype=np.int64)

"""Presents a design table as a space, for optimisers that propose values and not rows."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from labquota_base.arrays import Ints
from scheduler.campaigns.agent import Brief
from scheduler.campaigns.designs.space import Design, Space
from scheduler.campaigns.designs.space_spec import Range


class TableSpace:
    """A table's factors as lists of choices. A sequence has a factor for each site that varies.

    Attributes:
        space: Every combination of the choices, of which the table may hold only a few.
    """

    def __init__(self, brief: Brief) -> None:
        columns: dict[str, Any] = {**brief.factors, **brief.numeric}
        for name, residues in brief.sites.items():
            del columns[name]
            letters = np.array(["WT", *map(chr, range(1, 128))])[residues]
            columns |= {f"{name}[{site}]": each for site, each in enumerate(letters.T, 1)}
        levels, positions = zip(
            *(np.unique(column, return_inverse=True) for column in columns.values()), strict=True
        )
        self._choices = {n: tuple(each.tolist()) for n, each in zip(columns, levels, strict=True)}
        self._points = np.column_stack(positions)
        self.space = Space(self._choices)
        unbounded = dict.fromkeys(self.space.numeric, Range(low=-1e15, high=1e15))
        self._any_numbers = Space({**self._choices, **unbounded})

    def designs(self, rows: Ints) -> list[Design]:
        return list(map(self.space.design_at, self._points[rows]))

    def nearest(self, design: Mapping[str, Any], rows: Ints) -> int:
        """The first of the rows that are closest to a design. Numbers are compared by rank."""
        point = self._any_numbers.checked_point(design)
        distances = np.zeros(len(rows))
        for column, (name, choices) in enumerate(self._choices.items()):
            if name in self.space.numeric:
                rank = np.interp(point[column], np.array(choices), np.arange(len(choices)))
                distances += ((self._points[rows, column] - rank) / max(len(choices) - 1, 1)) ** 2
            else:
                distances += self._points[rows, column] != point[column]
        return int(rows[distances.argmin()])

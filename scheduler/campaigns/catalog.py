"""A campaign's designs as rows of text, as agents and their predictors see them."""

import json
from collections.abc import Sequence
from functools import cached_property

from scheduler.campaigns.campaign import Campaign


class Catalog:
    """Built from the campaign's brief, so it holds no hidden value.

    Attributes:
        input_field: The column whose text a JavaScript predictor is given.
    """

    def __init__(self, campaign: Campaign) -> None:
        spec = campaign.spec
        self._spec, self._brief = spec, campaign.brief()
        taken = {*self._brief.factors, *self._brief.readouts}
        self.id_field = spec.id or _free_name("id", taken)
        taken.add(self.id_field)
        self._columns: dict[str, Sequence[str]] = {
            self.id_field: self._brief.ids,
            **self._brief.factors,
        }
        if not set(spec.group_by) <= set(spec.factors):
            groups = [str(group + 1) for group in self._brief.groups.tolist()]
            self._columns[_free_name("group", taken)] = groups
        only = spec.factors[0] if len(spec.factors) == 1 else None
        given = spec.deliverable.input_field or (
            spec.sequence if spec.sequence in spec.factors else only
        )
        self._factors_as_json = given is None
        self.input_field = given or _free_name("design", taken)

    @cached_property
    def holdout(self) -> list[dict[str, str]]:
        return [self._row(row) for row in self._brief.holdout.tolist()]

    @cached_property
    def inputs(self) -> dict[str, str]:
        """What a predictor is given for each held-out design."""
        rows = map(self._row, self._brief.holdout.tolist())
        return {row[self.id_field]: row[self.input_field] for row in rows}

    def _row(self, row: int) -> dict[str, str]:
        cells = {name: column[row] for name, column in self._columns.items()}
        if self._factors_as_json:
            factors = {name: cells[name] for name in self._brief.factors}
            cells[self.input_field] = json.dumps(factors, ensure_ascii=False)
        return cells


def _free_name(name: str, taken: set[str]) -> str:
    while name in taken:
        name += "_"
    return name

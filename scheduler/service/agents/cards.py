"""The public face of a campaign: its card, its catalog, its seed data and its held-out designs."""

import json
import math
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from lab_adapters.lab import Reading
from labquota_base.arrays import Ints
from scheduler.campaigns.campaign import Campaign
from scheduler.campaigns.catalog import Catalog
from scheduler.campaigns.designs.space import Design
from scheduler.campaigns.judging.scores import Score
from scheduler.grading.deliverables import FORMAT_VERSION, JS_PREDICTOR, KINDS
from scheduler.grading.javascript import limits_of

API_VERSION = 1
BUDGET_UNIT = "designs"
_RULES = (
    "Order from 1 design up to your quota in each stage, and each design at most once.",
    "A scheduler sets the quota of each stage; the status shows it, and it may be 0.",
    "If an order fails or is refused, its error says what to do next.",
    "Exit when the state is done or dropped.",
)
_SPACE_RULES = (
    "Order from 1 design up to your quota in each stage. A design is an object with a value for "
    "every factor, as in `example`. The catalog is only a sample, whose ids may be ordered too.",
    "Values are rounded to their steps. Results follow the order, with ids and rounded values.",
    "A design that you order again uses quota, and gets the reading that you already have.",
)


class Card(Catalog):
    """What the Lab API tells a trial of its campaign.

    Attributes:
        needs_deliverable: Whether a full-budget trial must deliver a predictor.
    """

    def __init__(self, campaign: Campaign, needs_deliverable: bool) -> None:
        super().__init__(campaign)
        self.needs_deliverable = needs_deliverable
        self._score = campaign.score
        self.limits = limits_of(campaign)
        self.pool = frozenset(self._brief.ids[row] for row in self._brief.pool.tolist())

    def catalog(self, offset: int = 0, limit: int | None = None) -> str:
        """A page of the designs that may be ordered, as JSON. Only the whole catalog is kept."""
        rows = self._brief.pool[offset:][:limit]
        return self._whole_catalog if len(rows) == len(self.pool) else self._as_json(rows)

    @cached_property
    def _whole_catalog(self) -> str:
        return self._as_json(self._brief.pool)

    def _as_json(self, rows: Ints) -> str:
        return json.dumps([self._row(row) for row in rows.tolist()])

    @cached_property
    def designs(self) -> dict[str, dict[str, str]]:
        """The rows of the catalog, by id."""
        return {row[self.id_field]: row for row in map(self._row, self._brief.pool.tolist())}

    @property
    def example_input(self) -> str:
        """What a predictor is given for the catalog's first design."""
        return self._row(int(self._brief.pool[0]))[self.input_field]

    @cached_property
    def seed(self) -> list[dict[str, str]]:
        brief = self._brief
        return [
            self._row(row)
            | {
                name: "" if math.isnan(value) else repr(value)
                for name, value in zip(brief.readouts, values, strict=True)
            }
            for row, values in zip(
                brief.seed_rows.tolist(), brief.seed_values.tolist(), strict=True
            )
        ]

    def results(self, wells: Iterable[tuple[str, Design, Reading]]) -> list[dict[str, object]]:
        """Rows of the id and the readouts, and in a space of the design's values too.

        On a table, any other key would break the agents' client.
        """
        return [
            {self.id_field: design, **values}
            | {name: _finite(reading.values.get(name)) for name in self._brief.readouts}
            for design, values, reading in wells
        ]

    def document(self, quotas: Mapping[int, int]) -> dict[str, Any]:
        """The reply to /v1/campaign, for a trial with these announced quotas by round."""
        spec = self._spec
        sizes = [quotas.get(stage, spec.batch) for stage in range(1, spec.rounds + 1)]
        given = "a JSON object of the design's factors" if self._factors_as_json else "its text"
        return {
            "api_version": API_VERSION,
            "campaign_id": spec.name,
            "source": spec.source or "",
            "objective": self._objective(),
            "design_id_field": self.id_field,
            "design_space": self._design_space(),
            "measurements": [self._measurement(name) for name in self._brief.readouts],
            "stages": [
                {
                    "stage": stage,
                    "label": f"Round {stage}",
                    "batch_size": size,
                    "catalog_size": len(self.pool),
                }
                for stage, size in enumerate(sizes, start=1)
            ],
            "budget": {"unit": BUDGET_UNIT, "total": sum(sizes)},
            "deliverable": {
                "kind": JS_PREDICTOR,
                "format_version": FORMAT_VERSION,
                "max_bytes": spec.deliverable.max_bytes,
                "input_field": self.input_field,
                "description": (
                    f"{'Strict-mode ' * self.limits.asb}JavaScript that defines predict(design). "
                    "It gets the column "
                    f"{self.input_field!r} ({given}) as a string, and returns a finite number that "
                    f"is higher for a better design. Or a score-table: CSV with {self.id_field} "
                    "and score for each held-out design."
                ),
                "requires": "all_stages_completed",
                "kinds": list(KINDS),
                "needed": self.needs_deliverable,
            },
        }

    def _design_space(self) -> dict[str, Any]:
        factors, space = ", ".join(self._spec.factors), self._brief.space
        if space is None:
            description = f"{len(self.pool):,} designs of {factors}."
            about: dict[str, Any] = {"rules": list(_RULES), "description": description}
            return {"kind": "catalog", "shared_pool": True, **about}
        demands = "".join(f" {rule.formula} must be {rule.demand}." for rule in space.constraints)
        return {
            "kind": "space",
            "shared_pool": True,
            "rules": [*_SPACE_RULES, *_RULES[1:]],
            "description": f"Any values of {factors} that `space` allows.{demands}",
            **space.document(),
            "example": {"designs": space.draw(1, np.random.default_rng(1))},
        }

    def _objective(self) -> str:
        spec = self._spec
        text = self._aims()
        if self._score:
            return f"{text}. {self._scoring(self._score)}"
        if spec.group_by:
            text += f", in each group of {' and '.join(spec.group_by)}"
        if spec.learning is not None:
            text += ". Then deliver a predictor that ranks the held-out designs, best first"
        return text + "."

    def _aims(self) -> str:
        aims = (
            f"{'high' if each.direction == 'max' else 'low'} {each.name}"
            for each in self._spec.all_objectives
        )
        return f"Find designs with {' and '.join(aims)}"

    def _scoring(self, score: Score) -> str:
        text = f"A trial's score is {score.describe()}. Seed designs do not count."
        # A default range is made of the table's median and best value, which are hidden.
        if all(each.range for each in self._spec.all_objectives):
            text += f" On the score's scale of 0 to 1, {score.describe_ranges()}."
        return text

    def _measurement(self, name: str) -> dict[str, object]:
        spec = self._spec
        objectives = {each.name: each for each in spec.all_objectives}
        description, direction = "A further readout.", spec.directions.get(name)
        if objective := objectives.get(name):
            description = "The objective" if len(objectives) == 1 else "One of the objectives"
            description += f", in {objective.unit}." if objective.unit else "."
            direction = objective.direction
        elif limit := spec.limits.get(name):
            bounds = limit.model_dump(exclude_none=True).items()
            needs = " and ".join(f"{word.replace('_', ' ')} {bound:g}" for word, bound in bounds)
            description = f"A design counts only if this is {needs}."
            if None in (limit.lower, limit.upper):
                direction = direction or ("max" if limit.upper is None else "min")
        higher = None if direction is None else direction == "max"
        return {"name": name, "description": description, "higher_is_better": higher}


def _finite(value: float | None) -> float | None:
    return value if value is not None and math.isfinite(value) else None

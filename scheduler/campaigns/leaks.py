"""Notices a table whose order or ids would give agents the answer."""

import numpy as np

from labquota_base.arrays import Floats
from scheduler.campaigns.designs.table import Designs
from scheduler.campaigns.rules import Rules
from scheduler.campaigns.spec import CampaignSpec


def leaks(designs: Designs, spec: CampaignSpec) -> list[str]:
    """Warn if the order or the ids that agents see follow the objective."""
    objective = designs.values[:, 0]
    if designs.rules < Rules.SHUFFLED and _is_sorted(objective):
        return [
            "The table is sorted by its objective, and under `rules = 1` agents see it in that "
            "order. Start a new study with `rules = 2`."
        ]
    by_id = sorted(designs.ids, key=lambda name: (len(name), name))
    if spec.id and _is_sorted(objective[[designs.rows[name] for name in by_id]]):
        return [
            f"The ids in {spec.id!r} follow the order of the objective, so they give "
            "agents the answer. Remove `id`, or give ids that say nothing."
        ]
    return []


def _is_sorted(values: Floats) -> bool:
    """Whether the known values only fall or only rise, and are too many to do so by chance."""
    steps = np.diff(values[~np.isnan(values)])
    return len(steps) >= 9 and bool((steps < 0).any() != (steps > 0).any())

"""Turns a record or rehearsals into a prior, whose slopes the live trials then correct."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from priors.record.tallies import Tallies
from scheduler.engine.policies.race_v2.assumptions import Assumptions, Columns
from scheduler.engine.policies.race_v2.fitting import blank_prior, fit
from scheduler.engine.policies.race_v2.results import results_of
from scheduler.engine.policies.race_v2.table import Effects, Prior


class Hint(NamedTuple):
    """What some trials other than the live ones would predict of live skill, by themselves.

    Attributes:
        general: With a row for each agent and one column.
        interactions: With a column for each campaign.
        levels: For each campaign.
    """

    general: Effects
    interactions: Effects
    levels: Effects


def hint_of(
    tallies: Tallies,
    columns: Columns,
    campaigns: int,
    holds: tuple[float, float],
    assumptions: Assumptions,
) -> Hint:
    """Fit a table to some tallies, whose first columns are the study's campaigns."""
    columns = columns._replace(start_share=0 * columns.start_share)
    prior = blank_prior(len(tallies.trials), columns, assumptions)
    table = fit(prior, results_of(tallies, columns, assumptions), assumptions.spread_weight)
    general, own = table.general, table.interactions
    levels = (table.levels.means + table.effects[-1])[:campaigns]
    return Hint(
        Effects(holds[0] * general.means[:, None], holds[0] ** 2 * general.known[:, None]),
        Effects(holds[1] * own.means[:, :campaigns], holds[1] ** 2 * own.known[:, :campaigns]),
        Effects(holds[0] * levels, holds[0] ** 2 * (tallies.trials.sum(axis=0) > 0)[:campaigns]),
    )


def with_levels(blank: Prior, levels: Effects) -> Prior:
    """The prior given how hard a record found the campaigns. A twin says too little of that."""
    effects = blank.effects.copy()
    effects[-1] *= 1 - levels.known.max()
    left = blank.levels * (1 - levels.known)
    return blank._replace(mean=blank.mean + levels.means, effects=effects, levels=left)


def with_hints(blank: Prior, hints: Sequence[Hint], assumptions: Assumptions) -> Prior:
    """The prior given some hints, which are weighted by their precisions.

    Each hint adds effects: how far the slope on it differs from 1 for general skills, for
    interactions, and for each agent.
    """
    if not hints:
        return blank
    agents = len(blank.mean)
    left = [
        1 / (1 + sum(part.known / (1 - part.known) for part in parts))
        for parts in ([hint.general for hint in hints], [hint.interactions for hint in hints])
    ]
    mean, features, effects = blank.mean, [blank.features], [blank.effects.copy()]
    effects[0][:agents] *= np.ravel(left[0])
    for hint in hints:
        general, own = (
            part.means / (1 - part.known) * share + 0 * mean
            for part, share in zip(hint[:2], left, strict=True)
        )
        mean = mean + general + own
        by_agent = (general + own)[..., None] * np.eye(agents)[:, None]
        features += [general[..., None], own[..., None], by_agent]
        odds = max(assumptions.doubt / (1 - assumptions.doubt), 1e-9)
        effects += [np.full(2, assumptions.slope_spread**2), np.full(agents, odds)]
    return Prior(
        mean,
        np.concatenate(features, axis=2),
        np.concatenate(effects),
        blank.levels,
        blank.cells * left[1],
    )

"""One trial of an in-process agent on recorded data, outside any study."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from labquota_base.arrays import Bools, Ints
from labquota_base.errors import InputError
from scheduler.campaigns.agent import Agent
from scheduler.campaigns.campaign import Campaign


@dataclass(frozen=True, eq=False)
class Run:
    """A trial's orders and raw scores. They do not depend on the gates' thresholds.

    Attributes:
        orders: The rows ordered in each round, in the agent's order of preference.
        hits: How many hits they hold.
        discovery: The raw discovery score.
        learning: The raw learning score; NaN without a learning gate.
        top: The held-out rows on which that score rests.
    """

    orders: tuple[Ints, ...]
    hits: int
    discovery: float
    learning: float
    top: Ints


def full_quotas(campaign: Campaign) -> tuple[int, ...]:
    """The quotas of a full-budget trial."""
    return (campaign.batch,) * campaign.rounds


def run_trial(
    campaign: Campaign, agent: Agent, quotas: Sequence[int], rng: np.random.Generator
) -> Run:
    """Run an agent from a fresh start, with a quota for each round, and score it."""
    if len(quotas) > campaign.rounds or not all(0 <= quota <= campaign.batch for quota in quotas):
        raise ValueError(f"{campaign.name} cannot have the quotas {list(quotas)}")
    if campaign.spec.fresh_seeds and not len(campaign.seed_rows):
        campaign = campaign.started(campaign.draw_start(rng))
    attempt = agent.start(campaign.brief(), rng)
    orderable = campaign.split.orderable()
    orders = []
    for round_number, quota in enumerate(quotas, 1):
        rows = np.array(attempt.choose(round_number, quota) if quota else [], dtype=np.int64)
        _check_order(rows, quota, orderable, f"round {round_number} of {campaign.name}")
        if len(rows):
            orderable[rows] = False
            attempt.observe(rows.copy(), campaign.values[rows])
        orders.append(rows)
    if campaign.score:
        return Run(tuple(orders), 0, np.nan, np.nan, campaign.holdout[:0])
    ordered = np.concatenate([np.empty(0, dtype=np.int64), *orders])
    hits, discovery, _ = campaign.discovery.score(ordered, campaign.values[ordered])
    learning, top = np.nan, campaign.holdout[:0]
    if gate := campaign.learning:
        ranked = gate.top(attempt.predict())
        learning, top = gate.raw_of(gate.relevance[ranked]), campaign.holdout[ranked]
    return Run(tuple(orders), int(hits), float(discovery), float(learning), top)


def _check_order(rows: Ints, quota: int, orderable: Bools, when: str) -> None:
    if rows.ndim != 1 or len(rows) > quota:
        problem = f"{rows.size} designs on a quota of {quota}"
    elif len(np.unique(rows)) < len(rows):
        problem = "one design twice"
    elif ((rows < 0) | (rows >= len(orderable))).any() or not orderable[rows].all():
        problem = "a design that is outside the pool or already ordered"
    else:
        return
    raise InputError(
        f"In {when} the agent ordered {problem}",
        "Its choose() must return up to the quota of rows from the pool that it has not ordered.",
    )

"""One trial of an in-process agent on recorded data, outside any study."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from labquota_base.arrays import Bools, Floats, Ints
from labquota_base.errors import InputError
from scheduler.campaigns.agent import Agent, Attempt
from scheduler.campaigns.campaign import Campaign
from scheduler.campaigns.designs.orders import Proposals
from scheduler.campaigns.designs.space import Design


@dataclass(frozen=True, eq=False)
class Run:
    """A trial's orders and raw scores. They do not depend on the gates' thresholds.

    Attributes:
        orders: The rows ordered in each round, in the agent's order of preference.
        hits: How many hits they hold.
        discovery: The raw discovery score.
        learning: The raw learning score; NaN without a learning gate.
        top: The held-out rows on which that score rests.
        ids, values: In a space, the id and readings of each design in turn, and `orders` has rows
            of these. A repeat and a failed well have NaN, so they add nothing to a score.
        designs: In a space, the factors of each of `ids`.
    """

    orders: tuple[Ints, ...]
    hits: int
    discovery: float
    learning: float
    top: Ints
    ids: tuple[str, ...] = ()
    values: Floats | None = None
    designs: Mapping[str, Design] = field(default_factory=dict)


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
    if campaign.space:
        return _run_in_space(campaign, attempt, quotas, rng.spawn(1)[0])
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


def _run_in_space(
    campaign: Campaign, attempt: Attempt, quotas: Sequence[int], noise: np.random.Generator
) -> Run:
    model, proposals = campaign.model, Proposals(campaign.designs)
    assert model
    ids, orders, readings, firsts = list[str](), [], dict[str, Floats](), dict[str, int]()
    for round_number, quota in enumerate(quotas, 1):
        when = f"In round {round_number} of {campaign.name} the agent"
        try:
            ordered = proposals.read(attempt.choose(round_number, quota) if quota else [])
        except InputError as error:
            raise InputError(f"{when}'s order was refused. {error}") from None
        if len(ordered) > quota:
            raise InputError(f"{when} ordered {len(ordered)} designs on a quota of {quota}")
        orders.append(len(ids) + np.arange(len(ordered)))
        ids += ordered
        if new := [design for design in dict.fromkeys(ordered) if design not in readings]:
            true = model([proposals.values[design] for design in new])
            readings.update(
                zip(new, true + noise.normal(size=true.shape) * model.noise, strict=True)
            )
        if answered := [design for design in ordered if not np.isnan(readings[design]).any()]:
            attempt.observe(
                proposals.as_chosen(answered), np.array([readings[d] for d in answered])
            )
    values = np.full((len(ids), len(campaign.readouts)), np.nan)
    for row, design in enumerate(ids):
        if firsts.setdefault(design, row) == row:
            values[row] = readings[design]
    hits, discovery = 0, np.nan
    if campaign.spec.discovery:
        hits, discovery, _ = campaign.discovery.score(np.arange(len(ids)), values)
    table = tuple(ids), values, proposals.values
    return Run(tuple(orders), hits, discovery, np.nan, campaign.holdout, *table)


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

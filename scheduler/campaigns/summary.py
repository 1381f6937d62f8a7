"""What a ledger keeps of a campaign, so that a report can name its best designs by itself."""

from typing import Any

from scheduler.campaigns.campaign import Campaign

MOST_CELLS = 200_000  # The factors of a larger pool would slow every reading of the ledger.


def science_of(campaign: Campaign) -> dict[str, Any]:
    """Its objective, its limits, and the lines and factors of the designs that can be ordered."""
    spec, factors, rows = campaign.spec, campaign.designs.factors, campaign.pool.tolist()
    pool: dict[str, Any] | None = None
    if campaign.space:  # Its sample holds the seeds and controls. Events give all other designs.
        rows = list(range(len(campaign.ids)))
    if len(rows) * len(factors) <= MOST_CELLS:
        pool = {
            "ids": [campaign.ids[row] for row in rows],
            **({} if campaign.space else {"lines": campaign.designs.lines[rows].tolist()}),
            "factors": {name: [levels[row] for row in rows] for name, levels in factors.items()},
        }
    return {
        "objective": spec.objective,
        "direction": spec.direction,
        "limits": {name: each.model_dump(exclude_none=True) for name, each in spec.limits.items()},
        "pool": pool,
        **(campaign.space.document() if campaign.space else {}),
        **({"score": campaign.score.to_json()} if campaign.score else {}),
    }

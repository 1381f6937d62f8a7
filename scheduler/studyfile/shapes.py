"""Reduces a campaign to what a policy may know of it."""

from scheduler.campaigns.campaign import Campaign
from scheduler.campaigns.judging.scores import Score
from scheduler.engine.plan import CampaignShape, Sharing
from scheduler.engine.scale import Scale


def shape_of(campaign: Campaign, sharing: Sharing) -> CampaignShape:
    """A campaign's sizes, price and gate, without its designs or values."""
    replicates = campaign.replicates
    return CampaignShape(
        name=campaign.name,
        rounds=campaign.rounds,
        batch=campaign.batch,
        capacity=campaign.capacity,
        hits_needed=0.0 if campaign.score else float(campaign.discovery.hits_needed),
        cost=float(campaign.cost * campaign.replicates),
        sharing=sharing,
        replicates=campaign.replicates,
        prepared=campaign.preparation.wells,
        controls=campaign.controls,
        fresh_seeds=campaign.spec.fresh_seeds,
        confirmations=campaign.score.confirm if campaign.score else campaign.spec.judging_wells,
        given=max(len(campaign.needed_at_start) * replicates - campaign.wells_before_start, 0),
        deferred=len(campaign.holdout) * replicates if campaign.spec.judging_wells else 0,
        has_space=campaign.space is not None,
        scored=campaign.score is not None,
        lab=campaign.lab,
        scale=_scale(campaign.score),
    )


def _scale(score: Score | None) -> Scale | None:
    if score is None or len(score.objectives) > 1:
        return None
    only = score.objectives[0]
    return Scale(only.name, only.unit, only.worst, only.in_units(1))

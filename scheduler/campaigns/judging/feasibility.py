"""Refuses a campaign that no trial could resolve, before anything is measured."""

import numpy as np

from labquota_base.errors import InputError
from scheduler.campaigns.campaign import Campaign
from scheduler.campaigns.judging.gates import TOLERANCE
from scheduler.campaigns.tasks.truth import UNKNOWN_FORM

_EASIER = {
    "hits": "loosen the thresholds",
    "standouts": "raise `top` or `cap`",
    "peaks": "loosen `level` and `summit`",
}


def check_gradable(campaign: Campaign) -> None:
    """Raise an InputError unless the score has its ranges, or both gates can be graded and met."""
    if campaign.score:
        return
    _check_discovery(campaign)
    if not campaign.knows_holdout:
        if campaign.spec.judging_wells and campaign.learning and campaign.learning.relative:
            raise InputError(
                "NDCG is divided by the best possible gain, which needs every held-out reading",
                'Add rule = "gain", with a `tau` and a `need` in the objective\'s units.',
                place="learning",
            )
        return  # Nobody knows yet which held-out designs are relevant.
    if campaign.learning is not None and not campaign.learning.relevant:
        raise InputError(
            f"None of the {len(campaign.holdout):,} held-out designs is relevant, so the learning "
            "gate cannot be met",
            "Hold out more designs, or make more relevant with `tau` or `zero_at`.",
            place="learning",
        )


def _check_discovery(campaign: Campaign) -> None:
    assert campaign.spec.discovery is not None
    gate, rule = campaign.discovery, campaign.spec.discovery.rule
    if campaign.task:
        found = gate.found(campaign.pool, campaign.values[campaign.pool])
        if odd := {campaign.ids[row] for row in found.tolist()} ^ campaign.task.gates.qualifying:
            problem = f"labquota's rule {rule!r} and the task disagree on {min(odd)!r}"
            raise InputError(problem, UNKNOWN_FORM, campaign.task.folder)
    elif rule != "hits" and (unmeasured := np.count_nonzero(np.isnan(campaign.values[:, 0]))):
        raise InputError(
            f"The rule {rule!r} ranks the whole table, but {unmeasured:,} designs have no "
            f"{campaign.spec.objective!r}",
            'On a live lab use a threshold: rule = "hits".',
            place="discovery",
        )
    easier = _EASIER[rule]
    if not gate.most:
        raise InputError(
            "No design in the pool qualifies, so the discovery gate cannot be met",
            f"Check `direction` and the units, or {easier}.",
            place="discovery",
        )
    if gate.need > gate.most + TOLERANCE:
        raise InputError(
            f"The discovery gate cannot be met: it needs {gate.need:g}, but {campaign.rounds} "
            f"rounds of {campaign.batch} from this pool can score at most {gate.most:g}",
            f'Lower `need` or set it to "auto", add rounds, or {easier}.',
            place="discovery.need",
        )

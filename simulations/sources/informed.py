"""An agent that knows something of the true values, as a language model knows some chemistry."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from scheduler.campaigns.agent import Attempt, Brief
from scheduler.campaigns.campaign import Campaign
from simulations.agents import StudyAgent

KNOWN_DESIGNS = 64
NOISE = 0.5  # In standard deviations of the campaign's values.


class Informed(StudyAgent):
    """Gives an agent noisy readings of more designs than its seed designs, at no cost in wells.

    They are held-out designs where there are any. They come from the true values, so the agent
    has none in a rehearsal.
    """

    def __init__(self, agent: StudyAgent, campaigns: Sequence[Campaign]) -> None:
        vars(self).update(vars(agent))
        self._campaigns = {campaign.name: campaign for campaign in campaigns}

    @property
    def key(self) -> str:
        return f"{super().key}, informed of {KNOWN_DESIGNS} designs with noise {NOISE}"

    def start(self, brief: Brief, rng: np.random.Generator) -> Attempt:
        if brief.rehearsal:
            return super().start(brief, rng)
        campaign = self._campaigns[brief.campaign]
        unseen = brief.holdout if len(brief.holdout) else brief.pool
        rows = rng.choice(unseen, min(KNOWN_DESIGNS, len(unseen) // 4), replace=False)
        view = rng.normal(campaign.values[rows], NOISE * np.nanstd(campaign.values, axis=0))
        wider = campaign.started(np.concatenate([brief.seed_rows, rows])).brief()
        return super().start(replace(wider, seed_values=np.vstack([brief.seed_values, view])), rng)

"""The constants of the belief, and what they imply for each column of its table."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from labquota_base.arrays import Bools, Floats, Ints
from scheduler.engine.plan import CampaignShape

REACH = 1.2  # Beyond so many times `noise` from a gate, a score counts by its logarithm.
USUAL_HITS = 20  # The discovery gate at which `noise` holds.
SCORE_SLOPE = 0.4  # The rise in a good score for one unit of its probit.

Value = TypeVar("Value", float, Floats)


class Kind(NamedTuple, Generic[Value]):
    """What is usual in one kind of column. All spreads are standard deviations of a skill.

    Attributes:
        noise: Between one agent's trials.
        general: Between agents, as far as their general skill explains it.
        interaction: Between agents, for the rest.
        level: Between campaigns.
        noise_weight: How many trials the column's noise counts for beside one agent's own.
        caution: The factor on the variance of a live reading. A few trials often understate their
            own noise, most of all where it differs much between agents.
        like_record: The correlation between a cell's interactions in the record and in live work.
        like_twin: The same for rehearsals.
        erratic: The chance that an agent is far noisier than it seems, until its trials agree.
    """

    noise: Value
    general: Value
    interaction: Value
    level: Value
    noise_weight: Value
    caution: Value
    like_record: Value
    like_twin: Value
    erratic: Value


KINDS = {
    "discovery": Kind(1.0, 0.55, 0.5, 1.8, 20, 1.4, 0.75, 0.9, 0),
    "learning": Kind(0.85, 0.1, 0.55, 1.8, 20, 1.4, 0.75, 0.9, 0),
    # With the same seed designs in every wave, many agents do nearly the same every time.
    "discovery, fixed start": Kind(0.37, 0.9, 1.1, 1.8, 1, 2.2, 0.45, 0.85, 0.85),
    "learning, fixed start": Kind(0.32, 0.15, 1.3, 1.8, 1, 3.0, 0.45, 0.85, 0),
    "score": Kind(1.0, 0.48, 0.37, 2.6, 3, 1.4, 0.95, 0.75, 0),
    # Of a campaign in a recorded matrix, or in the record alone, only the results are known.
    "recorded": Kind(1.0, 1.0, 1.1, 1.2, 3, 1, 0.6, 0.7, 0),
    "recorded learning": Kind(1.0, 0.5, 0.8, 1.2, 3, 1, 0.6, 0.7, 0),
    "one of many tasks": Kind(1.0, 0.75, 1.1, 2.0, 3, 1, 0.6, 0.7, 0),
}


class Columns(NamedTuple):
    """The columns of the table: one for each campaign, and then one for each learning gate.

    Attributes:
        campaign: The campaign of each.
        learning: Whether it is a learning gate's.
        unit: The rise in a normalised gate score, or in a score's probit, for one unit of skill.
        half_hit: Half a hit, as a normalised score. A trial that just passes is that far above
            where it would fail.
        start_share: The share of the variance between trials that a wave's start accounts for.
    """

    campaign: Ints
    learning: Bools
    scored: Bools
    unit: Floats
    half_hit: Floats
    start_share: Floats
    usual: Kind[Floats]


@dataclass(frozen=True)
class Assumptions:
    """The first five scale `KINDS`, in proportion to their defaults.

    Attributes:
        agent_spread: Under gates, how much agents differ across all campaigns.
        interaction_spread: How much an agent's skill on one campaign differs from its own norm.
        noise: How much a normalised gate score differs between one agent's trials.
        score_noise: Without gates, the standard deviation between one agent's scores.
        score_spread: Without gates, that between the expected scores of good agents.
        hint_error: How far an agent's general skill in the record or on a twin is from its live
            one, as a share of the spread between agents.
        doubt: The chance that such hints say nothing of live work, and about that for one agent.
        start_share: The share of the variance between trials that a fresh start accounts for.
        model_trials: How many trials the model counts for at first, beside a cell's own results.
            Readings are not quite normal, so those results must prevail in the end.
    """

    agent_spread: float = 1.0
    interaction_spread: float = 1.7
    noise: float = 0.16
    score_noise: float = 0.13
    score_spread: float = 0.08
    hint_error: float = 0.25
    doubt: float = 0.15
    start_share: float = 0.3
    model_trials: float = 30.0

    def columns(
        self, shapes: Sequence[CampaignShape], learning: Sequence[int], wide: bool = False
    ) -> Columns:
        """Those of some campaigns, of which the ones numbered in `learning` have that gate."""
        campaign = np.array([*range(len(shapes)), *learning])
        second = np.arange(len(campaign)) >= len(shapes)
        own = [shapes[number] for number in campaign]
        scored = np.array([shape.scored for shape in own])
        kinds = (KINDS[_kind_of(*each, wide)] for each in zip(own, second, strict=True))
        usual: Kind[Floats] = Kind(*np.array(list(kinds)).T)

        default = Assumptions()
        scores = self.score_spread / default.score_spread * default.score_noise / self.score_noise
        general = np.where(scored, scores, self.agent_spread / default.agent_spread)
        cells = np.where(scored, scores, self.interaction_spread / default.interaction_spread)
        usual = usual._replace(
            general=usual.general * general,
            interaction=usual.interaction * cells,
            level=usual.level * np.where(scored, default.score_noise / self.score_noise, 1),
        )
        # A count of hits has a noise like its square root. A matrix does not say what was needed.
        counted = ~second & np.array([shape.full_budget > 1 for shape in own])
        needs = np.array([shape.hits_needed for shape in own]).clip(1)
        unit = REACH * self.noise * np.where(counted, np.sqrt(USUAL_HITS / needs), 1)
        unit = np.where(scored, self.score_noise / SCORE_SLOPE, unit)
        fresh = np.array([shape.fresh_seeds > 0 for shape in own])
        return Columns(
            campaign, second, scored, unit, counted / (2 * needs), self.start_share * fresh, usual
        )


def _kind_of(shape: CampaignShape, learning: bool, wide: bool) -> str:
    if shape.scored:
        return "score"
    if shape.full_budget == 1:
        return "recorded learning" if learning else "one of many tasks" if wide else "recorded"
    gate = "learning" if learning else "discovery"
    return gate if shape.fresh_seeds else f"{gate}, fixed start"

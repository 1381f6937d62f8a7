"""The constants of the belief, and what they imply for each campaign."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from labquota_base.arrays import Bools, Floats
from scheduler.engine.plan import CampaignShape

LARGE_GATE = 14  # In hits.


class Columns(NamedTuple):
    """What is assumed of each campaign.

    Attributes:
        noise: The usual variance of a margin or a score between one agent's trials.
        start_share: The share of that variance which a wave's fresh start accounts for.
        narrowing: The factor on the variance of its pass rates.
    """

    scored: Bools
    noise: Floats
    start_share: Floats
    narrowing: Floats


@dataclass(frozen=True)
class Assumptions:
    """Under gates, a skill is the probit of a pass rate, and spreads are in those units.

    Attributes:
        agent_spread: How much agents differ across all campaigns.
        interaction_spread: How much an agent's skill on one campaign differs from its own norm.
        level_spread: How much campaigns differ.
        spread_weight: How many observed effects each of these spreads counts for.
        noise: The usual standard deviation of the margin between one agent's trials.
        hit_noise: The least such noise at a gate of n hits, times the root of n.
        noise_weight: How many trials a campaign's noise counts for beside one agent's own.
        margin_weight: How much the size of a margin counts, beside its sign.
        margin_trials: The most trials whose margins count. Margins are not quite normal, so the
            outcomes must prevail in the end.
        score_noise: Without gates, the usual standard deviation between one agent's scores.
        score_spread: Without gates, the usual standard deviation between agents' expected scores.
        skew_allowance: The most that is added to the variance of skewed scores, as a share of it.
            A few trials often miss the rare poor ones.
        record_holds: The usual correlation of recorded with live skill, in general and on one
            campaign. `rehearsals_hold` is the same for rehearsals.
        slope_spread: How far the slope of live skill on such a hint may be from the usual one.
        doubt: The chance that one agent's hint says nothing of its live work.
        start_share: The share of the variance between trials that a fresh start accounts for.
        narrowing: The factor on the variance of pass rates at a large gate with a fixed start,
            where many agents always pass or always fail.
    """

    agent_spread: float = 1.0
    interaction_spread: float = 1.1
    level_spread: float = 1.2
    spread_weight: float = 4.0
    noise: float = 0.08
    hit_noise: float = 0.3
    noise_weight: float = 2.0
    margin_weight: float = 0.4
    margin_trials: float = 6.0
    score_noise: float = 0.13
    score_spread: float = 0.12
    skew_allowance: float = 1.0
    record_holds: tuple[float, float] = 0.85, 0.4
    rehearsals_hold: tuple[float, float] = 0.8, 0.55
    slope_spread: float = 0.3
    doubt: float = 0.15
    start_share: float = 0.25
    narrowing: float = 0.75

    @property
    def score_unit(self) -> float:
        """How much a score rises with one unit of skill."""
        return self.score_spread / self.agent_spread

    def for_many_tasks(self) -> "Assumptions":
        """A benchmark's tasks differ more than campaigns do, and its agents less.

        A few outcomes on each task say too little of the spreads, so those are not learnt.
        """
        agents = 0.75 * self.agent_spread
        return replace(self, agent_spread=agents, level_spread=2.0, spread_weight=1e6)

    def columns(self, shapes: Sequence[CampaignShape]) -> Columns:
        scored = np.array([shape.scored for shape in shapes])
        fresh = np.array([shape.fresh_seeds > 0 for shape in shapes])
        # A recorded matrix does not say how many hits its gates asked for, and gives 1.
        needs = np.array([s.hits_needed if s.full_budget > 1 else np.inf for s in shapes]).clip(1)
        noise = np.maximum(self.noise, self.hit_noise / np.sqrt(needs))
        return Columns(
            scored,
            np.where(scored, self.score_noise, noise) ** 2,
            self.start_share * fresh,
            np.where(~fresh & (needs >= LARGE_GATE) & (needs < np.inf), self.narrowing, 1),
        )

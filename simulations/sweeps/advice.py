"""Finds the setting with which a policy reaches a goal, and tries it on fresh studies."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import NamedTuple

from scheduler.engine.plan import Plan
from simulations.sweeps import statistics as st
from simulations.sweeps.arms import Arm
from simulations.sweeps.pasting import lines_to_paste
from simulations.sweeps.play import EQUAL, Played
from simulations.sweeps.statistics import Estimate

STOPS = 0.2, 0.1, 0.07, 0.05, 0.035, 0.025, 0.018, 0.012, 0.008, 0.005, 0.003, 0.002, 0.001, 0.0
MOST_TRIES = 3


@dataclass(frozen=True)
class Goal:
    """To pick an agent within `tolerance` of the best, with this `confidence`."""

    tolerance: float = 0.02
    confidence: float = 0.9

    def __str__(self) -> str:
        odds = Fraction(self.confidence).limit_denominator(1000)
        times = f"{odds.numerator} time{'s' * (odds.numerator != 1)} in {odds.denominator}"
        return f"pick within {self.tolerance:g} of the best {times}"


class Setting(NamedTuple):
    """A `stop_regret` that reaches a goal.

    Attributes:
        paste: The lines that give a study this setting, with its policy and any others.
        within: How often fresh studies with those lines were within the tolerance.
        all_in: Their mean wells.
    """

    stop_regret: float
    paste: str
    within: Estimate
    all_in: float


def cheapest_setting(
    arm: Arm, plan: Plan, endless: Played, goal: Goal, play_afresh: Callable[[Arm], Played]
) -> Setting | None:
    """The earliest stop that surely reaches the goal in `endless` studies, and does so again."""
    regrets, measured = map(endless.at_checkpoints, ("regret", "measured"))
    by_cost = {}
    for stop in STOPS:
        rows = st.stopped_at(endless, stop)
        if st.share(regrets[rows] <= goal.tolerance + EQUAL).low >= goal.confidence:
            by_cost[measured[rows].sum()] = stop
    for stop in list(by_cost.values())[:MOST_TRIES]:
        played = play_afresh(tried := arm.changed(stop_regret=stop))
        within = st.share(played["regret"] <= goal.tolerance + EQUAL)
        if within.value >= goal.confidence:
            after = tried.adjust(plan)
            after = replace(
                after, settings=after.settings.model_copy(update={"options": arm.options})
            )
            paste = lines_to_paste(plan, after, ("policy", "stop_regret"))
            return Setting(stop, paste, within, played["all_in"].mean())
    return None

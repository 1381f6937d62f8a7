"""Figures that several parts of the benchmark report."""

import numpy as np

from labquota_base.arrays import Floats, Ints
from simulations.benchmark.tables import percent, times
from simulations.sweeps import statistics as st
from simulations.sweeps.play import EQUAL, Played
from simulations.sweeps.statistics import stopped_at

LAXER_STOPS = np.geomspace(0.004, 0.3, 60)


def wells_at(played: Played, checkpoints: Ints) -> Floats:
    """Each study's all-in wells at one of its checkpoints."""
    return played.at_checkpoints("measured")[checkpoints] + played["all_in"] - played["measured"]


def cost_at(played: Played, regret: float) -> Floats:
    """The all-in wells under the loosest stopping rule that meets a mean of `regret`."""
    wells = played["all_in"]
    for stop in LAXER_STOPS:
        rows = stopped_at(played, stop)
        if played.at_checkpoints("regret")[rows].mean() <= regret + EQUAL:
            wells = wells_at(played, rows)
    return wells


def at_equal_regret(theirs: Played, ours: Played) -> str:
    """Their cost divided by ours, after the one with less regret is stopped early to match.

    Regret changes slowly with cost, so the range comes from that of the difference in regret.
    """

    def ratio(gap: float) -> float:
        their_cost = cost_at(theirs, theirs["regret"].mean() - gap) if gap < 0 else theirs["all_in"]
        our_cost = cost_at(ours, ours["regret"].mean() + gap) if gap > 0 else ours["all_in"]
        return float(their_cost.mean() / our_cost.mean())

    value, low, high = map(ratio, st.excess_regret(theirs, ours))
    return f"{value:.1f}x ({low:.1f} to {high:.1f})"


CLAIMS = (
    "Real over claimed regret",
    "Early stops",
    "The same among them",
    "Rate covered",
    "Width",
    "Lead covered",
    "Width",
)


def claims(played: Played) -> list[str]:
    """How well the studies' claimed regret and intervals held, as the columns in `CLAIMS`."""
    early = played["early"] > 0
    among_early = st.ratio(played["regret"][early], played["claimed"][early])
    return [
        times(st.ratio(played["regret"], played["claimed"])),
        f"{early.mean():.0%}",
        times(among_early),
        percent(st.share(played["covered"])),
        f"{played['width'].mean():.2f}",
        percent(st.share(played["lead_covered"])),
        f"{played['lead_width'].mean():.2f}",
    ]

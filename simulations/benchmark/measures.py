"""Figures that several parts of the benchmark report."""

from collections.abc import Sequence

import numpy as np

from labquota_base.arrays import Floats
from simulations.benchmark.tables import percent, span, times
from simulations.sweeps import statistics as st
from simulations.sweeps.play import EQUAL, Played

STOPS = *np.geomspace(0.3, 0.001, 60).tolist(), 0.0  # The last leaves a study to its own rule.
RESAMPLES = 1000


def resampled(values: Floats) -> Floats:
    """The mean over studies, and then its bootstrap resamples. Equally many studies stay paired."""
    count = len(values)
    drawn = np.random.default_rng(count).multinomial(count, [1 / count] * count, RESAMPLES)
    return np.asarray(np.vstack([np.ones(count), drawn]) @ values / count)


def interval(draws: Floats) -> st.Estimate:
    """A figure that was computed from `resampled` means, with its 95% interval."""
    return st.Estimate(float(draws[0]), *np.quantile(draws[1:], [0.025, 0.975]).tolist())


def under_stops(played: Played, stops: Sequence[float]) -> tuple[Floats, Floats]:
    """The all-in wells and the regret of each study (a row) under each stopping rule (a column)."""
    rows = np.column_stack([st.stopped_at(played, stop) for stop in stops])
    beforehand = (played["all_in"] - played["measured"])[:, None]
    wells, regrets = (played.at_checkpoints(field)[rows] for field in ("measured", "regret"))
    return beforehand + wells, regrets


def equal_regret_ratio(theirs: Played, ours: Played) -> Floats:
    """Their wells over ours, `resampled`, to reach the higher of the two final mean regrets."""
    curves = [list(map(resampled, under_stops(played, STOPS))) for played in (theirs, ours)]
    target = np.maximum(*(regrets[:, -1] for _, regrets in curves))
    their_wells, our_wells = (_wells_to_reach(target, *curve) for curve in curves)
    return their_wells / our_wells


def _wells_to_reach(target: Floats, wells: Floats, regrets: Floats) -> Floats:
    """Along each row, interpolate to where regret first falls to that row's target."""
    rows = np.arange(len(target))
    first = (regrets <= target[:, None] + EQUAL).argmax(axis=1)
    after, before = (rows, first), (rows, np.maximum(first - 1, 0))
    back = (target - regrets[after]).clip(0) / (regrets[before] - regrets[after]).clip(EQUAL)
    return np.asarray(wells[after] - back * (wells[after] - wells[before]))


def at_equal_regret(theirs: Played, ours: Played) -> str:
    """`equal_regret_ratio` with its interval."""
    return span(interval(equal_regret_ratio(theirs, ours)))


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

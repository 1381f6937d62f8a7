"""A trial's margin: one number for how well it did against both gates."""

import math

import numpy as np

from labquota_base.arrays import Floats

# Beyond about this far from a gate, a score says little more about the chance of passing it.
REACH = 0.5
HIGHEST_SCORE = 3.0


def margin(discovery: float | None, learning: float | None) -> float | None:
    """How far the weaker normalised score is above its gate. Large distances are compressed.

    It is negative exactly when a gate is missed, and None without any score.
    """
    scores = [score for score in (discovery, learning) if score is not None]
    if not scores:
        return None
    return REACH * math.asinh((min(max(min(scores), 0.0), HIGHEST_SCORE) - 1) / REACH)


def margins(weaker_scores: Floats) -> Floats:
    """The `margin` of many trials at once."""
    return np.asarray(REACH * np.arcsinh((weaker_scores.clip(0, HIGHEST_SCORE) - 1) / REACH))

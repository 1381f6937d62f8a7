"""Checks whether MCMC chains have converged."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from labquota_base.arrays import Floats

HIGHEST_R_HAT = 1.01
FEWEST_EFFECTIVE_DRAWS = 400


@dataclass(frozen=True)
class Diagnostics:
    """The worst R-hat and effective sample size, and a message for each problem found.

    A statistic is None if it cannot be computed, as when a chain never moved.
    """

    r_hat: float | None
    effective_sample_size: float | None
    divergences: int
    problems: tuple[str, ...]


def diagnose(chains: Mapping[str, Floats], divergences: int) -> Diagnostics:
    """Check the convergence of named quantities. Each is an array of chains by draws."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # ArviZ 0.23 announces its successor on import.
        import arviz

        r_hats = np.array([float(arviz.rhat(values)) for values in chains.values()])
        sizes = np.array([float(arviz.ess(values)) for values in chains.values()])
    names, problems = list(chains), []
    if divergences:
        problems.append(f"{divergences} draws diverged")
    if not (finite := np.isfinite(r_hats + sizes)).all():
        problems.append(f"the chains of {names[finite.argmin()]} did not move")
        return Diagnostics(None, None, divergences, tuple(problems))
    if r_hats.max() > HIGHEST_R_HAT:
        problems.append(
            f"R-hat is {r_hats.max():.3f} for {names[r_hats.argmax()]}, above {HIGHEST_R_HAT}"
        )
    if sizes.min() < FEWEST_EFFECTIVE_DRAWS:
        problems.append(
            f"the effective sample size is {sizes.min():.0f} for {names[sizes.argmin()]}, "
            f"below {FEWEST_EFFECTIVE_DRAWS}"
        )
    return Diagnostics(float(r_hats.max()), float(sizes.min()), divergences, tuple(problems))

"""Step 2 of the published allocation. Compiled, because it runs once for every measurement."""

import numpy as np
from numba import njit

from labquota_base.arrays import Floats, Ints

TIE = 1e-12


@njit(cache=True)  # type: ignore[untyped-decorator]
def fill_gains(futures: Floats, contenders: Ints, quotas: Ints, gains: Floats) -> None:
    """Set each contender's gain in the expected best estimate from one more measurement."""
    samples = futures.shape[2]
    best, second = np.full(samples, -np.inf), np.full(samples, -np.inf)
    for k, agent in enumerate(contenders):
        now = futures[k, quotas[agent]]
        for s in range(samples):
            second[s] = max(second[s], min(best[s], now[s]))
            best[s] = max(best[s], now[s])
    for k, agent in enumerate(contenders):
        if quotas[agent] + 1 < futures.shape[1]:
            now, after = futures[k, quotas[agent]], futures[k, quotas[agent] + 1]
            total = 0.0
            for s in range(samples):
                others = second[s] if now[s] == best[s] else best[s]
                total += max(after[s], others) - best[s]
            gains[agent] = total / samples


@njit(cache=True)  # type: ignore[untyped-decorator]
def allocate_greedily(
    futures: Floats, contenders: Ints, quotas: Ints, limits: Ints, uniforms: Floats
) -> Ints:
    """Add one measurement to `quotas` for each of `uniforms`, which break the ties.

    Returns how many measurements each agent won by a positive gain.
    """
    agents = len(quotas)
    earned, tied = np.zeros(agents, dtype=np.int64), np.zeros(agents, dtype=np.int64)
    gains = np.zeros(agents)
    stale = True
    for uniform in uniforms:
        if stale:
            fill_gains(futures, contenders, quotas, gains)
        top = -np.inf
        for agent in range(agents):
            if quotas[agent] < limits[agent]:
                top = max(top, gains[agent])
        ties = 0
        for agent in range(agents):
            if quotas[agent] < limits[agent] and gains[agent] >= top - TIE:
                tied[ties] = agent
                ties += 1
        winner = tied[int(uniform * ties)]
        quotas[winner] += 1
        earned[winner] += top > TIE
        stale = winner in contenders
    return earned

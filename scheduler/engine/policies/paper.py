"""The scheduler of Wen and Liu, Autonomous Science Bench (arXiv 2610.18449v1), section 5."""

import numpy as np

from labquota_base.arrays import Floats, Ints
from labquota_base.errors import InputError
from scheduler.engine.beliefs.beta import BetaBelief
from scheduler.engine.policies.paper_forecast import forecast
from scheduler.engine.policies.paper_greedy import TIE, allocate_greedily
from scheduler.engine.policy import Allocation, Policy, RoundView

DEFAULT_THRESHOLD = 0.5


class Paper(Policy):
    """Full batches above the threshold, then one measurement at a time by knowledge gradient.

    Args:
        samples: How many Monte Carlo samples estimate each gain.
    """

    def __init__(self, samples: int = 128) -> None:
        if samples < 2:
            raise InputError(f"`samples` is {samples}", "Give 2 or more.")
        self.samples = samples

    def allocate(self, view: RoundView) -> Allocation:
        assert isinstance(view.belief, BetaBelief)
        estimates = view.belief.estimates.tolist()
        threshold = view.plan.settings.threshold
        threshold = DEFAULT_THRESHOLD if threshold is None else threshold
        batch, left = view.shape.batch, view.capacity
        quotas = np.zeros(len(estimates), dtype=np.int64)
        limits = np.zeros_like(quotas)
        limits[view.available()] = batch
        reasons = [""] * len(estimates)

        tie_breaks = view.rng.random(len(estimates)).tolist()
        for agent in sorted(view.available(), key=lambda i: (-estimates[i], tie_breaks[i])):
            if estimates[agent] >= threshold - TIE and left >= batch:
                quotas[agent], left = batch, left - batch
                reasons[agent] = f"its estimate, {estimates[agent]:.2f}, reaches {threshold:g}"

        left = min(left, int((limits - quotas).sum()))
        earned = (
            self._allocate_greedily(view, quotas, limits, left) if left else np.zeros_like(quotas)
        )
        for agent, (quota, by_gain) in enumerate(
            zip(quotas.tolist(), earned.tolist(), strict=True)
        ):
            reasons[agent] = reasons[agent] or _explain(quota, by_gain, bool(left))
        return Allocation(quotas.tolist(), reasons)

    def _allocate_greedily(self, view: RoundView, quotas: Ints, limits: Ints, left: int) -> Ints:
        contenders, futures = forecast(view, self.samples)
        uniforms: Floats = view.rng.random(left)
        return np.asarray(allocate_greedily(futures, contenders, quotas, limits, uniforms))


def _explain(quota: int, by_gain: int, any_left: bool) -> str:
    if not any_left:
        return "the capacity went to other agents that reach the threshold"
    if quota == 0:
        return "others promised more, or won the ties"
    if by_gain == 0:
        return "by lot: no measurement promised a better recommendation"
    return f"{by_gain} for the largest expected gain, {quota - by_gain} by lot"

"""Samples what each possible quota would do to each agent's estimate."""

import math

import numpy as np
from numba import njit

from labquota_base.arrays import Bools, Floats, Ints
from priors.outcome.model import History
from scheduler.engine.beliefs.beta import INTERIM_WEIGHT, BetaBelief
from scheduler.engine.policy import RoundView


def forecast(view: RoundView, samples: int) -> tuple[Ints, Floats]:
    """The agents that this round could leave in the lead, and their estimates after it.

    The estimates are by contender, quota and sample. An agent that cannot lead whatever is seen
    has no bearing on the expected best estimate, so it is not sampled; nor is a lone contender.
    """
    belief = view.belief
    assert isinstance(belief, BetaBelief)
    if view.shape.scored:
        return np.arange(len(view.plan.agents)), _forecast_scores(view, belief, samples)
    campaigns = len(view.plan.campaigns)
    estimates = belief.estimates.tolist()
    means = belief.means[:, view.campaign].tolist()
    chances, lows, highs = [], [], []
    for agent, (estimate, mean) in enumerate(zip(estimates, means, strict=True)):
        first, second = belief.without(agent, view.campaign, view.wave).moments()
        chances.append(first)
        lows.append(estimate + ((first - second) / (1 - first) - mean) / campaigns)
        highs.append(estimate + (second / first - mean) / campaigns)
    floor = max(lows)
    contenders = [agent for agent, high in enumerate(highs) if high > floor]
    if len(contenders) < 2:
        contenders = []
    futures = np.empty((len(contenders), view.shape.batch + 1, samples))
    for future, i in zip(futures, contenders, strict=True):
        now = (estimates[i] - lows[i]) / (highs[i] - lows[i])
        _sample_chances(view, i, chances[i], now, future)
        _to_estimates(future, now, lows[i], highs[i])
    return np.array(contenders, dtype=np.int64), futures


def _forecast_scores(view: RoundView, belief: BetaBelief, samples: int) -> Floats:
    """A quota adds weight to a trial, whose score is drawn from the agent's present posterior."""
    shape = view.shape
    futures = np.empty((len(view.plan.agents), shape.batch + 1, samples))
    for agent, estimate in enumerate(belief.estimates):
        cell = belief.cell(agent, view.campaign)
        added = INTERIM_WEIGHT * np.arange(shape.batch + 1) / shape.full_budget
        if view.round == shape.rounds and agent in view.can_finish:
            added[-1] += 1 - INTERIM_WEIGHT
        scores = cell.draw(samples, view.rng)
        moves = np.outer(added / (cell.alpha + cell.beta + added), scores - scores.mean())
        futures[agent] = estimate + moves / len(view.plan.campaigns)
    return futures


def _sample_chances(view: RoundView, agent: int, before: float, now: float, out: Floats) -> None:
    """Fill `out` with the chance that the trial would be resolved, after each quota.

    `before` is that chance without the trial's own history, and `now` with it.
    """
    shape, model, rng = view.shape, view.plan.outcome_model, view.rng
    trace = view.evidence.trials(agent, view.campaign).get(view.wave)
    history = trace.history(shape) if trace else History(0.0, shape.hits_needed, 0.0, 0.0)
    elapsed = view.round / shape.rounds
    samples = out.shape[1]
    resolved = rng.random(samples) < now
    if_not, if_so = (model.hit_rate(history, shape.full_budget, elapsed, y) for y in (False, True))
    _simulate_round(
        out,
        resolved,
        np.where(resolved, if_so, if_not),
        model.hit_concentration,
        rng.random((shape.batch, samples)),
        np.array(model.label_weights).reshape(3, -1),
        math.log(before / (1 - before)) - model.base_log_odds,
        (history.hits, history.needed, history.used, elapsed),
        shape.full_budget,
    )
    if view.round == shape.rounds and agent in view.can_finish:
        out[-1] = resolved
    out[0] = now


@njit(cache=True)  # type: ignore[untyped-decorator]
def _to_estimates(chances: Floats, now: float, low: float, high: float) -> None:
    """Turn each sampled chance into the agent's estimate, in place."""
    for row in chances:
        # Evidence cannot move an estimate on average. Else sampling error would look like gain.
        shift = now - row.sum() / len(row)
        for s in range(len(row)):
            row[s] = (row[s] + shift) * (high - low) + low


@njit(cache=True)  # type: ignore[untyped-decorator]
def _simulate_round(
    out: Floats,
    resolved: Bools,
    hit_rates: Floats,
    concentration: float,
    uniforms: Floats,
    weights: Floats,
    offset: float,
    history: tuple[float, float, float, float],
    full_budget: int,
) -> None:
    """Draws beta-binomial hits from an urn, so that a larger quota extends a smaller one."""
    hits, needed, used_before, elapsed = history
    found = np.zeros(len(resolved), dtype=np.int64)
    chance_by_hits = np.empty(len(out))
    for quota in range(1, len(out)):
        used = used_before + quota / full_budget
        level, slope, behind = (
            weights[:, 0]
            + weights[:, 1] * math.sqrt(used)
            + weights[:, 2] * used
            + weights[:, 3] * elapsed
        )
        for s in range(len(found)):
            urn = (hit_rates[s] * concentration + found[s]) / (concentration + quota - 1)
            found[s] += uniforms[quota - 1, s] < urn
        for count in range(found.min(), found.max() + 1):
            pace = math.log((hits + count + 1) / (used * needed + 1))
            log_odds = offset + level + slope * pace + behind * min(pace, 0.0)
            chance_by_hits[count] = 1 / (1 + math.exp(-log_odds))
        for s in range(len(found)):
            out[quota, s] = chance_by_hits[found[s]]

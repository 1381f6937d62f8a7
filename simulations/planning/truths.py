"""Draws what the agents might really be like, given their record and any live results."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq

from labquota_base.arrays import Floats
from labquota_base.errors import InputError
from priors.record.records import Record
from scheduler.engine.belief import QUICK_DRAWS, Outlook
from scheduler.engine.beliefs.mixed import AnyPooledBelief, pooled_belief
from scheduler.engine.beliefs.pooled import PooledOutlook
from scheduler.engine.beliefs.pooled_prior import Assumptions
from scheduler.engine.beliefs.pooled_scores import LOG_NOISE_SPREAD
from scheduler.engine.evidence import Evidence, Trace
from scheduler.engine.plan import Plan

_LOG_MULTIPLES = -5.0, 2.5  # The range in which a stated spread is sought.


class Truth(NamedTuple):
    """One way that things could be.

    Attributes:
        means: By agent and campaign, a trial's mean margin against the gates, or its mean score.
        noise: By campaign, the standard deviation of one agent's trials about that mean.
    """

    means: Floats
    noise: Floats


def usual_assumptions(plan: Plan) -> Assumptions:
    """What the tuning worlds suggest. Under fresh starts no agent keeps the luck of one start."""
    fresh = fmean(shape.fresh_seeds > 0 for shape in plan.campaigns)
    return Assumptions(
        agent_spread=1.1 - 0.4 * fresh,
        interaction_spread=1.5 - 0.8 * fresh,
        doubt=0.08,
        score_noise=0.14,
        noise_allowance=0.9,  # The agents that contend vary less than the rest.
        score_spread=0.08,
    )


def belief_after(
    plan: Plan, assumptions: Assumptions, evidence: Evidence | None = None
) -> AnyPooledBelief:
    """The belief that a forecast draws from and judges by. It takes rehearsals as a record."""
    evidence = evidence or Evidence(*plan.shape)
    records = [
        Record(
            *(plan.agents[each.agent], plan.campaign_names[each.campaign], each.result, 1),
            *(each.discovery, each.learning),
            scored=plan.campaigns[each.campaign].scored,
        )
        for each in evidence.rehearsals
        if each.result is not None
    ]
    belief = pooled_belief(replace(plan, records=(*plan.records, *records)), assumptions)
    for trace in evidence.traces():
        belief.observe(trace)
    return belief


def draw_truths(belief: AnyPooledBelief, traces: Sequence[Trace], count: int) -> list[Truth]:
    """Draws from a belief that has seen these traces."""
    plan, outlook, noise = belief.plan, belief.outlook(count), belief.noise()
    assert isinstance(outlook, PooledOutlook)
    rng, scored = plan.rng("truths"), np.array([shape.scored for shape in plan.campaigns])
    # A gate's noise only scales its margins, but a score's decides how long a study takes.
    doubt = scored / np.sqrt(LOG_NOISE_SPREAD**-2 + 2 * _repeats(plan, traces))
    noises = noise * np.exp(doubt * rng.standard_normal((count, 1)) - doubt**2 / 2)
    # The belief's draws are stratified, and a forecast may use only the first ones.
    return [Truth(outlook.skills[n] * noise, noises[n]) for n in rng.permutation(count)]


def spread_of(outlook: Outlook) -> float:
    """The expected standard deviation of the rates of the agents that are not withdrawn."""
    rates = outlook.draws[:, outlook.estimates >= 0]
    return float(rates.std(axis=1, ddof=1).mean()) if rates.shape[1] > 1 else 0.0


def assuming_spread(plan: Plan, spread: float) -> Assumptions:
    """The usual assumptions, with all differences between agents scaled to give this spread."""
    usual = usual_assumptions(plan)

    def scaled(log_multiple: float) -> Assumptions:
        names = "agent_spread", "interaction_spread", "score_spread"
        return replace(usual, **{n: getattr(usual, n) * np.exp(log_multiple) for n in names})

    def given_by(log_multiple: float) -> float:
        return spread_of(pooled_belief(plan, scaled(log_multiple)).outlook(QUICK_DRAWS))

    if any(record.agent in plan.agents for record in plan.records):
        remedy = "Leave out --spread, or remove [priors]."
        raise InputError("the study's record already says how far the agents differ", remedy)
    least, most = map(given_by, _LOG_MULTIPLES)
    if not least < spread < most:
        remedy = f"Give a number between {least:.3f} and {most:.2f}. A rate runs from 0 to 1."
        raise InputError(f"spread is {spread}", remedy if most else "One agent has no spread.")
    return scaled(brentq(lambda each: given_by(each) - spread, *_LOG_MULTIPLES, xtol=1e-3))


def _repeats(plan: Plan, traces: Sequence[Trace]) -> int:
    """How many scores there are beyond the first of each agent on each campaign."""
    recorded = [(each.agent, each.campaign) for each in plan.records if each.scored]
    live = [trace[:2] for trace in traces if trace.final]
    return sum(len(cells) - len(set(cells)) for cells in (recorded, live))

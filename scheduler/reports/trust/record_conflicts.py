"""Checks whether an agent's live results conflict with its record."""

from collections.abc import Sequence
from functools import partial
from math import comb
from typing import NamedTuple

import numpy as np

from scheduler.engine.beliefs.mixed import AnyPooledBelief, pooled_belief
from scheduler.reports.formats import listed
from scheduler.reports.replay import Document
from scheduler.reports.trust.check import Check
from scheduler.results.result import StudyResult

SIGNIFICANCE = 0.01
# Good records are doubted from the start, so only a doubt that live results raised is a conflict.
HIGH_DOUBT, DOUBT_RISE = 0.5, 0.15


class Counts(NamedTuple):
    """The recorded and live counts of one agent on one campaign."""

    recorded_resolved: int
    recorded: int
    resolved: int
    outcomes: int


def conflicts(result: StudyResult) -> Check:
    """Compare outcomes on each campaign, and check whether the pooled belief doubts a record."""
    found = partial(Check, "record_conflicts", "Record against live results")
    plan = result.plan
    recorded = {record.agent for record in plan.records}
    tried = {trace.agent for trace in result.trials if trace.result is not None}
    agents = [number for number in sorted(tried) if plan.agents[number] in recorded]
    if not agents:
        return found("unchecked", "No agent has both a record and a finished live trial.")
    own = result.policy.make_belief(plan)
    belief = own if isinstance(own, AnyPooledBelief) else pooled_belief(plan)
    before = belief.doubts()
    for trace in result.trials:
        belief.observe(trace)
    after = belief.doubts()
    rows = [_row(result, agent, float(before[agent]), float(after[agent])) for agent in agents]
    if names := [row["agent"] for row in rows if row["conflict"]]:
        finding = f"Live results conflict with the record of {listed(names)}."
        advice = (
            "A record that is too good may come from memorised answers, and any record may be of "
            "another version."
        )
        return found("caution", finding, {"rows": rows}, advice)
    return found("fine", "No agent's live results conflict with its record.", {"rows": rows})


def _row(result: StudyResult, agent: int, doubt_before: float, doubt: float) -> Document:
    plan, cells = result.plan, []
    own = [record for record in plan.records if record.agent == plan.agents[agent]]
    for number, campaign in enumerate(plan.campaign_names):
        past = [record for record in own if record.campaign == campaign and not record.scored]
        live = [t.outcome for t in result.trials if t[:2] == (agent, number)]
        outcomes = [outcome for outcome in live if outcome is not None]
        if past and outcomes:
            counts = int(sum(r.successes for r in past)), sum(r.trials for r in past)
            cells.append(Counts(*counts, sum(outcomes), len(outcomes)))
    p_value = exact_test(cells)
    doubted = doubt >= HIGH_DOUBT and doubt - doubt_before >= DOUBT_RISE
    return {
        "agent": plan.agents[agent],
        **{key: sum(getattr(cell, key) for cell in cells) for key in Counts._fields},
        "p_value": p_value,
        "doubt_before": doubt_before,
        "doubt": doubt,
        "conflict": doubted or p_value < SIGNIFICANCE,
    }


def exact_test(cells: Sequence[Counts]) -> float:
    """Fisher's two-sided exact test of equal recorded and live rates, stratified by campaign."""
    chances = np.ones(1)
    for cell in cells:
        passed, trials = cell.recorded_resolved + cell.resolved, cell.recorded + cell.outcomes
        ways = [
            comb(passed, k) * comb(trials - passed, cell.outcomes - k)
            for k in range(cell.outcomes + 1)
        ]
        chances = np.convolve(chances, [each / sum(ways) for each in ways])
    seen = chances[sum(cell.resolved for cell in cells)]
    return min(float(chances[chances <= seen * (1 + 1e-9)].sum()), 1.0)

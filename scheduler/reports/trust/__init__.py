"""The checks in the report's section "How far to trust it"."""

from scheduler.reports.replay import Replay
from scheduler.reports.trust import (
    evidence,
    lab,
    outcome_model,
    ranges,
    record_conflicts,
    sensitivity,
    trends,
)
from scheduler.reports.trust.check import Check
from scheduler.reports.trust.cross_check import cross_check
from scheduler.results.result import StudyResult


def checks_of(result: StudyResult, replay: Replay, mcmc: bool) -> list[Check]:
    """Every check, in the order of the report."""
    gated = result.plan.has_gates
    return [
        evidence.coverage(result),
        *evidence.corrections(result),
        *evidence.gates(result),
        sensitivity.other_priors(result),
        record_conflicts.conflicts(result),
        lab.drift(result, replay),
        trends.rising_scores(result),
        lab.losses(result, replay),
        *lab.predictions(replay),
        *ranges.outside_range(replay),
        *([outcome_model.calibration(result, replay)] if gated else []),
        *([cross_check(result, mcmc)] if mcmc or not result.plan.has_scores else []),
    ]

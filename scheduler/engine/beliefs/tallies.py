"""Sums of live trials by agent and campaign."""

from collections.abc import Iterable

from priors.record.tallies import Tallies
from scheduler.engine.evidence import Trace


def tally_traces(traces: Iterable[Trace], shape: tuple[int, int]) -> Tallies:
    """Sum the live trials that have an outcome or a final score."""
    entries = (
        (t.agent, t.campaign, 1.0, 1, result, *_scores(t))
        for t in traces
        if (result := t.result) is not None
    )
    return Tallies.of_entries(entries, shape)


def _scores(trace: Trace) -> tuple[float | None, float | None]:
    return (None, None) if broke_down(trace) else (trace.discovery, trace.learning)


def broke_down(trace: Trace) -> bool:
    """Whether a trial's gate scores show a breakdown rather than a level of skill.

    Read as skill, the zero of one crash would make an agent look hopeless, never to be tried again.
    """
    fell_silent = trace.ordered < trace.offered
    no_predictor = trace.learning == 0 and (trace.discovery or 0) >= 1
    return fell_silent or no_predictor

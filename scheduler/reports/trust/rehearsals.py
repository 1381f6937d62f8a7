"""How well rehearsals predicted the live trials that came after them."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations
from statistics import fmean

from scheduler.engine.evidence import Rehearsal, Trace
from scheduler.reports.charts import Chart, Series, axis
from scheduler.reports.figures import HIGHEST_SCORE
from scheduler.reports.formats import counted, percent
from scheduler.reports.replay import Document
from scheduler.results.result import StudyResult
from scheduler.state import events as ev

FEW_PAIRS = 10


def rehearsal_findings(result: StudyResult) -> Document | None:
    """The rehearsals' results, and each later trial beside what they had predicted for it.

    Only earlier rehearsals count as a prediction, since a later twin is made of the trial's wells.
    """
    if not result.rehearsals:
        return None
    plan, known = result.plan, _known_at_each_wave(result)
    waves = defaultdict[tuple[int, int], list[tuple[Trace, dict[tuple[int, int], float]]]](list)
    for trace in result.trials:
        earlier = result.rehearsals[: known[plan.campaign_names[trace.campaign], trace.wave]]
        own = [each for each in earlier if each[:2] == trace[:2] and each.result is not None]
        if own and trace.result is not None:
            draws = {(each.fit, each.draw): _level(each) for each in own}
            waves[trace.campaign, trace.wave].append((trace, draws))
    agreements = []
    for wave in waves.values():
        for (first, its), (second, others) in combinations(wave, 2):
            predicted = sum(its[draw] - others[draw] for draw in its.keys() & others.keys())
            if agreement := round(predicted, 9) * (_level(first) - _level(second)):
                agreements.append(agreement > 0)
    trials = [
        {
            "agent": plan.agents[trace.agent],
            "campaign": plan.campaign_names[trace.campaign],
            "wave": trace.wave,
            "predicted": fmean(draws.values()),
            "live": _level(trace),
        }
        for wave in waves.values()
        for trace, draws in wave
    ]
    return {
        "sentence": _sentence(agreements),
        "pairs": len(agreements),
        "pairs_right": sum(agreements),
        "trials": trials,
        "seconds": sum(each.seconds for each in result.rehearsals),
        "money": sum(each.cost or 0 for each in result.trial_costs if each.rehearsal),
        "twin_readings": {event.campaign: event.readings for event in _twins_used(result.events)},
    }


def predictions_chart(facts: Document, coloured: Sequence[str]) -> Chart | None:
    """Each live trial against the mean of its agent's earlier rehearsals."""
    dots = defaultdict[str, list[tuple[float, float]]](list)
    for trial in facts["rehearsal_findings"]["trials"]:
        dots[trial["agent"]].append((trial["predicted"], trial["live"]))
    if not (values := [value for own in dots.values() for dot in own for value in dot]):
        return None
    ends = min(values), min(max(values), HIGHEST_SCORE)
    x, y = (axis(title, *ends, percent) for title in ("Mean in earlier rehearsals", "Live trial"))
    series = [Series(name, (), own, name not in coloured) for name, own in dots.items()]
    gate = [1] if facts["has_gates"] and x.low < 1 < x.high else []
    return Chart(x, y, series, gate, gate)


def _level(trial: Trace | Rehearsal) -> float:
    """Its score, or else the lower of the gate scores that it has, as a share of that gate."""
    gates = [score for score in (trial.discovery, trial.learning) if score is not None]
    return min(gates, default=trial.result or 0.0)


def _known_at_each_wave(result: StudyResult) -> dict[tuple[str, int], int]:
    """How many of the study's rehearsals had ended as each wave of each campaign opened."""
    ended, known = 0, dict[tuple[str, int], int]()
    for event in result.events:
        ended += isinstance(event, ev.RehearsalEnded)
        if isinstance(event, ev.RoundOpened):
            known.setdefault((event.campaign, event.wave), ended)
    return known


def _twins_used(events: Sequence[ev.Event]) -> list[ev.TwinFitted]:
    latest, used = dict[str, ev.TwinFitted](), list[ev.TwinFitted]()
    for event in events:
        if isinstance(event, ev.TwinFitted):
            latest[event.campaign] = event
        elif isinstance(event, ev.RehearsalsOrdered):
            used += [latest[campaign] for campaign in event.counts]
    return used


def _sentence(agreements: Sequence[bool]) -> str:
    if not agreements:
        return (
            "Nothing shows how well they predict live trials, because no two agents that had "
            "rehearsed have since differed in one wave."
        )
    few = " That is too few pairs to judge them by." * (len(agreements) < FEW_PAIRS)
    return (
        f"Rehearsals named the better of two later live trials in {sum(agreements):,} of "
        f"{counted(len(agreements), 'pair')}. Guessing would get half right.{few}"
    )

"""Plain counts of what the trials showed, without any model."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from statistics import fmean

import numpy as np

from lab_adapters.lab import Reading, WellStatus
from scheduler.campaigns.designs.space import as_text
from scheduler.campaigns.judging.gates import passes
from scheduler.campaigns.settings import Bounds
from scheduler.engine.evidence import Trace
from scheduler.reports.replay import Document, Replay
from scheduler.state.trials import Trial

BEST_DESIGNS = 5

_MISSES = {(True, False): "discovery", (False, True): "learning", (True, True): "both"}


def outcome_counts(trials: Sequence[Trace]) -> Document:
    """Count the trials that were resolved, that have an outcome, and that have no result."""
    seen = Counter(trace.outcome for trace in trials if not trace.final)
    return {
        "resolved": seen[True],
        "outcomes": seen[True] + seen[False],
        "partial": seen[None],
        "scores": [trace.score for trace in trials if trace.final],
    }


def gate_misses(trials: Sequence[Trace]) -> Document:
    """Which gates the failed trials missed. `other` is a verifier's or an operator's ruling."""
    counts = dict.fromkeys([*_MISSES.values(), "other"], 0)
    for trace in trials:
        if trace.outcome is False:
            missed = _is_missed(trace.discovery), _is_missed(trace.learning)
            counts[_MISSES.get(missed, "other")] += 1
    # The trials that missed both count for each gate, and so cannot decide.
    discovery, learning = counts["discovery"], counts["learning"]
    usual: str | None = "discovery" if discovery > learning else "learning"
    if discovery == learning:
        usual = "both" if discovery or counts["both"] else None
    return counts | {"usual": usual}


def _is_missed(score: float | None) -> bool:
    return score is not None and not passes(score)


def hit_rates(replay: Replay) -> list[Document]:
    """Each agent's share of hits among its orders, by campaign and round, summed over waves."""
    hits: Counter[tuple[str, str, int]] = Counter()
    ordered: Counter[tuple[str, str, int]] = Counter()
    for key, traces in replay.histories.items():
        hits_before = ordered_before = 0
        for trace in (trace for trace in traces if trace.score is None):
            place = key.campaign, key.agent, trace.round
            hits[place] += max(trace.hits - hits_before, 0)
            ordered[place] += trace.ordered - ordered_before
            hits_before, ordered_before = trace.hits, trace.ordered
    return [
        dict(zip(("campaign", "agent", "round"), place, strict=True))
        | {"hits": hits[place], "ordered": count, "rate": hits[place] / count}
        for place, count in sorted(ordered.items())
        if count
    ]


def best_designs(replay: Replay, campaign: str, about: Document) -> list[Document]:
    """The ordered designs with the best mean reading, among those within the campaign's limits.

    Args:
        about: What the ledger's first event says of the campaign.
    """
    if "objective" not in about:
        return []
    objective = about["objective"]
    kept = [each for each in measured_designs(replay, campaign) if objective in each["readings"]]
    for readout, bounds in about["limits"].items():
        values = np.array([each["readings"].get(readout, np.nan) for each in kept])
        within = Bounds.model_validate(bounds).hold(values)
        kept = [each for each, fine in zip(kept, within, strict=True) if fine]
    sign = 1 if about["direction"] == "max" else -1
    kept.sort(key=lambda each: (-sign * each["readings"][objective], each["design"]))
    return with_factors(replay, campaign, about, kept[:BEST_DESIGNS])


def measured_designs(replay: Replay, campaign: str) -> list[Document]:
    """Every design that trials had measured, with its mean readings and who ordered it."""
    wells: dict[str, dict[int, Reading]] = defaultdict(dict)
    finders: dict[str, dict[str, None]] = defaultdict(dict)
    for trial in replay.trials:
        if trial.key.campaign == campaign:
            for design, reading in _readings(replay, trial).items():
                if not all(map(math.isfinite, reading.values.values())):
                    continue  # Release 0.1 stored whatever an adapter gave.
                wells[design][id(reading)] = reading  # A shared well counts once.
                finders[design][trial.key.agent] = None
    fresh = defaultdict(list)
    for design, reading in replay.state.own_readings(campaign, None, "confirm"):
        fresh[design].append(reading)
    return [
        {
            "design": design,
            "readings": _means(list(own.values())),
            "wells": len(own),
            "confirmed": _means(fresh[design]),
            "confirmations": len(fresh[design]),
            "bound": any(reading.status is not WellStatus.MEASURED for reading in own.values()),
            "predicted": any(reading.predicted for reading in own.values()),
            "found_by": list(finders[design]),
        }
        for design, own in wells.items()
    ]


def _readings(replay: Replay, trial: Trial) -> dict[str, Reading]:
    """A trial's readings, and those that came in after its agent was withdrawn."""
    readings, state = trial.readings(trial.funded), replay.state
    if state.is_withdrawn(trial.key.agent) and trial.orders and trial.orders[-1].results is None:
        order = trial.orders[-1]
        for job in state.jobs.values():
            if (job.campaign, job.wave, job.round) == (*trial.key[1:], order.round):
                wells = zip(job.designs, job.readings, strict=False)
                readings |= {d: well for d, well in wells if d in order.designs and well.values}
    return readings


def with_factors(
    replay: Replay, campaign: str, about: Document, designs: Sequence[Document]
) -> list[Document]:
    """The designs with their factors, if the ledger holds them."""
    return [
        each | {"factors": _factors(replay, campaign, about, each["design"])} for each in designs
    ]


def _factors(replay: Replay, campaign: str, about: Document, design: str) -> dict[str, str]:
    if values := replay.state.campaign(campaign).values.get(design):
        return as_text(values)
    if not (pool := about.get("pool")) or design not in pool["ids"]:
        return {}
    row = pool["ids"].index(design)
    return {name: levels[row] for name, levels in pool["factors"].items()}


def _means(readings: Sequence[Reading]) -> dict[str, float]:
    names = dict.fromkeys(name for reading in readings for name in reading.values)
    return {name: fmean(r.values[name] for r in readings if name in r.values) for name in names}

"""Checks on the lab: drift in the controls, lost trials and predicted readings."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy.special import fdtrc

from lab_adapters.lab import WellStatus
from labquota_base.arrays import Floats
from scheduler.reports.formats import counted, listed
from scheduler.reports.replay import Document, Replay
from scheduler.reports.trust.check import Check
from scheduler.results.result import StudyResult

# Shifts are judged against the standard deviation of the designs that agents ordered.
SMALL_SHIFT, LARGE_SHIFT = 0.1, 1.0
SIGNIFICANCE = 0.01
MANY_LOST = 0.1

Control = tuple[int, str, float]  # A control well's wave, design and reading.


def drift(result: StudyResult, replay: Replay) -> Check:
    """Report drift if a shift is large, or if it is statistically significant and not small."""
    found = partial(Check, "drift", "Drift in the controls")
    rows: list[Document] = []
    for campaign, state in zip(result.plan.campaign_names, replay.state.campaigns, strict=True):
        objective = result.source.get("campaigns", {}).get(campaign, {}).get("objective")
        controls: list[Control] = []
        others: list[float] = []
        for job in (job for job in replay.state.jobs.values() if job.campaign == campaign):
            for well, reading in enumerate(job.readings):
                is_number = np.isfinite(reading.values.get(objective, np.nan))
                if reading.status is WellStatus.MEASURED and is_number:
                    if control := state.control_wells.get((job.key, well)):
                        controls.append((*control, reading.values[objective]))
                    else:
                        others.append(reading.values[objective])
        spread = float(np.std(others)) if others else 0.0
        rows += [{"campaign": campaign} | row for row in shifts(controls, spread)]
    if not rows:
        some = any(shape.controls for shape in result.plan.campaigns)
        why = "No control has been read in two waves yet" if some else "No campaign has controls"
        return found("unchecked", f"{why}, so drift would go unseen.")
    if drifting := list(dict.fromkeys(row["campaign"] for row in rows if row["drifted"])):
        sentence = (
            f"The controls of {listed(drifting)} read differently from wave to wave. Trials in "
            "different waves may not have been judged alike."
        )
        return found("caution", sentence, {"rows": rows})
    steady = listed(list(dict.fromkeys(row["campaign"] for row in rows)))
    return found("fine", f"The controls of {steady} show no drift.", {"rows": rows})


def shifts(controls: list[Control], spread: float) -> list[Document]:
    """Each later wave's change from the first, with a level fitted for each control design."""
    seen: dict[str, set[int]] = defaultdict(set)
    for wave, design, _ in controls:
        seen[design].add(wave)
    if not (repeated := [control for control in controls if len(seen[control[1]]) > 1]):
        return []
    waves, designs, values = map(np.array, zip(*repeated, strict=True))
    later = np.unique(waves)[1:]
    levels = (designs[:, None] == np.unique(designs)).astype(float)
    terms = np.hstack([waves[:, None] == later, levels])
    effects, squares = _fit(terms, values)
    freedom, p_value = len(values) - terms.shape[1], None
    if freedom > 0:
        explained = max(_fit(levels, values)[1] - squares, 0) / len(later)
        p_value = float(fdtrc(len(later), freedom, explained / max(squares / freedom, 1e-300)))
    limit = SMALL_SHIFT if p_value is not None and p_value < SIGNIFICANCE else LARGE_SHIFT
    return [
        {
            "wave": wave,
            "wells": int((waves == wave).sum()),
            "shift": shift,
            "relative_shift": abs(shift) / spread if spread else None,
            "p_value": p_value,
            "drifted": abs(shift) > limit * spread,
        }
        for wave, shift in zip(later.tolist(), (effects.round(12) + 0.0).tolist(), strict=False)
    ]


def _fit(terms: Floats, values: Floats) -> tuple[Floats, float]:
    weights = np.linalg.lstsq(terms, values)[0].astype(float)
    return weights, float(((values - terms @ weights) ** 2).sum())


def losses(result: StudyResult, replay: Replay) -> Check:
    """Report the trials that give no outcome although they finished, and the voided ones."""
    state, rows = replay.state, []
    outcome = "final result" if result.plan.has_scores else "outcome"
    for key, trial in state.trials.items():
        graded = trial.finished and trial.scored == trial.funded
        if state.is_void(key):
            rows.append(key._asdict() | {"reason": "It was voided."})
        elif graded and replay.histories[key][-1].result is None:
            note = trial.progress.note if trial.progress else ""
            reason = f"The operator retracted its {outcome}." if trial.ruling else note
            rows.append(key._asdict() | {"reason": reason or f"It has no {outcome}."})
    failed = sum(costs.failed for costs in result.costs)
    outcomes = sum(trace.result is not None for trace in result.trials)
    wells = f"{counted(failed, 'well')} failed" if failed else "No well failed"
    found = partial(Check, "lost_trials", "Trials lost to the lab")
    if not result.measured:
        return found("unchecked", "Nothing has been measured.")
    if not rows:
        return found("fine", f"{wells}, and no trial lost its {outcome}.")
    sentence = (
        f"{wells}. {counted(len(rows), 'trial')} gave no {outcome}, against {outcomes} that did. "
        "A lab's failure is never counted against an agent, but it leaves less evidence."
    )
    many = len(rows) > MANY_LOST * (outcomes + len(rows))
    return found("caution" if many else "note", sentence, {"rows": rows})


def predictions(replay: Replay) -> Iterator[Check]:
    """Caution the reader if any reading came from a model instead of an instrument."""
    readings = [reading for job in replay.state.jobs.values() for reading in job.readings]
    if predicted := sum(reading.predicted for reading in readings):
        sentence = (
            f"{predicted:,} of {len(readings):,} readings came from a model and not from an "
            "instrument. The verdict is about that model."
        )
        yield Check("predicted", "Predicted readings", "caution", sentence, {"readings": predicted})

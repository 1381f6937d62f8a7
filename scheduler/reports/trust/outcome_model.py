"""Checks how much the verdict depends on the outcome model, and how well that model predicts."""

import json
from functools import cache
from importlib.resources import files

import numpy as np

from priors.outcome.model import default_outcome_model
from scheduler.reports.formats import counted
from scheduler.reports.replay import Document, Replay
from scheduler.reports.trust.check import Check, Status, compared, has_winner, informed, opinion
from scheduler.results.result import StudyResult

BANDS = ((0.0, 0.2), (0.2, 0.4), (0.4, 0.6), (0.6, 1.0))


def calibration(result: StudyResult, replay: Replay) -> Check:
    """Scores the model on the early rounds of this study's finished trials."""
    finished = [trace for trace in result.trials if trace.outcome is not None]
    partial = sum(trace.score is None for trace in result.trials) - len(finished)
    shipped = _shipped_figures() if result.plan.outcome_model == default_outcome_model() else None
    here = _figures_here(result, replay)
    status, use = _reliance(result, partial)
    sentences = []
    if shipped:
        better = "better" if shipped["gain_low"] > 0 else "no better"
        sentences.append(
            f"On tables that it had not seen, the shipped model was {better} "
            f"than the base rate (Brier score {shipped['brier']:.3f} against "
            f"{shipped['base_brier']:.3f}; lower is better). `labquota fit` trains one on your own."
        )
    if here:
        sentences.append(
            f"From the early rounds of {counted(here['trials'], 'finished trial')} here, it "
            f"expected {here['predicted']:.0%} to be resolved, and {here['observed']:.0%} were "
            f"(Brier score {here['brier']:.3f}; the base rate, known in hindsight, has "
            f"{here['base_brier']:.3f})."
        )
    numbers = {"partial_trials": partial, "shipped": shipped, "rows": here.pop("rows", [])}
    title, advice = "The outcome model", " ".join(sentences)
    return Check("outcome_model", title, status, use, numbers | {"here": here}, advice)


def _reliance(result: StudyResult, partial: int) -> tuple[Status, str]:
    if not result.trials:
        return "unchecked", "It judges unfinished trials, and no results are in."
    if not partial:
        return (
            "fine",
            "It judges unfinished trials. There are none, so the verdict does not use it.",
        )
    use = f"A model judges the {counted(partial, 'trial')} without an outcome"
    finished = [trace for trace in result.trials if trace.result is not None]
    if not finished:
        return "caution", f"{use}, and no trial has one yet."
    if not has_winner(result):
        return "note", f"{use}."
    belief = result.policy.make_belief(result.plan)
    outlook = informed(belief, finished, result.rehearsals).outlook()
    other = opinion(compared(outlook, result.plan, finished, result.rehearsals), result)
    if other.status != "fine":
        return "caution", f"{use}. On finished trials alone, the answer would be {other.answer}."
    return "note", f"{use}. Finished trials alone give the same answer."


@cache
def _shipped_figures() -> Document:
    document = json.loads((files("priors.outcome") / "default_outcome_model.json").read_bytes())
    unseen = document["evaluation"]["unseen tables and agents"]["overall"]
    return {
        "brier": unseen["brier"]["value"],
        "base_brier": unseen["base_brier"],
        "gain_low": unseen["gain"]["low"],
    }


def _figures_here(result: StudyResult, replay: Replay) -> Document:
    plan = result.plan
    trials = [own for own in replay.histories.values() if own[:-1] and own[-1].outcome is not None]
    if not trials:
        return {}
    predicted, observed = np.array(
        [
            (plan.outcome_model.probability(t.history(plan.campaigns[t.campaign])), own[-1].outcome)
            for own in trials
            for t in own[:-1]
        ],
        dtype=float,
    ).T
    return {
        "trials": len(trials),
        "predicted": float(predicted.mean()),
        "observed": float(observed.mean()),
        "brier": float(((predicted - observed) ** 2).mean()),
        "base_brier": float(observed.var()),
        "rows": [
            {"low": low, "high": high, "histories": int(band.sum())}
            | {"predicted": float(predicted[band].mean()), "observed": float(observed[band].mean())}
            for low, high in BANDS
            if (band := (predicted > low) & (predicted <= high)).any()
        ],
    }

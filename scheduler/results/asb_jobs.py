"""Exports the trials of tasks as Harbor jobs, which Autonomous Science Bench's tools read."""

import json
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from typing import Any
from urllib.parse import quote

from labquota_base.errors import InputError
from scheduler.grading.deliverables import JS_PREDICTOR
from scheduler.results.money import trial_costs
from scheduler.runner.grades import task_ledger
from scheduler.state import events as ev
from scheduler.state.study_state import StudyState
from scheduler.state.transitions import apply
from scheduler.state.trials import Trial, TrialKey
from scheduler.store.ledger import Entry


def job_files(entries: Sequence[Entry], source_of: Callable[[str], str]) -> dict[str, str]:
    """The files of every trial of a task that has an outcome, by their paths in the job.

    Args:
        source_of: Gives a delivered predictor by its hash.
    """
    started = entries[0].event
    assert isinstance(started, ev.StudyStarted)
    campaigns = started.source.get("campaigns", {})
    if not any("task" in about for about in campaigns.values()):
        raise InputError("the study has no campaign that is a task", "Export it without --asb.")
    state = StudyState(started)
    graded_at: dict[TrialKey, datetime] = {}
    for entry in entries[1:]:
        if isinstance(event := entry.event, ev.RoundReleased):
            trials = state.campaign(event.campaign).trials.values()
            graded_at |= {
                trial.key: entry.at for trial in trials if trial.key.agent in event.progress
            }
        apply(state, event, entry.at)
    files: dict[str, str] = {}
    costs = {TrialKey(each.agent, each.campaign, each.wave): each for each in trial_costs(state)}
    for key, trial in state.trials.items():
        about = campaigns[key.campaign]
        if "task" not in about or not trial.progress or state.is_void(key):
            continue
        if (outcome := state.trace(key).outcome) is None:
            continue
        task, name = about["task"], f"{key.campaign}__{key.agent}__wave{key.wave}"
        result = {
            "trial_name": name,
            "task_name": task["name"],
            "config": {"agent": {"name": key.agent}},
            "agent_info": {"name": key.agent, "version": state.version_of(key.agent)},
            "verifier_result": {"rewards": {"reward": float(outcome)}},
            "finished_at": graded_at[key].isoformat(),
        }
        if cost := costs.get(key):
            dollars = [run.dollars for run in trial.runs if run.dollars is not None]
            result["agent_result"] = {
                "cost_usd": sum(dollars) if dollars else None,
                "n_input_tokens": cost.input_tokens,
                "n_cache_tokens": cost.cached_tokens,
                "n_output_tokens": cost.output_tokens,
            }
        own = {
            "result.json": _json(result),
            "verifier/metrics.json": _json(_metrics(trial, about) | {"passed": outcome}),
            "verifier/reward.txt": f"{int(outcome)}\n",
            "artifacts/ledger.json": _json(task_ledger(task, trial, source_of)),
        }
        if (last := trial.latest_delivery) and last.kind == JS_PREDICTOR:
            own[f"artifacts/deliverables/{task['filename']}"] = source_of(last.sha256)
        folder = quote(name, safe="")
        files |= {f"{folder}/{path}": text for path, text in own.items()}
    return files


def _metrics(trial: Trial, about: Mapping[str, Any]) -> dict[str, Any]:
    """The verifier's report, or else the gated metrics that follow from labquota's scores."""
    scores = trial.progress
    assert scores
    if trial.ruling:  # With metrics, the benchmark's summary would decide the outcome anew.
        return {"judged_by": "operator"}
    if scores.verified:
        return scores.verified
    names, needs = about["task"]["metrics"], about["gates"]
    metrics: dict[str, Any] = {"judged_by": "labquota"}
    if "hits" in names:
        metrics[names["hits"]] = scores.hits
    elif scores.discovery is not None:
        name = names.get("standouts") or names["peaks"]
        metrics[name] = round(scores.discovery * needs["discovery"], 12)
    if scores.learning is not None:
        metrics[names["learning"]] = scores.learning * needs["learning"]
    return metrics


def _json(document: object) -> str:
    return json.dumps(document, indent=2) + "\n"

"""What an agent is told of its orders."""

from typing import Any

from scheduler.service.agents.cards import Card
from scheduler.service.agents.trial_status import (
    TrialStatus,
)
from scheduler.state.study_state import StudyState
from scheduler.state.tasks import CollectOrders
from scheduler.state.trials import Order, Trial, TrialKey


def job_reply(
    state: StudyState, trial: Trial, number: int, standing: TrialStatus, card: Card
) -> dict[str, Any]:
    """A trial's order of this number, from 1, as the job that its agent follows."""
    order, campaign = trial.submitted[number - 1], trial.key.campaign
    job: dict[str, Any] = {
        "job_id": job_id(number),
        "stage": order.round,
        "status": "completed",
        "designs": list(order.designs),
        "results": None,
    }
    values = state.campaign(campaign).values
    if values:
        job["values"] = [values[design] for design in order.designs]
    if order.refusal:
        return job | {"status": "failed", "error": f"{order.refusal} {standing.message}"}
    if order.results is None and standing.state == "measuring":
        at_lab = order is not trial.queued and (lab_job := state.job(campaign)) and lab_job.sent_at
        return job | {"status": "running" if at_lab else "queued"}
    if order.results is None:
        return job | {"status": "failed", "error": standing.message}
    if not order.results and _may_be_repeated(trial, order, standing):
        error = "The lab lost this job. It cost the trial nothing, and may be sent again."
        return job | {"status": "failed", "error": error}
    if lost := len(set(order.designs)) - len(order.results):
        job["error"] = f"The lab lost {lost} of its wells. That does not count against you."
    answered = [d for d in order.designs if d in order.results] if values else order.results
    wells = [(design, values.get(design, {}), order.results[design]) for design in answered]
    return job | {"results": card.results(wells)}


def _may_be_repeated(trial: Trial, order: Order, standing: TrialStatus) -> bool:
    """Whether a lost order has been followed by another in its round, or still can be."""
    if [other for other in trial.orders if other.round == order.round][-1] is not order:
        return True
    return standing.state == "order" and standing.completed + 1 == order.round


def why_no_order(state: StudyState, key: TrialKey, standing: TrialStatus) -> str:
    trial, task = state.trial(key), state.task(key.campaign)
    if standing.state == "measuring":
        return f"{job_id(len(trial.submitted))} is in flight. Wait for its results."
    if standing.state == "deliver":
        return "The stages are over. Deliver a predictor."
    if standing.state == "waiting" and key in state.trials:
        agent = state.plan.agent_numbers[key.agent]
        had_quota = isinstance(task, CollectOrders) and agent in task.quotas
        latest = max(trial.quotas, default=0)
        if had_quota or (latest and all(order.round != latest for order in trial.orders)):
            return (
                f"It is too late to order for the last stage that had a quota. {standing.message}"
            )
    return standing.message


def job_id(number: int) -> str:
    return f"job-{number:04d}"

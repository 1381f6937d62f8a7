"""Where one trial stands, and so what its agent should do next."""

from datetime import datetime
from typing import Literal, NamedTuple

from scheduler.state.study_state import Casebook, Trial, TrialKey
from scheduler.state.tasks import CollectOrders, Release

State = Literal["waiting", "order", "measuring", "deliver", "done", "dropped"]
OVER = ("done", "dropped")


class TrialStatus(NamedTuple):
    """A trial's state, in a word and in a sentence.

    Attributes:
        completed: How many of its rounds have passed, with or without it.
    """

    state: State
    message: str
    completed: int
    quota: int = 0
    deadline: datetime | None = None


def status_of(book: Casebook, key: TrialKey, needs_deliverable: bool, now: datetime) -> TrialStatus:
    """Where a trial stands. It need never have had a quota."""
    machine, trial = book.machine, book.trials.get(key)
    agent, number = (
        machine.plan.agent_numbers[key.agent],
        machine.plan.campaign_numbers[key.campaign],
    )
    clock, state = machine.clocks[number], machine.campaigns[number]
    rounds, task = state.shape.rounds, machine.task(number)
    if key.wave == clock.wave:
        completed = clock.opened - (task is not None and not isinstance(task, Release))
    else:
        completed = rounds if key.wave < clock.wave else 0

    if book.is_void(key):
        return TrialStatus("dropped", "The operator voided this trial. Exit.", completed)
    if trial and trial.funded == rounds and trial.scored == rounds:
        return TrialStatus("done", "This trial is over. Exit.", completed)
    if agent in machine.plan.withdrawn:
        return TrialStatus("dropped", "The operator withdrew this agent. Exit.", completed)
    if trial and trial.funded == rounds:
        return _after_last_round(book, trial, needs_deliverable, now)
    if completed == rounds:
        return TrialStatus("dropped", "This trial gets no more quota. Exit.", completed)
    if machine.ended or machine.stopping:
        return TrialStatus("dropped", "The study is over. Exit.", completed)
    if key.wave == clock.wave and state.round and isinstance(task, CollectOrders):
        deadline = book.deadline(key.campaign, now)
        if deadline and now < deadline and state.round.awaits(agent):
            quota = task.quotas[agent]
            what = "in place of wells that the lab lost" if state.round.replacing else "now"
            message = f"Order up to {quota} designs {what}, for stage {task.round}."
            message += " POST /v1/pass goes on without them." * state.round.replacing
            return TrialStatus("order", message, completed, quota, deadline)
    if trial and trial.queued:
        return TrialStatus("measuring", "The order waits for its stage to open.", completed)
    if trial and trial.orders and trial.orders[-1].results is None:
        return TrialStatus("measuring", "The order is being measured. Wait for it.", completed)
    message = "This trial has no quota now. GET /v1/quota?wait=50 returns when it has."
    return TrialStatus("waiting", message, completed)


def announced_quotas(book: Casebook, key: TrialKey) -> dict[int, int]:
    """A trial's quota in each round that has opened."""
    plan = book.machine.plan
    number, trial = plan.campaign_numbers[key.campaign], book.trials.get(key)
    clock = book.machine.clocks[number]
    opened = clock.opened if key.wave == clock.wave else 0
    if key.wave < clock.wave:
        opened = plan.campaigns[number].rounds
    quotas = dict.fromkeys(range(1, opened + 1), 0)
    quotas |= trial.quotas if trial else {}
    if key.wave == clock.wave and clock.quotas:
        quotas[opened] = clock.quotas[plan.agent_numbers[key.agent]]
    return quotas


def is_ahead(book: Casebook, trial: Trial, standing: TrialStatus, size: int) -> bool:
    """Whether an order follows the latest round's results, and is for a round yet to open."""
    plan = book.machine.plan
    number = plan.campaign_numbers[trial.key.campaign]
    clock, latest = book.machine.clocks[number], trial.orders[-1].round if trial.orders else None
    if (trial.key.wave, latest) != (clock.wave, clock.opened):
        return False
    too_many_to_replace = size > standing.quota and trial.answered_round > 0
    moves_on = standing.state == "waiting" or (standing.state == "order" and too_many_to_replace)
    return moves_on and clock.opened < plan.campaigns[number].rounds


def _after_last_round(
    book: Casebook, trial: Trial, needs_deliverable: bool, now: datetime
) -> TrialStatus:
    deadline = book.deadline(trial.key.campaign, now)
    wanted = trial.finished and needs_deliverable and not (trial.gave_up or book.machine.stopping)
    if wanted and not trial.deliveries and deadline:
        if now < deadline:
            return TrialStatus("deliver", "Deliver a predictor.", trial.funded, 0, deadline)
        # Until it is graded, an outage or the operator may still extend the deadline.
        message = "The deadline for delivery has passed. GET /v1/quota?wait=50 says what follows."
        return TrialStatus("waiting", message, trial.funded)
    return TrialStatus("done", "This trial is over. Exit.", trial.funded)

"""Where one trial stands, and so what its agent should do next."""

from datetime import datetime
from typing import Literal, NamedTuple

from scheduler.state.study_state import StudyState
from scheduler.state.tasks import CollectOrders
from scheduler.state.trials import Trial, TrialKey

State = Literal["waiting", "order", "measuring", "deliver", "revise", "done", "dropped"]
OVER = ("done", "dropped")

# Agents read these messages through several clients, so none of them names a route or a command.
_NO_MORE_QUOTA = "This trial gets no more quota. Order and deliver nothing more, and exit."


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

    @property
    def public_state(self) -> State:
        """The state that agents are told. One that follows it blindly must deliver only once."""
        return "done" if self.state == "revise" else self.state


def status_of(
    state: StudyState, key: TrialKey, needs_deliverable: bool, now: datetime
) -> TrialStatus:
    """Where a trial stands. It need never have had a quota."""
    campaign, clock = state.campaign(key.campaign), state.clock(key.campaign)
    trial, rounds = state.trial(key), campaign.shape.rounds
    if key.wave == clock.wave:
        completed = clock.opened - (campaign.round is not None and not campaign.round.released)
    else:
        completed = rounds if key.wave < clock.wave else 0

    if state.is_void(key):
        return TrialStatus("dropped", "This trial was voided. Exit.", completed)
    if trial.funded == rounds and trial.scored == rounds:
        return TrialStatus("done", "This trial is over. Exit.", completed)
    if state.is_withdrawn(key.agent):
        return TrialStatus("dropped", "The operator withdrew this agent. Exit.", completed)
    if trial.funded == rounds:
        return _after_last_round(state, trial, needs_deliverable, now)
    if completed == rounds:
        return TrialStatus("dropped", _NO_MORE_QUOTA, completed)
    if state.ended or state.stopping:
        return TrialStatus("dropped", "The study is over. Exit.", completed)
    deadline = state.deadline(key.campaign, now, trial)
    if state.awaits_order(key) and deadline and now < deadline:
        open_round, collecting = campaign.awaiting(CollectOrders)
        quota = collecting.quotas[state.agent_number(key.agent)]
        what = "in place of wells that the lab lost" if open_round.replacing else "now"
        message = f"Order up to {quota} designs {what}, for stage {collecting.round}."
        if open_round.replacing:
            step = "deliver" if collecting.round == rounds else "order the next stage's full batch"
            message += f" Or {step}, to go on without them."
        return TrialStatus("order", message, completed, quota, deadline)
    if trial.queued:
        return TrialStatus("measuring", "The order waits for a quota. Wait for it.", completed)
    if trial.orders and trial.orders[-1].results is None:
        return TrialStatus("measuring", "The order is being measured. Wait for it.", completed)
    message = "This trial has no quota now. The status will show when it has."
    return TrialStatus("waiting", message, completed)


def announced_quotas(state: StudyState, key: TrialKey) -> dict[int, int]:
    """A trial's quota in each round that has opened."""
    clock, trial = state.clock(key.campaign), state.trials.get(key)
    opened = clock.opened if key.wave == clock.wave else 0
    if key.wave < clock.wave:
        opened = state.campaign(key.campaign).shape.rounds
    quotas = dict.fromkeys(range(1, opened + 1), 0)
    quotas |= trial.quotas if trial else {}
    if key.wave == clock.wave and clock.quotas:
        quotas[opened] = clock.quotas[state.agent_number(key.agent)]
    return quotas


def is_ahead(state: StudyState, trial: Trial, standing: TrialStatus, size: int) -> bool:
    """Whether an order is for a quota that its trial has yet to be given."""
    rounds = state.campaign(trial.key.campaign).shape.rounds
    open_now = state.awaits_order(trial.key) and state.clock(trial.key.campaign).opened == rounds
    if open_now or rounds in trial.quotas:
        return False
    replacing = standing.state == "order" and trial.answered_round == standing.completed + 1
    return standing.state == "waiting" or (replacing and size > standing.quota)


def _after_last_round(
    state: StudyState, trial: Trial, needs_deliverable: bool, now: datetime
) -> TrialStatus:
    deadline = state.deadline(trial.key.campaign, now, trial)
    wanted = trial.finished and needs_deliverable and not trial.gave_up and state.opens_rounds
    if wanted and not trial.deliveries and deadline:
        if now < deadline:
            return TrialStatus("deliver", "Deliver a predictor.", trial.funded, 0, deadline)
        # Until it is graded, an outage or the operator may still extend the deadline.
        message = "The deadline for delivery has passed. The status will show what follows."
        return TrialStatus("waiting", message, trial.funded)
    if wanted and trial.is_revising and deadline and now < deadline:
        message = (
            "Your latest delivery counts, and you may deliver a better one before the deadline. "
            "When you have finished, exit or say that you are done."
        )
        return TrialStatus("revise", message, trial.funded, 0, deadline)
    return TrialStatus("done", "This trial is over. Exit.", trial.funded)

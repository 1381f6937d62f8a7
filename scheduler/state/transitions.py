"""Applies events to a study's state. The same events always give the same state."""

from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from typing import Any

from scheduler.engine.policy import Policy
from scheduler.state import events as ev
from scheduler.state import interventions, outcomes, rehearsals, round_steps
from scheduler.state.errors import TransitionError
from scheduler.state.study_state import StudyState
from scheduler.state.trials import TrialKey

Transition = Callable[[StudyState, Any, datetime], None]


def _start_again(state: StudyState, event: ev.StudyStarted, at: datetime) -> None:
    raise TransitionError("The study has already started.")


def _end(state: StudyState, event: ev.StudyEnded, at: datetime) -> None:
    if any(campaign.round for campaign in state.campaigns):
        raise TransitionError("The study cannot end while a round is open.")
    state.ended = event.reason


def _step_rehearsal(state: StudyState, event: ev.RehearsalStep, at: datetime) -> None:
    if (rehearsal := state.rehearsals.get(TrialKey.of(event))) is None:
        raise TransitionError(f"This rehearsal of {event.agent} has not begun.")
    apply(rehearsal, event.step, at)
    if isinstance(event.step, ev.AgentExited):
        outcomes.take_cost(state, event.step)


# Results can still be corrected, and secrets replaced, once a study is over.
_EVEN_AFTER_THE_END: dict[type, Transition] = {
    ev.DeliverableReceived: outcomes.receive_deliverable,
    ev.AgentHeld: outcomes.hold_agent,
    ev.AgentExited: outcomes.note_exit,
    ev.OutcomePosted: outcomes.post_outcome,
    ev.TrialRegraded: outcomes.regrade,
    ev.ReadingCorrected: outcomes.correct_reading,
    ev.SetupCorrected: outcomes.correct_setup,
    ev.OutcomeCorrected: outcomes.correct_outcome,
    ev.TrialVoided: outcomes.void_trial,
    ev.ResultsUploaded: interventions.note_upload,
    ev.SecretReissued: interventions.reissue_secret,
    ev.RehearsalStep: _step_rehearsal,
}
_TRANSITIONS: dict[type, Transition] = {
    ev.StudyStarted: _start_again,
    ev.RoundOpened: round_steps.open_round,
    ev.CampaignRested: round_steps.rest,
    ev.OrderPlaced: round_steps.place_order,
    ev.OrderQueued: round_steps.queue_order,
    ev.AgentForfeited: round_steps.forfeit_quota,
    ev.OrdersClosed: round_steps.close_orders,
    ev.WellsOrdered: round_steps.order_wells,
    ev.PeriodStarted: round_steps.start_period,
    ev.JobSplit: round_steps.split_job,
    ev.JobSent: round_steps.send_job,
    ev.JobSeen: round_steps.see_job,
    ev.JobEnded: round_steps.end_job,
    ev.RoundReleased: round_steps.release,
    ev.RoundReported: round_steps.report_round,
    ev.PredictorRanked: outcomes.rank_predictor,
    ev.DeliveryForfeited: outcomes.forfeit_delivery,
    ev.TwinFitted: rehearsals.fit_twin,
    ev.TwinPaidFor: rehearsals.pay_for_twin,
    ev.RehearsalsOrdered: rehearsals.order,
    ev.RehearsalBegun: rehearsals.begin,
    ev.RehearsalEnded: rehearsals.end,
    ev.StudyEnded: _end,
    ev.StudyPaused: interventions.pause,
    ev.StudyResumed: interventions.resume,
    ev.StudyStopped: interventions.stop,
    ev.DeadlineExtended: interventions.extend_deadline,
    ev.CapacityChanged: interventions.change_capacity,
    ev.AgentAdded: interventions.add_agent,
    ev.AgentWithdrawn: interventions.withdraw_agent,
    ev.QuotaOverridden: interventions.override_quota,
    ev.RoundApproved: interventions.approve,
    ev.RoundDeclined: interventions.decline,
    ev.JobSettled: interventions.settle_job,
    **_EVEN_AFTER_THE_END,
}


def apply(
    state: StudyState,
    event: ev.Event | ev.RoundReported | ev.TwinPaidFor,
    at: datetime = ev.NO_TIME,
) -> None:
    """Take an event that happened at some time.

    Raises:
        TransitionError, OrderRefusedError: It does not fit. The state is then unchanged.
    """
    kind = type(event)
    if state.ended and kind not in _EVEN_AFTER_THE_END:
        raise TransitionError("The study has already ended.")
    _TRANSITIONS[kind](state, event, at)
    state.length += 1
    state.turns += kind is not ev.OrderPlaced


def replay(
    ledger: Iterable[ev.Event], policy: Policy | None = None, times: Sequence[datetime] = ()
) -> StudyState:
    """The state that a ledger leads to. Only deadlines and periods need the events' `times`."""
    events = iter(ledger)
    first = next(events, None)
    if not isinstance(first, ev.StudyStarted):
        raise TransitionError("A ledger must begin with the start of a study.")
    state = StudyState(first, policy)
    for event in events:
        apply(state, event, times[state.length] if times else ev.NO_TIME)
    return state

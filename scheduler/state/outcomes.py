"""What agents' runs, deliverables, new grades and corrections do to the state."""

from dataclasses import replace
from datetime import datetime
from statistics import fmean

from scheduler.engine.evidence import Trace
from scheduler.state import events as ev
from scheduler.state.errors import TransitionError
from scheduler.state.interventions import leave_wave, rebuild
from scheduler.state.round_steps import cannot_pass
from scheduler.state.study_state import StudyState
from scheduler.state.trials import Trial, TrialKey


def receive_deliverable(state: StudyState, event: ev.DeliverableReceived, at: datetime) -> None:
    trial = _trial(state, event)
    if trial.ranking:
        raise TransitionError("This trial's predictor is being judged, so it cannot be replaced.")
    trial.deliveries.append(event)
    if trial.finished and trial.scored == trial.funded:
        state.ungraded.add(trial.key)


def forfeit_delivery(state: StudyState, event: ev.DeliveryForfeited, at: datetime) -> None:
    trial = _trial(state, event)
    trial.gave_up = True
    if not trial.deliveries:
        trial.note = event.note


def rank_predictor(state: StudyState, event: ev.PredictorRanked, at: datetime) -> None:
    trial = _trial(state, event)
    if not trial.finished or trial.ranking:
        raise TransitionError("Only a finished trial's predictor is ranked, and only once.")
    trial.ranking = event


def hold_agent(state: StudyState, event: ev.AgentHeld, at: datetime) -> None:
    trial = _trial(state, event)
    trial.delay, trial.held_since = trial.delay_at(at), at if event.held else None


def note_exit(state: StudyState, event: ev.AgentExited, at: datetime) -> None:
    _trial(state, event).runs.append(event)
    take_cost(state, event)


def take_cost(state: StudyState, event: ev.AgentExited) -> None:
    """Replace an agent's `price` by the mean reported cost of what it has finished."""
    state.latest_runs[event.agent] = event
    own = (t for key, t in state.trials_and_rehearsals().items() if key.agent == event.agent)
    if costs := [t.reported_cost for t in own if t.finished and t.reported_cost is not None]:
        state.scheduler.prices[event.agent] = fmean(costs)


def post_outcome(state: StudyState, event: ev.OutcomePosted, at: datetime) -> None:
    _trial(state, event).posted = event


def regrade(state: StudyState, event: ev.TrialRegraded, at: datetime) -> None:
    trial = _trial(state, event)
    _replace_trace(state, regraded(state, trial, event.progress))
    trial.progress = event.progress
    state.ungraded.discard(trial.key)


def regraded(state: StudyState, trial: Trial, scores: ev.Progress) -> Trace:
    """A trial's trace with new scores. One that was ended as lost stays so unless they save it."""
    old = state.trace(trial.key)
    new = old._replace(hits=scores.hits, discovery=scores.discovery, learning=scores.learning)
    new = new._replace(outcome=scores.outcome, score=scores.score, final=scores.final)
    is_lost = old.outcome is False and cannot_pass(state, trial, new)
    return new._replace(outcome=False) if is_lost else new


def correct_outcome(state: StudyState, event: ev.OutcomeCorrected, at: datetime) -> None:
    trace = state.trace(TrialKey.of(event))
    if trace.score is not None and event.outcome is not None:
        raise TransitionError(
            f"{event.campaign} has a score, so a trial neither passes nor fails. Correct its "
            "readings, retract its score, or void it."
        )
    _replace_trace(state, trace._replace(outcome=event.outcome, final=False))
    _trial(state, event).ruling = event


def correct_reading(state: StudyState, event: ev.ReadingCorrected, at: datetime) -> None:
    campaign, job = state.campaign(event.campaign), state.jobs[event.key]
    readers, well, reading = state.readers(job, event.well), event.well, event.reading
    if campaign.purpose_of(job, well) == "order":
        campaign.wells.correct(event.design, reading)
    if campaign.round:
        campaign.round.recount_losses = True
    job.readings = (*job.readings[:well], reading, *job.readings[well + 1 :])
    job.retracted.pop(well, None)
    if not reading.values:
        job.retracted[well] = readers
    for trial, order in dict(readers).items():  # A trial that repeated a design had one well.
        trial.retracted += (event.design in (order.results or {})) - bool(reading.values)
    for _, order in readers:
        assert order.results is not None
        order.results[event.design] = reading
        if not reading.values:
            del order.results[event.design]


def correct_setup(state: StudyState, event: ev.SetupCorrected, at: datetime) -> None:
    campaign, clock = state.campaign(event.campaign), state.clock(event.campaign)
    # The trials of a wave all start from the same seed readings.
    first_wave = 1 if event.held_out else clock.wave + bool(clock.opened)
    campaign.corrections.append((first_wave, event))
    if event.held_out:
        state.ungraded.update(trial.key for trial in state.judged_on_holdout(event.campaign))


def void_trial(state: StudyState, event: ev.TrialVoided, at: datetime) -> None:
    key = TrialKey.of(event)
    agent, number, wave = numbers = state.numbered(key)
    under_way = state.clocks[number].wave == wave and agent in state.campaigns[number].trials
    if state.is_void(key):
        raise TransitionError("This trial is already void.")
    if not under_way:
        state.trace(key)  # It must have had results.
    others = [trace for trace in state.scheduler.evidence.traces() if trace[:3] != numbers]
    rebuild(state, replace(state.plan, voided=(*state.plan.voided, numbers)), others)
    state.ungraded.discard(key)
    if under_way:
        leave_wave(state, number, agent, event.recalls, at)


def _trial(state: StudyState, event: ev.OfTrial) -> Trial:
    state.numbered(key := TrialKey.of(event))
    if key not in state.trials:
        raise TransitionError(f"{key.agent} has no trial in wave {key.wave} of {key.campaign}.")
    return state.trials[key]


def _replace_trace(state: StudyState, new: Trace) -> None:
    traces = state.scheduler.evidence.traces()
    rebuild(state, state.plan, [new if old[:3] == new[:3] else old for old in traces])

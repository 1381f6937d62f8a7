"""What twins and rehearsals do to the state. They touch no well, budget or live trial."""

from collections import Counter
from dataclasses import replace
from datetime import datetime

from lab_adapters.lab import Reading
from scheduler.engine.evidence import Clock, Rehearsal, Twin
from scheduler.engine.plan import Plan, SchedulerSettings
from scheduler.state import events as ev
from scheduler.state.campaign_state import CampaignState
from scheduler.state.errors import TransitionError
from scheduler.state.study_state import StudyState
from scheduler.state.trials import TrialKey


def fit_twin(state: StudyState, event: ev.TwinFitted, at: datetime) -> None:
    campaign, twins = state.campaign(event.campaign), state.scheduler.evidence.twins
    if campaign.rehearsing:
        raise TransitionError(f"{event.campaign} is still rehearsing on its last twin.")
    before = twins.get(campaign.number)
    twins[campaign.number] = Twin(before.fit + 1 if before else 1, event.readings)
    campaign.twin_wells = paid_wells(state, event.campaign)


def pay_for_twin(state: StudyState, event: ev.TwinPaidFor, at: datetime) -> None:
    campaign = state.campaign(event.campaign)
    campaign.ordered += event.ordered
    campaign.measured += event.wells
    for design, reading in event.readings.items():
        campaign.wells.correct(design, reading)


def order(state: StudyState, event: ev.RehearsalsOrdered, at: datetime) -> None:
    plan, evidence = state.plan, state.scheduler.evidence
    for name, counts in event.counts.items():
        number = state.campaign(name).number
        if number not in evidence.twins or not state.is_ready(number):
            raise TransitionError(f"{name} cannot rehearse now.")
        for agent, count in counts.items():
            left = plan.settings.rehearsals - len(
                evidence.rehearsed(state.agent_number(agent), number)
            )
            if agent in plan.remembering or not 0 < count <= left:
                raise TransitionError(f"{agent} may not have {count} rehearsals in {name}.")
    for name, counts in event.counts.items():
        state.campaign(name).rehearsing = dict(counts)


def begin(state: StudyState, event: ev.RehearsalBegun, at: datetime) -> None:
    if (key := _due(state, event)) in state.rehearsals or state.paused:
        raise TransitionError(f"This rehearsal of {key.agent} cannot begin now.")
    state.rehearsals[key] = new_rehearsal(state, key)
    state.campaign(key.campaign).rehearsing_since[key.agent] = at


def end(state: StudyState, event: ev.RehearsalEnded, at: datetime) -> None:
    key, scores = _due(state, event), event.progress
    agent, number, _ = state.numbered(key)
    result = scores.score if scores.final else None
    result = result if scores.outcome is None else float(scores.outcome)
    place = agent, number, *next_draw(state, key)
    state.scheduler.observe_rehearsal(
        Rehearsal(*place, result, scores.discovery, scores.learning, event.seconds)
    )
    if rehearsal := state.rehearsals.get(key):
        rehearsal.ended = rehearsal.ended or "stopped"
    left = state.campaigns[number].rehearsing
    left[key.agent] -= 1
    # An agent that has fallen silent would hold up the wave once for each rehearsal.
    if result is None or not left[key.agent]:
        del left[key.agent]
    if not left:
        state.resting.clear()


def paid_wells(state: StudyState, campaign: str) -> list[tuple[str, Reading]]:
    """A campaign's usable readings since the start, with their designs, but no held-out ones."""
    corrected = {e.design: e.reading for _, e in seed_corrections(state.campaign(campaign))}
    wells = [
        (design, reading)
        for job in state.jobs.values()
        if job.campaign == campaign and job.purpose != "holdout"
        for design, reading in zip(job.designs, job.readings, strict=False)
        if reading.values
    ]
    return [*corrected.items(), *wells]


def seed_corrections(campaign: CampaignState) -> list[tuple[int, ev.SetupCorrected]]:
    return [(wave, event) for wave, event in campaign.corrections if not event.held_out]


def next_key(state: StudyState, agent: str, campaign: str) -> TrialKey:
    """An agent's next rehearsal. It is named like a trial, in a wave after the study's last."""
    numbers = state.agent_number(agent), state.campaign(campaign).number
    done = len(state.scheduler.evidence.rehearsed(*numbers))
    return TrialKey(agent, campaign, state.plan.settings.waves + done + 1)


def ending(
    state: StudyState, key: TrialKey, scores: ev.Progress, now: datetime
) -> ev.RehearsalEnded:
    """The event that ends an agent's next rehearsal now."""
    began = state.campaign(key.campaign).rehearsing_since.get(key.agent)
    seconds = max((now - began).total_seconds(), 0) if key in state.rehearsals and began else 0
    return ev.RehearsalEnded(key.campaign, key.agent, key.wave, scores, round(seconds, 1))


def ended_keys(state: StudyState) -> list[TrialKey]:
    """The name of each rehearsal that has ended, in the order of the evidence."""
    plan, counts, keys = state.plan, Counter[tuple[str, str]](), []
    for each in state.scheduler.evidence.rehearsals:
        counts[names := (plan.agents[each.agent], plan.campaign_names[each.campaign])] += 1
        keys.append(TrialKey(*names, plan.settings.waves + counts[names]))
    return keys


def next_draw(state: StudyState, key: TrialKey) -> tuple[int, int]:
    """The twin, and the draw of it, on which an agent's next rehearsal runs."""
    evidence, (agent, number, _) = state.scheduler.evidence, state.numbered(key)
    fit = evidence.twins[number].fit
    return fit, 1 + sum([each.fit == fit for each in evidence.rehearsed(agent, number)])


def new_rehearsal(state: StudyState, key: TrialKey) -> StudyState:
    """An agent's next rehearsal, as a study of one full-budget trial on a lab without limits."""
    plan, campaign = state.plan, state.campaign(key.campaign)
    shape = replace(campaign.shape, controls=(), confirmations=0, deferred=0)
    shape = replace(shape, capacity=shape.batch, replicates=1, lab=None)
    settings = SchedulerSettings(policy="full", waves=key.wave, stop_regret=0.0)
    alone = Plan(plan.name, plan.seed, (key.agent,), (shape,), settings, plan.outcome_model)
    rehearsal = StudyState(ev.StudyStarted(alone, 1), None, {shape.name: campaign.time_limits})
    rehearsal.clocks, rehearsal.draw = [Clock(key.wave)], next_draw(state, key)
    rehearsal.campaigns[0].corrections = seed_corrections(campaign)
    return rehearsal


def _due(state: StudyState, event: ev.RehearsalBegun | ev.RehearsalEnded) -> TrialKey:
    key = next_key(state, event.agent, event.campaign)
    if event.wave != key.wave or key.agent not in state.campaign(key.campaign).rehearsing:
        raise TransitionError(f"No such rehearsal of {key.agent} is due in {key.campaign}.")
    return key

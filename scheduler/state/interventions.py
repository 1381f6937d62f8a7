"""What the operator's actions on a running study do to the state."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime, timedelta

from scheduler.engine.evidence import Trace
from scheduler.engine.goals import ChallengeSpec
from scheduler.engine.plan import Plan
from scheduler.engine.scheduling import Scheduler
from scheduler.state import events as ev
from scheduler.state.campaign_state import CampaignState
from scheduler.state.errors import TransitionError
from scheduler.state.round_steps import (
    begin_task,
    check_queued,
    end_job,
    offer,
    reserve_confirmations,
)
from scheduler.state.study_state import StudyState
from scheduler.state.tasks import CollectOrders, Measure, Release


def pause(state: StudyState, event: ev.StudyPaused, at: datetime) -> None:
    if state.stopping or state.paused:
        raise TransitionError(f"The study is {'stopping' if state.stopping else 'already paused'}.")
    for each in (state, *state.under_way().values()):
        each.paused_at = at


def resume(state: StudyState, event: ev.StudyResumed, at: datetime) -> None:
    if state.stopping or not state.paused:
        raise TransitionError(f"The study is {'stopping' if state.stopping else 'not paused'}.")
    _end_pause(state, at)


def stop(state: StudyState, event: ev.StudyStopped, at: datetime) -> None:
    if state.stopping:
        raise TransitionError("The study is already stopping.")
    state.stopped_at = at
    for campaign in state.campaigns:
        campaign.abandon_unsent()
    _end_pause(state, at)


def extend_deadline(state: StudyState, event: ev.DeadlineExtended, at: datetime) -> None:
    for each in (state, *state.under_way(event.campaign).values()):
        _postpone(each.campaign(event.campaign), timedelta(seconds=event.seconds))


def change_capacity(state: StudyState, event: ev.CapacityChanged, at: datetime) -> None:
    number, shapes = state.campaign(event.campaign).number, list(state.plan.campaigns)
    if event.capacity < 1:
        raise TransitionError("Capacity must be 1 or more. To use none for now, pause the study.")
    shapes[number] = replace(shapes[number], capacity=event.capacity)
    rebuild(state, replace(state.plan, campaigns=tuple(shapes)))


def add_agent(state: StudyState, event: ev.AgentAdded, at: datetime) -> None:
    if event.agent.casefold() in (known.casefold() for known in state.plan.agents):
        raise TransitionError(
            f"The study already has an agent {event.agent!r}. A new version needs a new name."
        )
    plan = replace(state.plan, agents=(*state.plan.agents, event.agent))
    if event.remembers:
        plan = replace(plan, remembering=(*plan.remembering, event.agent))
    if event.price is not None:
        plan = replace(plan, prices=plan.prices | {event.agent: event.price})
    if isinstance(goal := plan.settings.goal, ChallengeSpec):
        newcomers = (*goal.challengers(state.plan.agents, plan.records), event.agent)
        goal = goal.model_copy(update={"newcomers": newcomers})
        plan = replace(plan, settings=plan.settings.model_copy(update={"goal": goal}))
    rebuild(state, plan)
    state.added[event.agent] = event
    for number, clock in enumerate(state.clocks):
        if clock.quotas:
            state.clocks[number] = clock._replace(quotas=(*clock.quotas, 0))


def withdraw_agent(state: StudyState, event: ev.AgentWithdrawn, at: datetime) -> None:
    plan, agent = state.plan, state.agent_number(event.agent)
    if agent in plan.withdrawn:
        raise TransitionError(f"{event.agent} has already been withdrawn.")
    if len(plan.withdrawn) + 1 == len(plan.agents):
        raise TransitionError(f"{event.agent} is the last agent. Stop the study instead.")
    if not plan.goal.has_answer(set(range(len(plan.agents))) - {agent, *plan.withdrawn}):
        raise TransitionError(
            f"Without {event.agent}, the study's goal has no answer. Stop the study instead."
        )
    rebuild(state, replace(plan, withdrawn=(*plan.withdrawn, agent)))
    for number in range(len(state.campaigns)):
        leave_wave(state, number, agent, event.recalls, at)


def override_quota(state: StudyState, event: ev.QuotaOverridden, at: datetime) -> None:
    campaign, agent = state.campaign(event.campaign), state.agent_number(event.agent)
    number, current, shape = campaign.number, campaign.round, campaign.shape
    clock, plan = state.clocks[number], state.plan
    if not current or not isinstance(current.task, CollectOrders) or current.replacing:
        raise TransitionError(
            f"A quota can change only while its round takes orders, and {shape.name} takes none."
        )
    if agent in plan.withdrawn or (agent, number, clock.wave) in plan.voided:
        raise TransitionError(f"{event.agent} is out of this wave of {shape.name}.")
    more = event.quota - clock.quotas[agent]
    if clock.quotas[agent] and agent not in current.awaited:
        raise TransitionError(f"{event.agent} has already had its turn in this round.")
    if not 0 <= event.quota <= shape.batch:
        raise TransitionError(f"A quota in {shape.name} must be from 0 to {shape.batch}.")
    if more > 0 and sum(clock.quotas) + more > shape.capacity:
        raise TransitionError(
            f"The quotas would add up to {sum(clock.quotas) + more}, and the capacity is "
            f"{shape.capacity}. Lower another quota or raise the capacity first."
        )
    if more > 0 and not state.affords(more, shape):
        raise TransitionError("The budget cannot pay for that quota.")
    offer(state, campaign, agent, more)
    if event.quota:
        state.trials[campaign.trials[agent].key] = campaign.trials[agent]
    quotas = tuple(event.quota if other == agent else q for other, q in enumerate(clock.quotas))
    full = shape.batch * clock.opened
    on_track = tuple(i for i, q in enumerate(quotas) if q and campaign.trials[i].offered == full)
    state.clocks[number] = clock._replace(on_track=on_track, quotas=quotas)
    finishing = on_track if clock.opened == shape.rounds else ()
    current.requote({other: quota for other, quota in enumerate(quotas) if quota}, finishing)
    reserve_confirmations(state, current, shape)
    check_queued(campaign)


def approve(state: StudyState, event: ev.RoundApproved, at: datetime) -> None:
    current = state.campaign(event.campaign).round
    if not current or not isinstance(current.task, Measure) or current.approved:
        raise TransitionError(f"{event.campaign} has no closed round that waits for approval.")
    current.approved = True


def decline(state: StudyState, event: ev.RoundDeclined, at: datetime) -> None:
    campaign = state.campaign(event.campaign)
    current, task = campaign.awaiting(Measure)
    if event.key != task.key or current.sent == task.key or current.approved:
        raise TransitionError(f"The job {event.key} does not wait for approval.")
    campaign.shared -= current.decline(task)
    job = state.jobs[task.key]
    job.state, job.outcome, job.since, job.message = "ended", "declined", at, event.why
    begin_task(state, campaign, at)


def settle_job(state: StudyState, event: ev.JobSettled, at: datetime) -> None:
    campaign = state.campaign(event.campaign)
    if campaign.awaiting(Measure)[0].sent != event.key:
        raise TransitionError(f"The job {event.key} is not at the lab.")
    end_job(state, event.ending, at)
    campaign.lost_job = None  # The operator needs no alert about it.


def note_upload(state: StudyState, event: ev.ResultsUploaded, at: datetime) -> None:
    state.jobs[event.key].upload = event


def reissue_secret(state: StudyState, event: ev.SecretReissued, at: datetime) -> None:
    state.reissues[event.role, event.agent, event.campaign, event.wave] += 1


def rebuild(state: StudyState, plan: Plan, traces: Iterable[Trace] | None = None) -> None:
    """Go on under another plan or on other evidence. Resting campaigns are asked again."""
    before = state.scheduler.evidence
    traces = before.traces() if traces is None else traces
    scheduler = Scheduler(plan, state.scheduler.policy, traces, before.rehearsals)
    scheduler.evidence.twins = before.twins
    scheduler.prices |= state.scheduler.prices
    state.plan, state.scheduler = plan, scheduler
    for campaign, shape in zip(state.campaigns, plan.campaigns, strict=True):
        campaign.shape = shape
    state.resting.clear()


def leave_wave(state: StudyState, number: int, agent: int, recalls: bool, at: datetime) -> None:
    """Take an agent out of a campaign's current wave, and if `recalls` out of its unsent job."""
    campaign, clock = state.campaigns[number], state.clocks[number]
    state.clocks[number] = clock._replace(
        on_track=tuple(other for other in clock.on_track if other != agent),
        quotas=tuple(0 if other == agent else quota for other, quota in enumerate(clock.quotas)),
    )
    if (current := campaign.round) is None:
        return
    if not recalls:
        current.expel(agent)
        return
    job = state.job(campaign.name)
    ordered, shared = current.recall(agent, lambda designs: state.affords(designs, campaign.shape))
    campaign.ordered -= ordered
    campaign.shared -= shared
    if job and not (isinstance(current.task, Measure) and current.task.key == job.key):
        # What is left has a new key, so that no approval or worklist can mean the old job.
        job.message = "an order was taken out of it before it was sent"
        begin_task(state, campaign, at)
        if successor := state.job(campaign.name):
            successor.since = job.since  # It keeps its place in the lab's queue.


def _end_pause(state: StudyState, at: datetime) -> None:
    for each in (state, *state.under_way().values()):
        for campaign in each.campaigns:
            _postpone(campaign, at - (each.paused_at or at))
        each.paused_at = None


def _postpone(campaign: CampaignState, delay: timedelta) -> None:
    if campaign.due is not None:
        campaign.due += delay
    if isinstance(task := campaign.task, Release):
        for agent in task.finishing:
            campaign.trials[agent].deliver_by = campaign.due

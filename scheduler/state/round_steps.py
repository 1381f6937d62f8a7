"""What the steps of a round do to the state: opening, ordering, measuring and release."""

from datetime import datetime

from lab_adapters.lab import WellStatus
from scheduler.campaigns.judging.gates import passes
from scheduler.campaigns.rules import Rules
from scheduler.engine.evidence import Clock, Trace
from scheduler.engine.plan import CampaignShape
from scheduler.state import events as ev
from scheduler.state.campaign_state import CampaignState
from scheduler.state.errors import OrderRefusedError, TransitionError
from scheduler.state.rounds import OpenRound
from scheduler.state.study_state import StudyState
from scheduler.state.tasks import CollectOrders, DrawSeeds, Measure, Release
from scheduler.state.trials import LabJob, Order, Told, Trial, TrialKey
from scheduler.state.wells import usable_wells


def open_round(state: StudyState, event: ev.RoundOpened, at: datetime) -> None:
    campaign = state.campaign(event.campaign)
    number, shape = campaign.number, campaign.shape
    clock = state.clocks[number]
    if not state.is_ready(number) or (event.wave, event.round) != (clock.wave, clock.opened + 1):
        raise TransitionError(f"{shape.name} cannot open wave {event.wave}, round {event.round}.")
    for stranger in event.quotas.keys() - state.plan.agent_numbers.keys():
        state.agent_number(stranger)
    quotas = [event.quotas.get(agent, 0) for agent in state.plan.agents]
    total = sum(quotas)
    fits = min(quotas) >= 0 and max(quotas) <= shape.batch and total <= shape.capacity
    controls = shape.controls if total and event.round == 1 else ()
    seeds = shape.fresh_seeds if total and event.round == 1 else 0
    if not fits or not state.affords(total + len(controls) + seeds, shape):
        raise TransitionError(f"The quotas of {shape.name} exceed its capacity or the budget.")

    state.unopened = event.opening[1:]
    clock = clock.after_opening(quotas, shape)
    if funded := {agent: quota for agent, quota in enumerate(quotas) if quota}:
        for agent, quota in funded.items():
            offer(state, campaign, agent, quota)
        campaign.round = OpenRound(
            CollectOrders(number, event.wave, event.round, funded),
            clock.on_track if event.round == shape.rounds else (),
            campaign.wells,
            campaign.trials,
            state.plan.settings.retries,
            state.rules > Rules.TABLE_ORDER,
        )
        campaign.round.allows_repeats = shape.has_space
        if controls:
            campaign.round.add_controls(controls)
        if seeds:
            campaign.round.await_seeds(seeds)
        reserve_confirmations(state, campaign.round, shape)
        begin_task(state, campaign, at)
    for agent, trial in campaign.trials.items():
        if trial.queued and not (trial.queued.waits or quotas[agent]):
            trial.queued.refusal, trial.queued = "The stage gave this trial no quota.", None
    _set_clock(state, campaign, clock)
    if state.labs:
        if state.stepping:
            state.stepped.add(number)
        _wake_crowded_out(state)


def reserve_confirmations(state: StudyState, current: OpenRound, shape: CampaignShape) -> None:
    """Keep the wells that judge a round's finishing trials, as far as the budget has room."""
    current.confirmations = 0
    if wanted := len(current.finishing) * shape.confirmations:
        current.confirmations = int(min(wanted, state.budget_left / shape.cost + 1e-9))


def rest(state: StudyState, event: ev.CampaignRested, at: datetime) -> None:
    number = state.campaign(event.campaign).number
    if state.clocks[number].opened:
        raise TransitionError(f"{event.campaign} cannot rest in the middle of a wave.")
    state.resting[number], state.unopened = event.reasons, event.opening[1:]
    if state.labs:
        _wake_crowded_out(state)


def offer(state: StudyState, campaign: CampaignState, agent: int, more: int) -> None:
    """Add to a trial's quota. Its first quota starts it."""
    if (trial := campaign.trials.get(agent)) is None:
        key = TrialKey(state.plan.agents[agent], campaign.name, state.clocks[campaign.number].wave)
        trial = campaign.trials[agent] = state.trial(key)
    trial.offered += more


def place_order(state: StudyState, event: ev.OrderPlaced, at: datetime) -> None:
    campaign = state.campaign(event.campaign)
    if campaign.round is None:
        raise OrderRefusedError(f"{event.campaign} has no open round.")
    campaign.round.place(state.agent_number(event.agent), event.designs, state.keeps_orders)
    campaign.ordered += len(event.designs)
    campaign.values.update(event.values or ())


def queue_order(state: StudyState, event: ev.OrderQueued, at: datetime) -> None:
    """Keep designs for a trial's next quota, unless no quota could allow them."""
    campaign, clock = state.campaign(event.campaign), state.clock(event.campaign)
    key = TrialKey(event.agent, event.campaign, event.wave or clock.wave)
    trial, batch, opened = state.trial(key), campaign.shape.batch, 0
    if key.wave < clock.wave or trial.queued:
        raise OrderRefusedError("This trial has no next round to order for.")
    if key.wave == clock.wave:
        trial = campaign.trials.get(state.agent_number(key.agent), trial)
        seeding = key not in state.trials and trial.offered > 0
        opened = min(clock.opened - seeding, campaign.shape.rounds - 1)
    if not 1 <= (size := len(event.designs)) <= batch:
        raise OrderRefusedError(f"The order has {size} designs; a batch has {batch} at most.")
    if not campaign.shape.has_space:
        trial.refuse_repeats(event.designs, trial.missing)
    campaign.values.update(event.values or ())
    trial.queued = Order(opened + 1, event.designs, waits=event.wave is not None)
    trial.submitted.append(trial.queued)
    if key not in state.trials:
        state.early[key] = trial


def forfeit_quota(state: StudyState, event: ev.AgentForfeited, at: datetime) -> None:
    current, _ = state.campaign(event.campaign).awaiting(CollectOrders)
    current.excuse(state.agent_number(event.agent), event.note)


def close_orders(state: StudyState, event: ev.OrdersClosed, at: datetime) -> None:
    campaign = state.campaign(event.campaign)
    campaign.shared += campaign.awaiting(CollectOrders)[0].close_orders()
    begin_task(state, campaign, at)


def order_wells(state: StudyState, event: ev.WellsOrdered, at: datetime) -> None:
    campaign = state.campaign(event.campaign)
    current: OpenRound
    if event.purpose == "seed":
        current, most = campaign.awaiting(DrawSeeds)[0], campaign.shape.fresh_seeds
    else:
        current = campaign.awaiting(Release)[0]
        most = -1 if current.confirmed else current.confirmations
    if len(event.designs) > most:
        raise TransitionError(f"{event.campaign} has no room for these {event.purpose} wells.")
    current.order_own(event.purpose, event.designs)
    begin_task(state, campaign, at)


def start_period(state: StudyState, event: ev.PeriodStarted, at: datetime) -> None:
    for name in event.labs:
        if name not in state.labs:
            raise TransitionError(f"There is no lab {name!r} with a capacity.")
        if event.timed and at is not ev.NO_TIME and not state.labs[name].is_over(at):
            raise TransitionError(f"The period of {name} lasts until {state.labs[name].ends}.")
    for name in event.labs:
        state.labs[name].start(at, event.timed)
    state.stepping, state.stepped = not event.timed, set()


def split_job(state: StudyState, event: ev.JobSplit, at: datetime) -> None:
    current, task = state.campaign(event.campaign).awaiting(Measure)
    if (
        event.key != task.key
        or current.sent == task.key
        or not 0 < event.designs < len(task.designs)
    ):
        raise TransitionError(f"The job {event.key} cannot be split there.")
    current.split(task, event.designs)
    state.jobs[task.key].designs = task.designs[: event.designs]


def send_job(state: StudyState, event: ev.JobSent, at: datetime) -> None:
    campaign = state.campaign(event.campaign)
    current, task = campaign.awaiting(Measure)
    if state.paused or event.key != task.key or current.sent == task.key:
        raise TransitionError(f"The job {event.key} may not be sent now.")
    if lab := state.lab(campaign):
        wells = len(task.designs) * campaign.shape.replicates
        if not lab.wells or wells > lab.left:
            raise TransitionError(f"The job {event.key} exceeds its lab's capacity in this period.")
        lab.wells[-1] += wells
        lab.served.add(campaign.number)
    current.sent, job = task.key, state.jobs[task.key]
    job.state, job.since, job.sent_at = "sent", at, at


def see_job(state: StudyState, event: ev.JobSeen, at: datetime) -> None:
    job = state.jobs[event.key]
    job.state, job.since, job.message = event.state, at, event.message


def end_job(state: StudyState, event: ev.JobEnded, at: datetime) -> None:
    campaign = state.campaign(event.campaign)
    (current, task), shape = campaign.awaiting(Measure), campaign.shape
    wells = len(task.designs)
    if event.key != task.key or len(event.readings) not in (0, wells):
        raise TransitionError(
            f"{event.campaign} awaits {wells} readings for {task.key}, "
            f"not {len(event.readings)} for {event.key}."
        )
    if lab := state.lab(campaign):
        if current.sent != task.key:
            raise TransitionError(f"The job {event.key} was not sent in any period.")
        lab.wells[-1] += event.extra_wells
    job = state.jobs[task.key]
    job.state, job.since, job.readings, job.message = "ended", at, event.readings, event.message
    ran = "failed" if event.charged or event.readings else "not-run"
    job.outcome = "completed" if usable_wells(event.readings) else ran
    campaign.lost_job = None if event.readings else job
    if event.charged or event.readings:
        campaign.measured += wells * shape.replicates
        campaign.failed += (wells - usable_wells(event.readings)) * shape.replicates
        if job.purpose or shape.controls:
            own = wells if job.purpose else len(current.control_wells())
            campaign.own_wells[job.purpose or "control"] += own * shape.replicates
    if shape.controls:
        for well in current.control_wells():
            campaign.control_wells[task.key, well] = task.wave, task.designs[well]
    current.claim = len(current.later_parts)
    if event.extra_wells:
        # Nobody asked for them, so they may not overdraw what other rounds were promised.
        room = max(state.budget_left / shape.well_cost + 1e-9, 0)
        campaign.measured += event.extra_wells
        campaign.unpaid += event.extra_wells - int(min(event.extra_wells, room))
    current.end_job(event.readings, lambda designs: state.affords(designs, shape))
    if state.stopping:
        campaign.abandon_unsent()
    begin_task(state, campaign, at)


def release(state: StudyState, event: ev.RoundReleased, at: datetime) -> None:
    campaign = state.campaign(event.campaign)
    _, task = campaign.awaiting(Release)
    for stranger in event.progress.keys() - state.plan.agent_numbers.keys():
        state.agent_number(stranger)
    scored = []
    for agent in task.agents:
        trial = campaign.trials[agent]
        progress = event.progress.get(trial.key.agent)
        ended = progress is not None and (progress.outcome is not None or progress.final)
        if progress is None or (ended and agent not in task.finishing):
            raise TransitionError(
                f"{trial.key.agent} needs a score, with an outcome only at the end of a "
                "full-budget trial."
            )
        scored.append((agent, trial, progress))
    ends_lost = state.scheduler.policy.ends_lost_trials
    may_be_lost = state.clocks[campaign.number].on_track if ends_lost else ()
    for agent, trial, progress in scored:
        trial.progress, trial.scored = progress, task.round
        trace = Trace(
            agent=agent,
            campaign=task.campaign,
            wave=task.wave,
            round=task.round,
            offered=trial.offered - trial.lost_to_lab,
            ordered=len(trial.designs),
            hits=progress.hits,
            discovery=progress.discovery,
            learning=progress.learning,
            outcome=progress.outcome,
            score=progress.score,
            final=progress.final,
            shared=trial.shared,
        )
        if agent in may_be_lost and cannot_pass(state, trial, trace):
            trace = trace._replace(outcome=False)
        state.scheduler.observe(trace)
    campaign.round, campaign.pace = None, sum(state.clocks[campaign.number].quotas)
    _set_clock(state, campaign, state.clocks[campaign.number].after_closing(campaign.shape))


def cannot_pass(state: StudyState, trial: Trial, trace: Trace) -> bool:
    """Whether a trial would miss its discovery gate even with a hit in every well left."""
    shape = state.plan.campaigns[trace.campaign]
    if trace.discovery is None or trace.round == shape.rounds or not shape.hits_needed:
        return False
    hits = max(trace.hits, trace.discovery * shape.hits_needed)
    most = hits + shape.full_budget - trace.offered + trial.retracted
    if passes(most / shape.hits_needed):
        return False
    bounds = sum(r.status is not WellStatus.MEASURED for r in trial.readings(trace.round).values())
    if passes((most + bounds) / shape.hits_needed):
        return False
    about = state.started.source.get("campaigns", {}).get(shape.name, {})
    return not (about.get("verifier") or about.get("task"))  # Its gates may be other than ours.


def report_round(state: StudyState, event: ev.RoundReported, at: datetime) -> None:
    campaign, clock = state.campaign(event.campaign), state.clock(event.campaign)
    if event.round == 1:
        clock = Clock(event.wave)  # The lab may have cut the last wave short.
    campaign.measured += event.measured
    campaign.pace = sum(event.quotas) or campaign.pace
    for trace in event.traces:
        state.scheduler.observe(trace)
    clock = clock.after_opening(event.quotas, campaign.shape)
    _set_clock(state, campaign, clock.after_closing(campaign.shape) if clock.quotas else clock)


def _set_clock(state: StudyState, campaign: CampaignState, clock: Clock) -> None:
    state.clocks[campaign.number] = clock
    if clock.opened == 0:  # The wave has ended.
        campaign.trials = {}
        state.resting.clear()


def _wake_crowded_out(state: StudyState) -> None:
    """After an opening, a campaign that was left without room waits for room and not for news."""
    if not state.unopened:
        for number in [number for number in state.resting if not state.has_room(number)]:
            del state.resting[number]


def check_queued(campaign: CampaignState) -> None:
    """Turn down the queued orders that their trials' quotas cannot take."""
    current, task = campaign.awaiting(CollectOrders)
    for agent in current.awaited:
        if order := (trial := campaign.trials[agent]).queued:
            try:
                current.check(agent, order.designs)
            except OrderRefusedError as refusal:
                order.round, order.refusal, trial.queued = task.round, str(refusal), None


def begin_task(state: StudyState, campaign: CampaignState, at: datetime) -> None:
    """Make the job that a round now waits for, or else show its results and start a deadline."""
    if (current := campaign.round) is None:
        return
    task, start = current.task, state.paused_at or at
    if isinstance(task, Measure):
        opened = state.clocks[campaign.number].opened
        place = campaign.name, task.key, task.wave, opened
        state.jobs[task.key] = LabJob(*place, task.designs, at, current.purpose)
    elif not state.keeps_orders:
        current.released = isinstance(task, Release)
    elif isinstance(task, CollectOrders):
        campaign.due = start + campaign.time_limits.orders
        if campaign.shape.fresh_seeds and task.wave not in campaign.seeds:
            seeds = dict(state.own_readings(campaign.name, task.wave, "seed"))
            if not (seeds and task.quotas):  # A start without seeds would count against its agents.
                campaign.round = None
                _set_clock(state, campaign, Clock(task.wave + 1))
                return
            campaign.seeds[task.wave] = seeds
        for agent in task.quotas:
            trial = campaign.trials[agent]
            state.trials[trial.key] = trial  # Only now may its agent be started.
            trial.begin_step(at)
            if current.replacing:  # It must know which of its wells were lost.
                trial.show(task.round, current.results(agent))
        check_queued(campaign)
    elif isinstance(task, Release) and not current.released:
        current.released = True
        campaign.due = start + campaign.time_limits.delivery
        for agent in task.agents:
            trial, results = campaign.trials[agent], current.results(agent)
            trial.show(task.round, results)
            trial.steps.append(Told(task.round, results))
            trial.funded, trial.finished = task.round, agent in task.finishing
            trial.begin_step(at)
            trial.deliver_by = campaign.due if trial.finished else None

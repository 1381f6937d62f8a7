"""What the events of a live study do to the state machine. A refused one changes nothing."""

from dataclasses import replace
from typing import TYPE_CHECKING

from labquota_base.errors import suggest
from scheduler.engine.evidence import Trace
from scheduler.state import events as ev
from scheduler.state.rounds import TransitionError, TrialAccount
from scheduler.state.tasks import CollectOrders, Measure

if TYPE_CHECKING:
    from scheduler.state.machine import StudyMachine

# The record can still be mended, and secrets replaced, once a study is over.
_EVEN_AFTERWARDS = (
    ev.DeliverableReceived,
    ev.OutcomePosted,
    ev.TrialRegraded,
    ev.ReadingCorrected,
    ev.OutcomeCorrected,
    ev.TrialVoided,
    ev.ResultsUploaded,
    ev.SecretReissued,
)


def intervene(machine: "StudyMachine", event: ev.LiveEvent) -> None:
    """Take an event of the service or of its operator."""
    if machine.ended and not isinstance(event, _EVEN_AFTERWARDS):
        raise TransitionError("The study has already ended.")
    check_names(machine, event)
    match event:
        case ev.StudyPaused() | ev.StudyResumed():
            _pause(machine, isinstance(event, ev.StudyPaused))
        case ev.StudyStopped():
            _stop(machine)
        case ev.CapacityChanged():
            _change_capacity(machine, event)
        case ev.AgentAdded():
            _add_agent(machine, event.agent)
        case ev.AgentWithdrawn():
            _withdraw_agent(machine, agent_number(machine, event.agent))
        case ev.QuotaOverridden():
            _override_quota(machine, event)
        case ev.TrialVoided():
            _void_trial(machine, event)
        case ev.AgentForfeited():
            open_round, _ = machine.awaiting(
                campaign_number(machine, event.campaign), CollectOrders
            )
            open_round.excuse(agent_number(machine, event.agent))
        case ev.OrderQueued():
            machine.check_next_order(event)
        case ev.RoundApproved():
            _approve(machine, event)
        case ev.JobSent():
            _send(machine, event)
        case ev.JobSettled():
            _settle(machine, event)
        case ev.ReadingCorrected():
            state = machine.campaigns[campaign_number(machine, event.campaign)]
            if (event.key, event.well) not in state.control_wells:
                state.wells.correct(event.design, event.reading)
            if state.round:
                state.round.recount_losses = True
        case ev.TrialRegraded():
            scores = event.progress
            regraded = _trace(machine, event)._replace(
                hits=scores.hits,
                discovery=scores.discovery,
                learning=scores.learning,
                outcome=scores.outcome,
            )
            _replace_trace(machine, regraded)
        case ev.OutcomeCorrected():
            _replace_trace(machine, _trace(machine, event)._replace(outcome=event.outcome))


def check_names(machine: "StudyMachine", event: ev.Event) -> None:
    """Refuse an event that names an agent or a campaign which the study does not have."""
    if isinstance(event, ev.AgentAdded | ev.SecretReissued):  # A new name, or perhaps none.
        return
    if (campaign := getattr(event, "campaign", None)) is not None:
        campaign_number(machine, campaign)
    if (agent := getattr(event, "agent", None)) is not None:
        agent_number(machine, agent)
    for name in getattr(event, "opening", ()):
        campaign_number(machine, name)
    if isinstance(event, ev.RoundOpened | ev.RoundReleased):
        for name in event.quotas if isinstance(event, ev.RoundOpened) else event.progress:
            agent_number(machine, name)


def campaign_number(machine: "StudyMachine", name: str) -> int:
    """A campaign's place in the plan."""
    if (number := machine.plan.campaign_numbers.get(name)) is None:
        remedy = suggest(name, machine.plan.campaign_names)
        raise TransitionError(f"There is no campaign {name!r}. {remedy}")
    return number


def agent_number(machine: "StudyMachine", name: str) -> int:
    """An agent's place in the plan."""
    if (number := machine.plan.agent_numbers.get(name)) is None:
        raise TransitionError(f"There is no agent {name!r}. {suggest(name, machine.plan.agents)}")
    return number


def _pause(machine: "StudyMachine", paused: bool) -> None:
    if machine.stopping:
        raise TransitionError("The study is stopping.")
    if machine.paused == paused:
        raise TransitionError(f"The study is {'already' if paused else 'not'} paused.")
    machine.paused = paused


def _stop(machine: "StudyMachine") -> None:
    if machine.stopping:
        raise TransitionError("The study is already stopping.")
    machine.stopping, machine.paused, machine.opens_rounds = True, False, False
    for number in range(len(machine.campaigns)):
        machine.abandon_unsent(number)


def _change_capacity(machine: "StudyMachine", event: ev.CapacityChanged) -> None:
    number, shapes = campaign_number(machine, event.campaign), list(machine.plan.campaigns)
    if event.capacity < 1:
        raise TransitionError("Capacity must be 1 or more. To use none for now, pause the study.")
    shapes[number] = replace(shapes[number], capacity=event.capacity)
    machine.rebuild(replace(machine.plan, campaigns=tuple(shapes)))


def _add_agent(machine: "StudyMachine", name: str) -> None:
    if name.casefold() in (known.casefold() for known in machine.plan.agents):
        raise TransitionError(
            f"The study already has an agent {name!r}. A new version needs a new name."
        )
    machine.rebuild(replace(machine.plan, agents=(*machine.plan.agents, name)))
    for number, clock in enumerate(machine.clocks):
        if clock.quotas:
            machine.clocks[number] = clock._replace(quotas=(*clock.quotas, 0))


def _withdraw_agent(machine: "StudyMachine", agent: int) -> None:
    plan = machine.plan
    if agent in plan.withdrawn:
        raise TransitionError(f"{plan.agents[agent]} has already been withdrawn.")
    if len(plan.withdrawn) + 1 == len(plan.agents):
        raise TransitionError(f"{plan.agents[agent]} is the last agent. Stop the study instead.")
    machine.rebuild(replace(plan, withdrawn=(*plan.withdrawn, agent)))
    for number in range(len(machine.campaigns)):
        _leave_wave(machine, number, agent)


def _void_trial(machine: "StudyMachine", event: ev.TrialVoided) -> None:
    number, agent = campaign_number(machine, event.campaign), agent_number(machine, event.agent)
    plan, trial = machine.plan, (agent, number, event.wave)
    under_way = (
        machine.clocks[number].wave == event.wave and agent in machine.campaigns[number].trials
    )
    if trial in plan.voided:
        raise TransitionError("This trial is already void.")
    if not under_way:
        _trace(machine, event)
    others = [trace for trace in machine.scheduler.evidence.traces() if trace[:3] != trial]
    machine.rebuild(replace(plan, voided=(*plan.voided, trial)), others)
    if under_way:
        _leave_wave(machine, number, agent)


def _leave_wave(machine: "StudyMachine", number: int, agent: int) -> None:
    clock = machine.clocks[number]
    machine.clocks[number] = clock._replace(
        on_track=tuple(other for other in clock.on_track if other != agent),
        quotas=tuple(0 if other == agent else quota for other, quota in enumerate(clock.quotas)),
    )
    if open_round := machine.campaigns[number].round:
        open_round.expel(agent)


def _override_quota(machine: "StudyMachine", event: ev.QuotaOverridden) -> None:
    number, agent = campaign_number(machine, event.campaign), agent_number(machine, event.agent)
    state, clock, plan = machine.campaigns[number], machine.clocks[number], machine.plan
    open_round, shape = state.round, state.shape
    if not open_round or not isinstance(open_round.task, CollectOrders) or open_round.replacing:
        raise TransitionError(
            f"A quota can change only while its round takes orders, and {shape.name} takes none."
        )
    if agent in plan.withdrawn or (agent, number, clock.wave) in plan.voided:
        raise TransitionError(f"{event.agent} is out of this wave of {shape.name}.")
    more = event.quota - clock.quotas[agent]
    if clock.quotas[agent] and agent not in open_round.awaited:
        raise TransitionError(f"{event.agent} has already had its turn in this round.")
    if not 0 <= event.quota <= shape.batch:
        raise TransitionError(f"A quota in {shape.name} must be from 0 to {shape.batch}.")
    if more > 0 and sum(clock.quotas) + more > shape.capacity:
        raise TransitionError(
            f"The quotas would add up to {sum(clock.quotas) + more}, and the capacity is "
            f"{shape.capacity}. Lower another quota or raise the capacity first."
        )
    if more > 0 and not machine.affords(more, shape):
        raise TransitionError("The budget cannot pay for that quota.")
    state.trials.setdefault(agent, TrialAccount()).offered += more
    quotas = tuple(event.quota if other == agent else q for other, q in enumerate(clock.quotas))
    full = shape.batch * clock.opened
    on_track = tuple(i for i, q in enumerate(quotas) if q and state.trials[i].offered == full)
    machine.clocks[number] = clock._replace(on_track=on_track, quotas=quotas)
    finishing = on_track if clock.opened == shape.rounds else ()
    open_round.requote({other: quota for other, quota in enumerate(quotas) if quota}, finishing)


def _approve(machine: "StudyMachine", event: ev.RoundApproved) -> None:
    open_round = machine.campaigns[campaign_number(machine, event.campaign)].round
    if not open_round or not isinstance(open_round.task, Measure) or open_round.approved:
        raise TransitionError(f"{event.campaign} has no closed round that waits for approval.")
    open_round.approved = True


def _send(machine: "StudyMachine", event: ev.JobSent) -> None:
    open_round, job = machine.awaiting(campaign_number(machine, event.campaign), Measure)
    if machine.paused or event.key != job.key or open_round.sent == job.key:
        raise TransitionError(f"The job {event.key} may not be sent now.")
    open_round.sent = job.key


def _settle(machine: "StudyMachine", event: ev.JobSettled) -> None:
    open_round, _ = machine.awaiting(campaign_number(machine, event.campaign), Measure)
    if open_round.sent != event.key:
        raise TransitionError(f"The job {event.key} is not at the lab.")
    machine.apply(event.ending)


def _trace(
    machine: "StudyMachine", event: ev.TrialRegraded | ev.OutcomeCorrected | ev.TrialVoided
) -> Trace:
    number, agent = campaign_number(machine, event.campaign), agent_number(machine, event.agent)
    if (trace := machine.scheduler.evidence.trials(agent, number).get(event.wave)) is None:
        raise TransitionError(
            f"{event.agent} has no results in wave {event.wave} of {event.campaign}."
        )
    return trace


def _replace_trace(machine: "StudyMachine", new: Trace) -> None:
    traces = machine.scheduler.evidence.traces()
    machine.rebuild(machine.plan, [new if old[:3] == new[:3] else old for old in traces])

"""What is due in a study. These are pure functions of its state, its set-up and the time."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from scheduler.runner.setup import Setup
from scheduler.state import events as ev
from scheduler.state.campaign_state import CampaignState
from scheduler.state.periods import LabPeriods
from scheduler.state.rehearsals import ending, next_key
from scheduler.state.study_state import StudyState
from scheduler.state.tasks import CollectOrders, DrawSeeds, Release
from scheduler.state.trials import LabJob, Trial, TrialKey


class AskAgents(NamedTuple):
    """Built-in agents have yet to order in a campaign's round."""

    campaign: str


class FollowJob(NamedTuple):
    """A campaign's job is recorded as sent, and its lab must be asked about it."""

    campaign: str
    key: str


class Grade(NamedTuple):
    """A campaign's round has its readings and deliverables, and must be scored."""

    campaign: str


class Regrade(NamedTuple):
    """A scored trial has delivered again, or a held-out reading has been corrected."""

    trial: TrialKey


class Rehearse(NamedTuple):
    """Built-in agents have yet to rehearse in a campaign."""

    campaign: str


class FollowRehearsal(NamedTuple):
    """An outside agent's rehearsal has begun."""

    trial: TrialKey


SlowWork = AskAgents | FollowJob | Grade | Regrade | Rehearse | FollowRehearsal


def next_period(state: StudyState, setup: Setup, now: datetime) -> ev.PeriodStarted | None:
    """The start of a period, if one is due. It comes before any other event."""
    if not state.labs or state.paused or not state.opens_rounds or state.conclusion():
        return None
    if setup.timed:
        over = [name for name, lab in state.labs.items() if lab.is_over(now)]
        needed = tuple(name for name in over if _needs_period(state, setup, state.labs[name]))
        return ev.PeriodStarted(needed, timed=True) if needed else None
    if state.rehearsing:
        return None
    if open_rounds := [campaign for campaign in state.campaigns if campaign.round]:
        held_up = all(_is_held_up(state, setup, campaign) for campaign in open_rounds)
        done = held_up and not next_event(state, setup, now)
    else:
        done = not state.ready()
    if done or not state.stepping:
        return ev.PeriodStarted(tuple(state.labs), timed=False)
    return None


def opening(state: StudyState, setup: Setup) -> Sequence[int]:
    """The campaigns for which the policy should be asked now."""
    if state.paused or not state.opens_rounds:
        return ()
    if state.unopened:
        return [state.campaign(name).number for name in state.unopened]
    if setup.lockstep and any(each.round or each.rehearsing for each in state.campaigns):
        return ()
    return state.ready()


def next_event(state: StudyState, setup: Setup, now: datetime) -> ev.Event | None:
    """The next event that needs no policy, agent, lab or grader."""
    if state.paused or state.ended:
        return None
    for key in _next_rehearsals(state):
        if state.stopping or state.is_withdrawn(key.agent):
            return ending(state, key, ev.Progress(0, None, note="The operator ended it."), now)
        if not (setup.is_builtin(state, key) or key in state.rehearsals):
            return ev.RehearsalBegun(key.campaign, key.agent, key.wave)
    for campaign in state.campaigns:
        if isinstance(campaign.task, CollectOrders):
            for trial in campaign.awaited:
                if trial.queued:
                    return ev.OrderPlaced(campaign.name, trial.key.agent, trial.queued.designs)
            if _may_close_orders(state, setup, campaign, now):
                return ev.OrdersClosed(campaign.name)
        elif isinstance(campaign.task, DrawSeeds):
            if not _must_wait_its_turn(state, setup, campaign):
                ids = setup.campaigns[campaign.name].ids
                rows = setup.seed_rows(state, campaign.name, campaign.task.wave).tolist()
                return ev.WellsOrdered(campaign.name, "seed", tuple(ids[row] for row in rows))
        elif confirmations := _confirmations(state, setup, campaign):
            return confirmations
    jobs = {name: job for name in state.plan.campaign_names if (job := state.job(name))}
    at_lab = [name for name, job in jobs.items() if job.sent_at]
    waiting = [n for n, job in jobs.items() if _may_send(state, setup, job) and state.sending(job)]
    waiting.sort(key=lambda name: (not _is_split(state.campaign(name)), jobs[name].since))
    for name in setup.with_room(waiting, at_lab):
        return state.sending(jobs[name])
    return None if state.ungraded else state.conclusion()


def slow_work(state: StudyState, setup: Setup, now: datetime) -> list[SlowWork]:
    """What agents, labs and graders should be doing now."""
    due: list[SlowWork] = []
    for campaign in state.campaigns:
        if _awaits_builtin(state, setup, campaign):
            due.append(AskAgents(campaign.name))
        elif gradable(state, setup, campaign.name, now):
            due.append(Grade(campaign.name))
        elif (job := state.job(campaign.name)) and job.sent_at:
            due.append(FollowJob(campaign.name, job.key))
    if not state.paused:
        keys = _next_rehearsals(state)
        due += dict.fromkeys(Rehearse(k.campaign) for k in keys if setup.is_builtin(state, k))
        due += [FollowRehearsal(key) for key in keys if key in state.rehearsals]
    return [*due, *map(Regrade, sorted(state.ungraded))]


def gradable(state: StudyState, setup: Setup, name: str, now: datetime) -> Release | None:
    """A campaign's task, if its round may be scored now."""
    campaign = state.campaign(name)
    if not isinstance(task := campaign.task, Release) or state.paused:
        return None
    if state.stopping:
        return task
    if _is_behind(state, setup, campaign):
        return None
    awaited = (_awaits_delivery(state, setup, campaign.trials[agent]) for agent in task.finishing)
    return task if _is_late(state, name, now) or not any(awaited) else None


def need_of_operator(state: StudyState, setup: Setup) -> str | None:
    """Why a study cannot go on unless it is served, if it cannot."""
    if state.paused:
        return "The study is paused."
    for name in state.plan.agents:
        spec = setup.agent(state, name)
        if not (spec.in_process or spec.is_launched or state.is_withdrawn(name)):
            return f"The agent {name!r} connects from outside."
    for name in state.plan.campaign_names:
        if (job := state.job(name)) and setup.awaits_approval(state, job):
            return setup.approval_needed(job)
    return None


def _next_rehearsals(state: StudyState) -> list[TrialKey]:
    return [next_key(state, a, each.name) for each in state.campaigns for a in each.rehearsing]


def _may_send(state: StudyState, setup: Setup, job: LabJob | None) -> bool:
    return job is not None and not (job.sent_at or setup.awaits_approval(state, job))


def _is_split(campaign: CampaignState) -> bool:
    """Whether part of a campaign's job has been measured. The rest then goes before other jobs."""
    return campaign.round is not None and bool(campaign.round.earlier_parts)


def _needs_period(state: StudyState, setup: Setup, lab: LabPeriods) -> bool:
    """Whether a new period would be of use. For planning, an unused one is as good as new."""
    if state.stepped or (lab.used and any(state.is_ready(each.number) for each in lab.campaigns)):
        return True
    return any(_may_send(state, setup, state.job(each.name)) for each in lab.campaigns)


def _is_held_up(state: StudyState, setup: Setup, campaign: CampaignState) -> bool:
    """Whether an open round waits for room at its lab, or in lockstep for an earlier campaign."""
    if job := state.job(campaign.name):
        return job.sent_at is None and not state.designs_that_fit(job)
    return _is_behind(state, setup, campaign) and not campaign.awaited


def _may_close_orders(
    state: StudyState, setup: Setup, campaign: CampaignState, now: datetime
) -> bool:
    # A built-in agent is only ever late because the runner is.
    if campaign.awaited and (
        not _is_late(state, campaign.name, now) or _awaits_builtin(state, setup, campaign)
    ):
        return False
    return not _must_wait_its_turn(state, setup, campaign)


def _confirmations(
    state: StudyState, setup: Setup, campaign: CampaignState
) -> ev.WellsOrdered | None:
    """Fresh wells for the best design of each finished trial, as far as the budget kept room."""
    current, rule = campaign.round, setup.campaigns[campaign.name].score
    if not (current and rule and current.confirmations and isinstance(current.task, Release)):
        return None
    if state.stopping or _must_wait_its_turn(state, setup, campaign):
        return None
    trials = (campaign.trials[agent] for agent in current.task.finishing)
    best = dict.fromkeys(rule.to_confirm(trial.readings(trial.funded)) for trial in trials)
    designs = tuple(filter(None, best)) * rule.confirm
    return ev.WellsOrdered(campaign.name, "confirm", designs[: current.confirmations])


def _must_wait_its_turn(state: StudyState, setup: Setup, campaign: CampaignState) -> bool:
    # On a tight budget, the order in which labs answer could decide who gets a retry.
    attempts = 2 * (state.plan.settings.retries + 1)
    price = sum(shape.capacity * shape.cost for shape in state.plan.campaigns)
    return state.budget_left < attempts * price and _is_behind(state, setup, campaign)


def _is_late(state: StudyState, campaign: str, now: datetime) -> bool:
    deadline = state.deadline(campaign, now)
    return deadline is not None and now >= deadline


def _is_behind(state: StudyState, setup: Setup, campaign: CampaignState) -> bool:
    """Whether, in lockstep, an earlier campaign must finish its round first."""
    return setup.lockstep and any(other.round for other in state.campaigns[: campaign.number])


def _awaits_builtin(state: StudyState, setup: Setup, campaign: CampaignState) -> bool:
    return any(setup.is_builtin(state, trial.key) for trial in campaign.awaited)


def _awaits_delivery(state: StudyState, setup: Setup, trial: Trial) -> bool:
    if setup.is_builtin(state, trial.key) or trial.posted:
        return False
    if trial.deliveries:
        return trial.is_revising or setup.is_verified_outside(state, trial.key)
    return setup.needs_deliverable(trial.key.campaign) and not trial.gave_up

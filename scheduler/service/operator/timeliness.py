"""Which actions apply now, and whether one has come to mean something else since it was chosen."""

from collections.abc import Sequence

from scheduler.reports.formats import words
from scheduler.runner.setup import Setup
from scheduler.service.errors import RefusedError
from scheduler.service.operator import actions as act
from scheduler.state import events as ev
from scheduler.state.study_state import StudyState
from scheduler.state.tasks import CollectOrders, Release
from scheduler.store.ledger import Entry

_PAUSES = ev.StudyPaused, ev.StudyResumed
_NEW_JOBS = ev.OrdersClosed, ev.WellsOrdered, ev.JobEnded, ev.AgentWithdrawn, ev.TrialVoided
# An event outdates an action if it is of one of these kinds and agrees in every `_SUBJECT`.
_OUTDATED_BY: dict[type[act.Action], tuple[type, ...]] = {
    act.Pause: _PAUSES,
    act.Resume: _PAUSES,
    act.SetCapacity: (ev.CapacityChanged,),
    act.ExtendDeadline: (ev.OrdersClosed, ev.RoundReleased, ev.DeadlineExtended),
    act.OverrideQuota: (ev.OrdersClosed, ev.RoundOpened, ev.QuotaOverridden),
    act.Approve: _NEW_JOBS,
    act.Decline: _NEW_JOBS,
    act.CorrectResult: (ev.ReadingCorrected,),
    act.RetractResult: (ev.ReadingCorrected,),
    act.CorrectSetup: (ev.SetupCorrected,),
    act.CorrectOutcome: (ev.OutcomeCorrected, ev.TrialRegraded),
    act.Reissue: (ev.SecretReissued,),
}
_SUBJECT = ("campaign", "agent", "wave", "design", "role")


def refuse_if_outdated(action: act.Action, entries: Sequence[Entry]) -> None:
    """Refuse an action if its subject has changed since the event that its author had `seen`."""
    if not isinstance(action, act.Conditional) or action.seen is None:
        return
    if action.seen > len(entries):
        raise RefusedError(409, f"The ledger has no event {action.seen:,}. Look again.")
    subject = {name: value for name in _SUBJECT if (value := getattr(action, name, None))}
    for sequence, _, event in entries[action.seen :]:
        if isinstance(event, _OUTDATED_BY[type(action)]) and all(
            getattr(event, name, value) == value for name, value in subject.items()
        ):
            what = f"{words(type(event).__name__).lower()}, event {sequence:,}"
            raise RefusedError(
                409, f"This has changed since you saw it ({what}). Nothing was done. Look again."
            )


def applicable(state: StudyState, setup: Setup) -> list[str]:
    """The names of the actions that could be taken now."""
    jobs = [job for name in state.plan.campaign_names if (job := state.job(name))]
    tasks = [campaign.task for campaign in state.campaigns]
    awaits_approval = any(setup.awaits_approval(state, job) for job in jobs)
    awaits_agent = any(isinstance(t, CollectOrders | Release) for t in tasks) or state.rehearsing
    running = state.opens_rounds
    applies = dict.fromkeys(("capacity", "add-agent", "withdraw-agent", "stop"), running) | {
        "pause": running and not state.paused,
        "resume": running and state.paused,
        "extend-deadline": running and awaits_agent,
        "override-quota": any(isinstance(task, CollectOrders) for task in tasks),
        "approve": awaits_approval,
        "decline": awaits_approval,
        "settle-job": any(job.sent_at for job in jobs),
    }
    return [name for name in act.ACTIONS if applies.get(name, True)]

"""Plays a ledger again, and asks the policy for every allocation afresh."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from labquota_base.errors import LabquotaError
from scheduler.engine.policies.even import Uniform
from scheduler.engine.registry import PolicyUnavailableError
from scheduler.state import events as ev
from scheduler.state.defaults import other_libraries
from scheduler.state.study_state import StudyState
from scheduler.state.transitions import apply, replay


@dataclass(frozen=True)
class Audit:
    """What was checked, and each thing that does not agree.

    Attributes:
        allocations: How many were recomputed.
        head: The last hash.
        unchecked: Why no allocation could be recomputed, if so. Such an audit is never `ok`.
    """

    study: str
    events: int
    allocations: int
    interventions: int
    problems: tuple[str, ...]
    head: str = ""
    unchecked: str = ""

    @property
    def ok(self) -> bool:
        return not (self.problems or self.unchecked)


def audit_events(ledger: Sequence[ev.Event], times: Sequence[datetime] = ()) -> Audit:
    """Check that each event was lawful, and that the study's version of its policy agrees.

    The lengths of a lab's periods are checked only if the `times` of the events are given.
    """
    try:
        state, unchecked = replay(ledger[:1]), ""
    except PolicyUnavailableError as error:
        # Whether an event is lawful depends on no policy, so any will do for that.
        state, unchecked = replay(ledger[:1], Uniform()), str(error)
    problems, allocations, disagrees = [], 0, False
    decided: list[ev.Decision] = []
    for sequence, event in enumerate(ledger[1:], start=2):
        try:
            if not unchecked:
                decided = _decisions(state, event, decided[1:])
                allocations += bool(decided)
                if problem := _disagreement(state, event, decided):
                    problems.append(f"event {sequence}: {problem}")
                    disagrees = True
            apply(state, event, times[sequence - 1] if times else ev.NO_TIME)
        except LabquotaError as error:
            problems.append(f"event {sequence}: its {type(event).__name__} is unlawful: {error}")
            break
    if disagrees and (libraries := other_libraries(state.started)):
        problems.append(f"{libraries} That can change a decision, so audit it under those too.")
    interventions = sum(isinstance(event, ev.Intervention) for event in ledger)
    counts = len(ledger), allocations, interventions
    return Audit(state.plan.name, *counts, tuple(problems), unchecked=unchecked)


def _decisions(state: StudyState, event: ev.Event, rest: list[ev.Decision]) -> list[ev.Decision]:
    """The policy's decisions from this event on. It is asked once for each opening."""
    if not isinstance(event, ev.Decision):
        return []
    if rest and rest[0].opening == event.opening:
        return rest
    return state.decide([state.campaign(name).number for name in event.opening or [event.campaign]])


def _disagreement(state: StudyState, event: ev.Event, decided: list[ev.Decision]) -> str | None:
    if isinstance(event, ev.StudyEnded):
        due = state.conclusion()
        if due != event:
            reason = f"ends as {due.reason!r}" if due else "is not over"
            return f"the study ended as {event.reason!r}, but by its events it {reason}"
    elif isinstance(event, ev.RehearsalsOrdered):
        wanted = state.decide_rehearsals([state.campaign(name).number for name in event.opening])
        if wanted != event:
            counts = wanted.counts if wanted else "none"
            return f"the rehearsals {event.counts} were ordered, but the policy orders {counts}"
    elif isinstance(event, ev.Decision):
        stored, recomputed = (
            each.quotas if isinstance(each, ev.RoundOpened) else "no wave"
            for each in (event, decided[0])
        )
        if stored != recomputed:
            return f"{event.campaign} was given {stored}, but the policy gives {recomputed}"
    return None

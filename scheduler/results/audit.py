"""Plays a ledger again, and asks the policy for every allocation afresh."""

from collections.abc import Sequence
from dataclasses import dataclass

from labquota_base.errors import LabquotaError
from scheduler.engine.policies.even import Uniform
from scheduler.engine.registry import PolicyUnavailableError
from scheduler.state import events as ev
from scheduler.state.defaults import other_libraries
from scheduler.state.interventions import check_names
from scheduler.state.machine import StudyMachine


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


def audit_events(ledger: Sequence[ev.Event]) -> Audit:
    """Check that each event was lawful, and that the study's version of its policy agrees."""
    try:
        machine, unchecked = StudyMachine.replay(ledger[:1]), ""
    except PolicyUnavailableError as error:
        # Whether an event is lawful depends on no policy, so any will do for that.
        machine, unchecked = StudyMachine.replay(ledger[:1], Uniform()), str(error)
    problems, allocations, disagrees = [], 0, False
    for sequence, event in enumerate(ledger[1:], start=2):
        try:
            check_names(machine, event)
            if not unchecked:
                allocations += isinstance(event, ev.RoundOpened | ev.CampaignRested)
                if problem := _disagreement(machine, event):
                    problems.append(f"event {sequence}: {problem}")
                    disagrees = True
            machine.apply(event)
        except LabquotaError as error:
            problems.append(f"event {sequence}: its {type(event).__name__} is unlawful: {error}")
            break
    if disagrees and (libraries := other_libraries(machine.started)):
        problems.append(f"{libraries} That can change a decision, so audit it under those too.")
    interventions = sum(isinstance(event, ev.Intervention) for event in ledger)
    counts = len(ledger), allocations, interventions
    return Audit(machine.plan.name, *counts, tuple(problems), unchecked=unchecked)


def _disagreement(machine: StudyMachine, event: ev.Event) -> str | None:
    if isinstance(event, ev.StudyEnded):
        due = machine.conclusion()
        if due != event:
            reason = f"ends as {due.reason!r}" if due else "is not over"
            return f"the study ended as {event.reason!r}, but by its events it {reason}"
    elif isinstance(event, ev.RoundOpened | ev.CampaignRested):
        due_decision = next(
            machine.decide([machine.plan.campaign_numbers[c] for c in event.opening])
        )
        stored, recomputed = (
            each.quotas if isinstance(each, ev.RoundOpened) else "no wave"
            for each in (event, due_decision)
        )
        if stored != recomputed:
            return f"{event.campaign} was given {stored}, but the policy gives {recomputed}"
    return None

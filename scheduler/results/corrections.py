"""What the operator changed in the evidence, and what that did to the verdict."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from datetime import datetime
from typing import Any

from labquota_base.words import chance, listed
from scheduler.engine.evidence import Trace
from scheduler.engine.scale import Scale
from scheduler.engine.scheduling import Scheduler
from scheduler.engine.verdict import Verdict, verdict_of
from scheduler.state import events as ev
from scheduler.state.study_state import StudyState
from scheduler.state.trials import TrialKey

Correcting = ev.ReadingCorrected | ev.OutcomeCorrected | ev.TrialVoided

_OUTCOMES = {True: "resolved", False: "failed", None: "no result"}


@dataclass(frozen=True)
class Correction:
    """One change to a reading or a trial.

    Attributes:
        sequence: Its place in the ledger, from 1.
        subject: The well or the trial, in words.
        old, new: What it was and what it became, in words.
        design, readings: For a well, its design and the values that it had before.
        trials: The trials that rest on it, as agent, campaign and wave.
        before, after: The verdict's answer just before and after it, with its chance.
        changed_verdict: Whether those two answers differ in more than their chance.
    """

    sequence: int
    at: str | None
    who: str
    why: str
    campaign: str
    subject: str
    old: str
    new: str
    design: str | None
    readings: dict[str, float] | None
    trials: tuple[tuple[str, str, int], ...]
    before: str
    after: str = ""
    changed_verdict: bool = False

    @property
    def effect(self) -> str:
        if self.before == self.after:
            return "It left the verdict as it was."
        opening = "It changed the verdict" if self.changed_verdict else "It moved only the chance,"
        return f"{opening} from {self.before} to {self.after}."

    @property
    def sentence(self) -> str:
        change = f"{self.who} changed {self.subject} from {self.old} to {self.new}"
        return f"{change} ({self.why}). {self.effect}"

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"trials": list(map(list, self.trials)), "effect": self.effect}


@dataclass(frozen=True)
class Uncorrected:
    """The verdict today if the trials had the scores that they had before any correction.

    Attributes:
        inseparable: How many corrections stay in it, because a trial was scored on them later.
    """

    answer: str
    differs: bool
    inseparable: int


class Corrections:
    """Collects a ledger's corrections. Show it each event before that is applied."""

    def __init__(self, state: StudyState) -> None:
        self._state = state
        self._found: list[Correction] = []
        self._open: tuple[Correction, Verdict] | None = None
        self._originals: dict[tuple[int, int, int], Trace] = {}
        self._undoable: list[tuple[Correcting, set[TrialKey]]] = []
        self._latest: tuple[Scheduler, int, Verdict] | None = None

    def see(self, event: ev.Event, at: datetime | None) -> None:
        # The new grades that follow a corrected reading are part of its effect.
        if not isinstance(event, ev.TrialRegraded):
            self._close()
        if not isinstance(event, Correcting):
            return
        state, verdict = self._state, self._verdict()
        keys = [key for key in self._resting_on(event) if not state.is_void(key)]
        graded = {key: state.trace(key) for key in keys if state.trial(key).scored}
        over = {key for key in graded if state.trial(key).finished}
        for key in graded if isinstance(event, ev.TrialVoided) else over:
            self._originals.setdefault(state.numbered(key), graded[key])
        self._undoable.append((event, set(keys) if isinstance(event, ev.TrialVoided) else over))
        when = at.isoformat(timespec="seconds") if at else None
        signed = state.length + 1, when, event.who, event.why, event.campaign
        if isinstance(event, ev.ReadingCorrected):
            values = dict(state.jobs[event.key].readings[event.well].values)
            subject = f"the reading of {event.design} in well {event.well + 1} of {event.key}"
            change = _values(values), _values(event.reading.values), event.design, values
            correction = Correction(*signed, subject, *change, tuple(keys), _summary(verdict))
        else:
            subject = f"the trial of {event.agent} on {event.campaign} in wave {event.wave}"
            old = _result(state, graded.get(TrialKey.of(event)))
            new = "void" if isinstance(event, ev.TrialVoided) else _OUTCOMES[event.outcome]
            correction = Correction(
                *signed, subject, old, new, None, None, tuple(keys), _summary(verdict)
            )
        self._open = correction, verdict

    def finish(self) -> tuple[tuple[Correction, ...], Uncorrected | None]:
        """The corrections, and the verdict without them, once the last event is applied."""
        self._close()
        if not self._found:
            return (), None
        now = self._state.scheduler
        traces = {trace[:3]: trace for trace in now.evidence.traces()} | self._originals
        undone = Scheduler(replace(now.plan, voided=()), now.policy)
        for trace in traces.values():
            undone.observe(trace)
        for rehearsal in now.evidence.rehearsals:
            undone.observe_rehearsal(rehearsal)
        verdict = verdict_of(undone)
        inseparable = sum(not over.issuperset(self._resting_on(e)) for e, over in self._undoable)
        differs = _gist(verdict) != _gist(self._verdict())
        return tuple(self._found), Uncorrected(_summary(verdict), differs, inseparable)

    def _close(self) -> None:
        if self._open:
            (correction, before), after, self._open = self._open, self._verdict(), None
            changed = _gist(before) != _gist(after)
            self._found.append(replace(correction, after=_summary(after), changed_verdict=changed))

    def _verdict(self) -> Verdict:
        """A whole plate may be corrected at once, and most of its wells change no score."""
        scheduler = self._state.scheduler
        changes = scheduler.evidence.updates + len(scheduler.evidence.rehearsals)
        if not self._latest or self._latest[:2] != (scheduler, changes):
            self._latest = scheduler, changes, verdict_of(scheduler)
        return self._latest[2]

    def _resting_on(self, event: Correcting) -> Sequence[TrialKey]:
        if not isinstance(event, ev.ReadingCorrected):
            return [TrialKey.of(event)]
        return [t.key for t in self._state.resting_on(self._state.jobs[event.key], event.well)]


def _summary(verdict: Verdict) -> str:
    """A verdict in a few words."""
    assert verdict.answer
    if verdict.status in ("none", "nobody_passed"):
        return "no verdict" if verdict.status == "none" else "nobody passing"
    if verdict.tied:
        return f"a tie between {listed(verdict.tied)}"
    return f"{listed(verdict.answer.agents)} ({chance(verdict.answer.probability)})"


def _gist(verdict: Verdict) -> tuple[bool, Iterable[str], Iterable[str]]:
    assert verdict.answer
    if verdict.status == "nobody_passed":
        return False, (), ()
    return True, set(verdict.answer.agents) - set(verdict.tied), verdict.tied


def _values(values: Mapping[str, float]) -> str:
    return ", ".join(f"{name} = {value:.10g}" for name, value in values.items()) or "no reading"


def _result(state: StudyState, trace: Trace | None) -> str:
    if trace is None or not trace.final or trace.score is None:
        return _OUTCOMES[trace.outcome if trace else None]
    scale = state.plan.campaigns[trace.campaign].scale or Scale()
    return f"a score of {scale.number(trace.score)} {scale.unit}".strip()

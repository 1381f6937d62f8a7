"""What the operator changed in the evidence, and what that did to the verdict."""

from collections.abc import Iterable, Mapping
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

Correcting = ev.ReadingCorrected | ev.SetupCorrected | ev.OutcomeCorrected | ev.TrialVoided

Traces = dict[tuple[int, int, int], Trace]

_OUTCOMES = {True: "resolved", False: "failed", None: "no result"}


@dataclass(frozen=True)
class Correction:
    """One change to a reading or a trial.

    Attributes:
        sequence: Its place in the ledger, from 1.
        subject: The well or the trial, in words.
        old, new: What it was and what it became, in words.
        design: That of a corrected reading.
        trials: The trials that rest on it, as agent, campaign and wave.
        before, after: The answer at that time without it and with it, each with its chance.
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
    trials: tuple[tuple[str, str, int], ...]
    before: str = ""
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
        self._open: tuple[Correction, Traces] | None = None
        self._originals: Traces = {}
        self._undoable: list[tuple[Correcting, set[TrialKey]]] = []
        self._latest: tuple[Scheduler, int, Verdict] | None = None

    def see(self, event: ev.Event, at: datetime | None) -> None:
        state = self._state
        # The new grades that follow a corrected reading are part of its effect.
        regrading = isinstance(event, ev.TrialRegraded) or state.ungraded
        if isinstance(event, Correcting) or not regrading:
            self._close()
        if not isinstance(event, Correcting):
            return
        keys = [key for key in self._resting_on(event) if not state.is_void(key)]
        graded = {key: state.trace(key) for key in keys if state.trial(key).scored}
        # A trial under way will be scored again, on the corrected readings alone.
        over = {k for k in keys if state.trial(k).finished or isinstance(event, ev.TrialVoided)}
        for key in over & graded.keys():
            self._originals.setdefault(state.numbered(key), graded[key])
        self._undoable.append((event, over))
        when = at.isoformat(timespec="seconds") if at else None
        signed = state.length + 1, when, event.who, event.why, event.campaign
        correction = Correction(*signed, *_change(state, event, graded), tuple(keys))
        self._open = correction, {trace[:3]: trace for trace in graded.values()}

    def finish(self) -> tuple[tuple[Correction, ...], Uncorrected | None]:
        """The corrections, and the verdict without them, once the last event is applied."""
        self._close()
        if not self._found:
            return (), None
        verdict = self._verdict(self._originals)
        inseparable = sum(not over.issuperset(self._resting_on(e)) for e, over in self._undoable)
        differs = _gist(verdict) != _gist(self._verdict({}))
        return tuple(self._found), Uncorrected(_summary(verdict), differs, inseparable)

    def _close(self) -> None:
        if self._open:
            (correction, earlier), self._open = self._open, None
            before, after = self._verdict(earlier), self._verdict({})
            correction = replace(correction, before=_summary(before), after=_summary(after))
            self._found.append(replace(correction, changed_verdict=_gist(before) != _gist(after)))

    def _verdict(self, earlier: Traces) -> Verdict:
        """The verdict now, with some trials as they were earlier."""
        now = self._state.scheduler
        traces = {trace[:3]: trace for trace in now.evidence.traces()}
        if not earlier.items() <= traces.items():
            then = (traces | earlier).values()
            return verdict_of(Scheduler(now.plan, now.policy, then, now.evidence.rehearsals))
        # A whole plate may be corrected at once, and most of its wells change no score.
        changes = now.evidence.updates + len(now.evidence.rehearsals)
        if not self._latest or self._latest[:2] != (now, changes):
            self._latest = now, changes, verdict_of(now)
        return self._latest[2]

    def _resting_on(self, event: Correcting) -> list[TrialKey]:
        state = self._state
        if isinstance(event, ev.ReadingCorrected):
            return [trial.key for trial in state.resting_on(state.jobs[event.key], event.well)]
        if not isinstance(event, ev.SetupCorrected):
            return [TrialKey.of(event)]
        if event.held_out:
            return [trial.key for trial in state.judged_on_holdout(event.campaign)]
        waves = [wave for wave, each in state.campaign(event.campaign).corrections if each is event]
        trials = (key for key in state.trials if key.campaign == event.campaign)
        return [key for key in trials if waves and key.wave >= waves[0]]


def _change(
    state: StudyState, event: Correcting, graded: Mapping[TrialKey, Trace]
) -> tuple[str, str, str, str | None]:
    """A correction's subject, its old and new value, and its design."""
    if isinstance(event, ev.ReadingCorrected):
        subject = f"the reading of {event.design} in well {event.well + 1} of {event.key}"
        old = state.jobs[event.key].readings[event.well]
        return subject, _values(old.values), _values(event.reading.values), event.design
    if isinstance(event, ev.SetupCorrected):
        subject = f"the {'held-out' if event.held_out else 'seed'} reading of {event.design}"
        return subject, _values(event.old.values), _values(event.reading.values), event.design
    subject = f"the trial of {event.agent} on {event.campaign} in wave {event.wave}"
    new = "void" if isinstance(event, ev.TrialVoided) else _OUTCOMES[event.outcome]
    return subject, _result(state, graded.get(TrialKey.of(event))), new, None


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

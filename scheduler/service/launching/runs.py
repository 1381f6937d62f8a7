"""Looks after each launched agent: when it works, for how long, and what its exit means."""

import math
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from lab_adapters.remote.credentials import is_loopback
from scheduler.runner.live import LiveStudy
from scheduler.service.agents.lab_api import LabApi
from scheduler.service.agents.trial_status import OVER
from scheduler.service.launching.places import Places
from scheduler.service.launching.starter import Starter
from scheduler.service.launching.usage import Report
from scheduler.state import events as ev
from scheduler.state.trials import TrialKey
from scheduler.store.journal import DatabaseJournal
from scheduler.studyfile.durations import seconds_of

EXIT_GRACE_SECONDS = 30.0  # An agent that has been told to exit may still tidy up.
RESTART_PAUSES = (10.0, 60.0)  # Seconds, after a provider's first and second failure in a trial.
CHECK_EVERY_SECONDS = 5.0
_LAST_WORDS_SECONDS = 5.0
_AWAITED = ("order", "deliver", "revise")


@dataclass
class _Timers:
    """A trial's seconds of work so far, and moments on the monotonic clock."""

    worked: float
    at_work: float | None = None
    idle_since: float = field(default_factory=time.monotonic)
    checked: float = field(default_factory=time.monotonic)
    failed_at: float | None = None
    over_since: float | None = None


class Runs:
    """Keeps one copy of a launched agent running for each of its open trials.

    An agent that waits for the lab gives up its place to one that has work to do, and is suspended
    until it has work and a place again. So a round never waits for a place that it holds itself.
    """

    def __init__(self, live: LiveStudy, lab_api: LabApi, starter: Starter) -> None:
        self._live, self._lab_api, self._starter = live, lab_api, starter
        self._launcher, self._launches = starter.launcher, live.study.launches
        self._journal = DatabaseJournal(live.ledger)
        self._places = Places(live.study.service.max_agents)
        self._timers: dict[TrialKey, _Timers] = {}
        self._noted: dict[TrialKey, int] = {}
        self._taken_over: set[TrialKey] = set()

    def name(self, key: TrialKey) -> str:
        """A trial's name, in the manner of a job's key."""
        return f"c{list(self._live.campaigns).index(key.campaign) + 1}-w{key.wave}-{key.agent}"

    def logs(self, key: TrialKey) -> list[Path]:
        """The files of what a trial's agent has printed, oldest first."""
        if (launch := self._launches.get(key.agent)) is None:
            return []
        name = self.name(key)
        runs = range(1, self._launcher.starts(name) + 1)
        paths = dict.fromkeys(self._starter.log(launch, name, run) for run in runs)
        return [path for path in paths if path.is_file()]

    def look_after(self, key: TrialKey) -> bool:
        """Do what is due for a trial's agent. Returns whether there may be more to do later."""
        if key not in self._taken_over:  # After a restore, even a new trial may have had a start.
            self._take_over(key)
        if key not in self._timers:
            stored = self._journal.get(self._entry("worked", key)) or {"seconds": 0.0}
            self._timers[key] = _Timers(stored["seconds"])
        step = self._step(key)
        if step in OVER:
            return self._dismiss(key)
        if not self._launcher.is_alive(self.name(key)):
            self._start_or_excuse(key)
        elif step in _AWAITED:
            self._keep_working(key)
        else:
            self._let_wait(key)
        return True

    def stop_all(self, gently: bool = False) -> None:
        """End every agent that this study started; `gently`, after a moment to exit by itself."""
        keys = self._keys()
        running = [key for key in keys if self._launcher.is_alive(self.name(key))]
        # A harness reports its cost only once its model has had its last word.
        reports = any(self._launches[key.agent].agent.harness for key in running)
        patience = gently * (EXIT_GRACE_SECONDS if reports else _LAST_WORDS_SECONDS)
        names, until = list(map(self.name, running)), time.monotonic() + patience
        for name in names:
            self._launcher.suspend(name, False)
        while time.monotonic() < until and any(map(self._launcher.is_alive, names)):
            time.sleep(0.1)
        self._stop(running, "")
        for key in keys:
            self._note_exit(key)

    def note_outage(self) -> None:
        """Give another start to agents that were stopped with the service, or gave up on it."""
        for key in self._keys():
            self._take_over(key)

    def _take_over(self, key: TrialKey) -> None:
        name = self.name(key)
        self._taken_over.add(key)
        if self._step(key) in OVER or not (starts := self._launcher.starts(name)):
            return
        with self._live.reading(key) as state:
            left_earlier = any(run.run == starts for run in state.trials[key].runs)
        if not self._launcher.is_alive(name):
            if not left_earlier:
                self._journal.put(self._entry("interrupted", key), {"start": starts})
        elif not self._is_held(key):
            self._places.occupy(key)

    def _keep_working(self, key: TrialKey) -> None:
        timers, now = self._timers[key], time.monotonic()
        if self._is_held(key):
            if not self._places.take(key):
                return
            self._launcher.suspend(self.name(key), False)
            self._hold(key, False)
        with self._live.reading(key) as state:
            timers.worked += 0 if state.paused else now - (timers.at_work or now)
        timers.at_work = timers.idle_since = now
        self._check_limits(key)

    def _let_wait(self, key: TrialKey) -> None:
        timers, after = self._timers[key], self._launches[key.agent].harness.suspend_after
        timers.at_work = None
        polls = after and time.monotonic() - timers.idle_since > seconds_of(after)
        if self._is_held(key):
            self._places.leave(key)
        elif polls or self._places.are_short:
            self._hold(key, True)
            self._launcher.suspend(self.name(key), True)
            self._places.leave(key)
        else:
            self._check_limits(key)

    def _check_limits(self, key: TrialKey) -> None:
        timers, launch = self._timers[key], self._launches[key.agent]
        is_limited = launch.agent.cost_limit or self._seconds_allowed(key) < math.inf
        if is_limited and time.monotonic() - timers.checked >= CHECK_EVERY_SECONDS:
            timers.checked = time.monotonic()
            self._journal.put(self._entry("worked", key), {"seconds": timers.worked})
            running = launch.agent.cost_limit and self._report(key).usage().cost
            if limit := self._limit_reached(key, running or 0):
                self._stop([key], limit)

    def _limit_reached(self, key: TrialKey, unrecorded: float = 0) -> str:
        if self._timers[key].worked >= self._seconds_allowed(key):
            return "time limit"
        return "cost limit" if unrecorded >= self._cost_left(key) else ""

    def _seconds_allowed(self, key: TrialKey) -> float:
        limit = self._launches[key.agent].agent.time_limit
        task = self._live.campaigns[key.campaign].task
        return seconds_of(limit) if limit else task.manifest.agent.timeout_sec if task else math.inf

    def _cost_left(self, key: TrialKey) -> float:
        with self._live.reading(key) as state:
            spent = sum(run.cost or 0 for run in state.trials[key].runs)
        return (self._launches[key.agent].agent.cost_limit or math.inf) - spent

    def _dismiss(self, key: TrialKey) -> bool:
        timers, name = self._timers[key], self.name(key)
        if self._launcher.is_alive(name):
            if timers.over_since is None:
                timers.over_since = time.monotonic()
                self._launcher.suspend(name, False)
                self._places.leave(key)
            if time.monotonic() - timers.over_since < EXIT_GRACE_SECONDS:
                return True
            self._stop([key], "")
        self._places.leave(key)
        self._note_exit(key)
        return False

    def _start_or_excuse(self, key: TrialKey) -> None:
        name, timers = self.name(key), self._timers[key]
        status, starts = self._launcher.exit_status(name), self._launcher.starts(name)
        timers.at_work = None
        self._note_exit(key)
        with self._live.reading(key) as state:
            runs, has_ordered = state.trials[key].runs[:], bool(state.trials[key].submitted)
        stopped = self._journal.get(self._entry("stopped", key)) or {}
        limit = stopped.get("limit") or self._limit_reached(key)
        interrupted = self._journal.get(self._entry("interrupted", key)) or {}
        cut_off = status is None or starts in (stopped.get("start"), interrupted.get("start"))
        if runs and runs[-1].run == starts and runs[-1].fault:
            faults = sum(bool(run.fault) for run in runs)
            # A new agent would not remember the orders, so it would not be the same trial.
            if has_ordered or faults > len(RESTART_PAUSES) or limit:
                self._void(key, runs[-1].fault)
                return
            timers.failed_at = timers.failed_at or time.monotonic()
            if time.monotonic() - timers.failed_at < RESTART_PAUSES[faults - 1]:
                self._hold(key, True)
                self._places.leave(key)
                return
        elif limit or not cut_off:
            how = f"reached its {limit}" if limit else f"ended with status {status}"
            self._excuse(key, how)
            return
        if self._places.are_limited and self._step(key) not in _AWAITED:
            self._places.leave(key)
        elif self._places.take(key):
            self._starter.start(key, name, has_ordered, self._cost_left(key))
            timers.failed_at, timers.idle_since = None, time.monotonic()
            self._hold(key, False)
            return
        self._hold(key, True)

    def _excuse(self, key: TrialKey, how: str) -> None:
        """Let the round go on without an agent that will not be started again."""
        self._places.leave(key)
        self._hold(key, False)
        if self._step(key) not in _AWAITED:
            return
        with self._live.writing(key) as writer:
            if (step := self._lab_api.standing(writer.state, key).state) in _AWAITED:
                note = f"Its command {how} before it could {step}."
                if step == "order":
                    writer.record(ev.AgentForfeited(key.campaign, key.agent, note))
                else:
                    writer.record(ev.DeliveryForfeited(key.campaign, key.agent, key.wave, note))

    def _void(self, key: TrialKey, fault: str) -> None:
        why = f"it failed through no fault of the agent's ({fault})"
        with self._live.writing(key) as writer:
            if self._lab_api.standing(writer.state, key).state not in OVER:
                trial = key.campaign, key.agent, key.wave
                writer.record(ev.TrialVoided(*trial, recalls=True, who="labquota", why=why))

    def _stop(self, keys: Iterable[TrialKey], limit: str) -> None:
        names = []
        for key in keys:
            if self._launcher.is_alive(name := self.name(key)):
                entry = {"start": self._launcher.starts(name), "limit": limit}
                self._journal.put(self._entry("stopped", key), entry)
            names.append(name)
        self._launcher.stop(*names)

    def _note_exit(self, key: TrialKey) -> None:
        """Record an ended run once. A plain command's is recorded only if it could not start."""
        name, launch = self.name(key), self._launches[key.agent]
        run, status = self._launcher.starts(name), self._launcher.exit_status(name)
        if not run or self._noted.get(key) == run:
            return
        with self._live.reading(key) as state:
            has_ordered = bool(state.trials[key].submitted)
        report, harness = self._report(key), launch.harness
        usage, fault = report.usage(), ""
        if (self._journal.get(self._entry("stopped", key)) or {}).get("start") != run:
            fault = report.provider_error(status)
            if not (fault or has_ordered):
                unused = (harness.dollars or harness.output_tokens) and not any(usage)
                if status is not None and (unused or report.last_words.startswith("bwrap: ")):
                    fault = f"it never reached its model: {report.last_words or 'no output'}"
                elif harness.containers and is_loopback(urlsplit(self._starter.link(key)).hostname):
                    fault = "its container cannot reach a link on loopback"
        if launch.agent.harness or fault:
            path = report.transcript.relative_to(self._live.study.path.parent.resolve()).as_posix()
            fault = fault.replace(self._starter.link(key), "LINK")
            event = ev.AgentExited(
                key.campaign, key.agent, key.wave, run, status, path, fault, *usage
            )
            with self._live.writing(key) as writer:
                if all(other.run != run for other in writer.state.trials[key].runs):
                    writer.record(event)
        self._noted[key] = run

    def _report(self, key: TrialKey) -> Report:
        name, launch = self.name(key), self._launches[key.agent]
        run = self._launcher.starts(name)
        log = self._starter.log(launch, name, run)
        return Report(launch, self._launcher.workspace(name, run), log)

    def _hold(self, key: TrialKey, held: bool) -> None:
        if self._is_held(key) != held:
            with self._live.writing(key) as writer:
                writer.record(ev.AgentHeld(key.campaign, key.agent, key.wave, held))

    def _is_held(self, key: TrialKey) -> bool:
        with self._live.reading(key) as state:
            return state.trials[key].held_since is not None

    def _step(self, key: TrialKey) -> str:
        with self._live.reading(key) as state:
            return self._lab_api.standing(state, key).state

    def _keys(self) -> list[TrialKey]:
        with self._live.reading() as state:
            return [key for key in state.trials_and_rehearsals() if key.agent in self._launches]

    def _entry(self, kind: str, key: TrialKey) -> str:
        return f"service/{kind}/{self.name(key)}"

"""Moves a study on. `run`, `serve` and the exact simulator all use this.

What is due follows from the state and the time alone, and each step is checked again under the
store's lock. So any process can take over from any other at any point.
"""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from functools import partial

from scheduler.campaigns.agent import Agent
from scheduler.campaigns.campaign import Campaign
from scheduler.runner import due
from scheduler.runner.builtin_agents import BuiltinAgents
from scheduler.runner.grades import Grader
from scheduler.runner.labs import Labs
from scheduler.runner.live import Store, Writer
from scheduler.runner.rehearsals.playing import Rehearsals
from scheduler.runner.scoring import Learned
from scheduler.runner.work import Work
from scheduler.state import events as ev
from scheduler.state.study_state import StudyState
from scheduler.state.transitions import replay
from scheduler.state.trials import Trial, TrialKey
from scheduler.studyfile.durations import seconds_of
from scheduler.studyfile.schema import AgentSpec

_FOLLOW_EVERY_SECONDS = 0.1


class Runner:
    """Records the events that are due, and lists the slow work for its caller to do."""

    def __init__(self, store: Store, agent_of: Callable[[AgentSpec], Agent], labs: Labs) -> None:
        self._store, self._setup, self._labs = store, store.setup, labs
        self._agents, self._agent_of = BuiltinAgents(store, agent_of), agent_of
        self._grader = Grader(store)
        self._rehearsals = Rehearsals(store, lambda inner, twin: Runner(inner, agent_of, twin).step)

    @property
    def finished(self) -> bool:
        with self._store.reading() as state:
            return state.ended is not None and not state.ungraded

    def step(self) -> list[Work]:
        """Record all that is due, and return the slow work that is due after it."""
        while True:
            with self._store.reading() as state:
                now = datetime.now(UTC)
                if not self._has_events_due(state, now):
                    return list(map(self._work, due.slow_work(state, self._setup, now)))
            with self._store.writing() as writer:
                events: Sequence[ev.Event | None]
                if period := due.next_period(writer.state, self._setup, writer.now):
                    events = [period]
                elif opening := due.opening(writer.state, self._setup):
                    events = self._decide(writer, opening)
                else:
                    events = [due.next_event(writer.state, self._setup, writer.now)]
                for event in filter(None, events):
                    writer.record(event)

    def _has_events_due(self, state: StudyState, now: datetime) -> bool:
        setup = self._setup
        return bool(
            due.next_period(state, setup, now)
            or due.opening(state, setup)
            or due.next_event(state, setup, now)
        )

    def _decide(self, writer: Writer, opening: Sequence[int]) -> Sequence[ev.Event]:
        state = writer.state
        if state.unopened:  # Decide that whole opening again, from where it began.
            events = [entry.event for entry in writer.entries]
            if done := _unfinished_opening(events):
                before = replay(events[: -len(done)])
                whole = [before.campaign(name).number for name in done[0].opening]
                return before.decide(whole)[len(done) :]
        if state.plan.settings.rehearsals:
            if twins := self._rehearsals.twins.due(state, opening):
                return twins
            if rehearsals := state.decide_rehearsals(opening):
                return [rehearsals]
        return state.decide(opening)

    def _work(self, task: due.SlowWork) -> Work:
        match task:
            case due.FollowJob(campaign, key):
                every = seconds_of(self._setup.service.poll_every)
                return Work(f"following job {key}", partial(self._labs.follow, key), every)
            case due.Regrade(key):
                name = f"grading {key.agent} again in {key.campaign}"
                return Work(name, partial(self._regrade, key))
            case due.Rehearse(campaign):
                play = partial(self._rehearsals.play_here, campaign)
                return Work(f"rehearsing in {campaign}", play)
            case due.FollowRehearsal(key):
                name = f"following {key.agent}'s rehearsal in wave {key.wave} of {key.campaign}"
                return Work(name, partial(self._rehearsals.follow, key), _FOLLOW_EVERY_SECONDS)
            case due.AskAgents(campaign):
                do = self._agents.order
            case due.Grade(campaign):
                do = self._grade
        # One name for both, since a campaign's built-in agents take one thread at a time.
        return Work(f"playing and grading in {campaign}", partial(do, campaign))

    def _grade(self, campaign: str) -> None:
        with self._store.reading() as state:
            if (task := due.gradable(state, self._setup, campaign, datetime.now(UTC))) is None:
                return
            trials = [state.campaign(campaign).trials[agent] for agent in task.agents]
            turns = [self._agents.turn(state, trial) for trial in trials]
            delivered = {t.key: t.latest_delivery for t in trials if t.finished}
            seen = {key: self._setup.as_seen(state, key) for key in delivered}
            corrections = state.campaign(campaign).corrections[:]
        learned, faults = {}, {}
        for trial, turn in zip(trials, turns, strict=True):
            if turn:
                faults[trial.key] = self._agents.tell(turn)
                if trial.key in delivered and not trial.ranking:
                    learned[trial.key] = self._agents.learned(turn)
            elif trial.key in delivered:
                key = trial.key
                learned[key] = self._grader.learned(trial, delivered[key], seen[key])
        with self._store.writing() as writer:
            state = writer.state
            unchanged = all(state.trials[key].latest_delivery == d for key, d in delivered.items())
            unchanged &= state.campaign(campaign).corrections == corrections
            if not unchanged or due.gradable(state, self._setup, campaign, writer.now) != task:
                return
            unranked = {
                k: each for k, each in learned.items() if each and not state.trials[k].ranking
            }
            if unranked and self._setup.campaigns[campaign].spec.judging_wells:
                self._grader.order_judging(writer, unranked)
            else:
                progress = {
                    key.agent: self._grader.scores(
                        state, state.trials[key], task.round, learned.get(key), faults.get(key, "")
                    )
                    for key in (trial.key for trial in trials)
                }
                writer.record(ev.RoundReleased(campaign, progress))

    def _regrade(self, key: TrialKey) -> None:
        with self._store.reading() as state:
            trial = state.trials[key]
            latest, seen = trial.latest_delivery, self._setup.as_seen(state, key)
            corrections = state.campaign(key.campaign).corrections[:]
            learn = relearning(self._store, self._agent_of, state, trial, seen)
        learned = learn()
        with self._store.writing() as writer:
            trial = writer.state.trials[key]
            unchanged = writer.state.campaign(key.campaign).corrections == corrections
            if key in writer.state.ungraded and trial.latest_delivery == latest and unchanged:
                self._grader.regrade(writer, trial, learned)


def relearning(
    store: Store,
    agent_of: Callable[[AgentSpec], Agent],
    state: StudyState,
    trial: Trial,
    seen: Campaign,
) -> Callable[[], Learned | None]:
    """The slow work of scoring a finished trial's predictor again, to be done without a lock."""
    agents = BuiltinAgents(store, agent_of)  # Apart from those whose trials are under way.
    if turn := agents.turn(state, trial):
        return partial(agents.learned, turn._replace(campaign=seen))
    return partial(Grader(store).learned, trial, trial.latest_delivery, seen)


def _unfinished_opening(events: Sequence[ev.Event]) -> list[ev.Decision]:
    """The decisions at the end of a ledger, of an opening that has more to come."""
    done: list[ev.Decision] = []
    for event in reversed(events):
        if not isinstance(event, ev.Decision) or len(event.opening) == 1:
            break
        done.insert(0, event)
    return done

"""Does what is due: opens and closes rounds, sends jobs, releases results, ends the study.

What is due follows from the ledger and the time alone, and each step is checked again under the
database's lock. So any process can take over from any other at any point.
"""

from datetime import UTC, datetime
from functools import partial

from scheduler.runner.builtin_agents import BuiltinAgents
from scheduler.runner.grades import Grader
from scheduler.runner.labs import LabRunner
from scheduler.runner.live import LiveStudy
from scheduler.service.background import Background
from scheduler.state import events as ev
from scheduler.state.machine import StudyMachine
from scheduler.state.scoring import Learned
from scheduler.state.study_state import Casebook, TrialKey
from scheduler.state.tasks import CollectOrders, Release
from scheduler.studyfile.durations import seconds_of


class Conductor:
    """Moves a study on. With `lockstep`, its ledger leads to the same decisions as `run`'s."""

    def __init__(
        self,
        live: LiveStudy,
        grader: Grader,
        builtin_agents: BuiltinAgents,
        labs: LabRunner,
        background: Background,
        lockstep: bool,
    ) -> None:
        self._live, self._grader = live, grader
        self._builtin_agents, self._labs, self._background = builtin_agents, labs, background
        self._lockstep = lockstep
        self._poll_seconds = seconds_of(live.study.service.poll_every)

    def step(self) -> None:
        """Record what is due, and start the slow work that is."""
        with self._live.reading() as book:
            anything_due = bool(self._opening(book.machine) or self._due(book, datetime.now(UTC)))
        if anything_due:
            with self._live.writing() as writer:
                for decision in writer.book.machine.decide(self._opening(writer.book.machine)):
                    writer.record(decision)
                while event := self._due(writer.book, writer.now):
                    writer.record(event)
        with self._live.reading() as book:
            self._start_slow_work(book, datetime.now(UTC))

    def _opening(self, machine: StudyMachine) -> tuple[int, ...]:
        if machine.paused or not machine.opens_rounds:
            return ()
        if rest := machine.still_opening():
            return rest
        if self._lockstep and any(state.round for state in machine.campaigns):
            return ()
        return machine.ready()

    def _due(self, book: Casebook, now: datetime) -> ev.Event | None:
        machine = book.machine
        if machine.paused or machine.ended:
            return None
        for number, state in enumerate(machine.campaigns):
            if state.round and isinstance(state.round.task, CollectOrders):
                name, deadline = state.shape.name, book.deadline(state.shape.name, now)
                for trial in (book.trial(name, agent) for agent in state.round.awaited):
                    if trial.queued:
                        return ev.OrderPlaced(name, trial.key.agent, trial.queued.designs)
                late = deadline is not None and now >= deadline
                # A built-in agent is only ever late because the service is.
                all_in = not state.round.awaited or (
                    late and not self._awaits_builtin(book, number)
                )
                if all_in and not (
                    self._budget_is_tight(machine) and self._behind(machine, number)
                ):
                    return ev.OrdersClosed(name)
        for job in self._labs.sendable(book):
            return ev.JobSent(job.campaign, job.key)
        return None if book.ungraded else machine.conclusion()

    def _behind(self, machine: StudyMachine, number: int) -> bool:
        """Whether, in lockstep, `run` would first finish an earlier campaign's round."""
        return self._lockstep and any(state.round for state in machine.campaigns[:number])

    def _budget_is_tight(self, machine: StudyMachine) -> bool:
        """Whether the order in which labs answer could decide who gets a retry."""
        attempts = 2 * (machine.plan.settings.retries + 1)
        wells = sum(shape.capacity * shape.cost for shape in machine.plan.campaigns)
        return machine.budget_left < attempts * wells

    def _awaits_builtin(self, book: Casebook, number: int) -> bool:
        open_round, agents = book.machine.campaigns[number].round, book.machine.plan.agents
        awaited = open_round.awaited if open_round else []
        return any(self._live.spec(book, agents[agent]).builtin for agent in awaited)

    def _start_slow_work(self, book: Casebook, now: datetime) -> None:
        start = self._background.start
        for number, name in enumerate(book.machine.plan.campaign_names):
            if self._awaits_builtin(book, number):
                start(f"playing and grading in {name}", partial(self._builtin_agents.order, name))
            elif self._releasable(book, name, now):
                start(f"playing and grading in {name}", partial(self._release, name))
            elif (job := book.job(name)) and job.sent_at:
                start(
                    f"following job {job.key}", partial(self._labs.visit, job), self._poll_seconds
                )
        for key in book.ungraded:
            start(f"grading {key.agent} again in {key.campaign}", partial(self._regrade, key))

    def _releasable(self, book: Casebook, campaign: str, now: datetime) -> Release | None:
        machine, task = book.machine, book.task(campaign)
        if not isinstance(task, Release) or machine.paused:
            return None
        deadline = book.deadline(campaign, now)
        if machine.stopping:
            return task
        if self._behind(machine, task.campaign):
            return None
        if deadline and now >= deadline:
            return task
        for agent in task.finishing:
            trial = book.trial(campaign, agent)
            if self._live.spec(book, trial.key.agent).builtin or trial.posted or trial.gave_up:
                continue
            if self._grader.is_verified_outside(book, trial.key):
                return None
            if self._live.cards[campaign].needs_deliverable and not trial.deliveries:
                return None
        return task

    def _release(self, campaign: str) -> None:
        with self._live.reading() as book:
            if (task := self._releasable(book, campaign, datetime.now(UTC))) is None:
                return
            finishing = [
                (t.key, self._live.spec(book, t.key.agent).builtin, t.steps[:], t.deliveries[:])
                for t in (book.trial(campaign, agent) for agent in task.finishing)
            ]
        learned: dict[TrialKey, Learned | None] = {}
        for key, builtin, steps, deliveries in finishing:
            if builtin:
                learned[key] = self._builtin_agents.learned(key, builtin, steps)
            else:
                learned[key] = self._grader.learned(
                    campaign, deliveries[-1] if deliveries else None
                )
        with self._live.writing() as writer:
            book = writer.book
            unchanged = all(book.trials[key].deliveries == seen for key, _, _, seen in finishing)
            if unchanged and self._releasable(book, campaign, writer.now) == task:
                trials = [book.trial(campaign, agent) for agent in task.agents]
                progress = {
                    t.key.agent: self._grader.scores(book, t, task.round, learned.get(t.key))
                    for t in trials
                }
                writer.record(ev.RoundReleased(campaign, progress))

    def _regrade(self, key: TrialKey) -> None:
        with self._live.reading() as book:
            latest = book.trials[key].deliveries[-1]
        learned = self._grader.learned(key.campaign, latest)
        with self._live.writing() as writer:
            trial = writer.book.trials[key]
            if key in writer.book.ungraded and trial.deliveries[-1] == latest:
                self._grader.regrade(writer, trial, learned)

"""A ledger read trial by trial: what each has ordered, seen and delivered, and what is due when.

The state machine decides what may happen. This adds the detail and the times that a live service
needs, and like the machine it follows from the ledger alone.
"""

from collections import Counter
from datetime import datetime, timedelta

from scheduler.engine.evidence import Clock
from scheduler.state import events as ev
from scheduler.state.interventions import check_names
from scheduler.state.machine import StudyMachine
from scheduler.state.rounds import OpenRound, OrderRefusedError
from scheduler.state.tasks import CollectOrders, Measure, Release
from scheduler.state.trials import Asked, LabJob, Order, Told, Trial, TrialKey

__all__ = ["Casebook", "LabJob", "Trial", "TrialKey"]


class Casebook:
    """A study's machine with its trials, jobs and deadlines.

    Args:
        order_seconds: How long each campaign waits for orders.
        delivery_seconds: How long each waits for deliverables.

    Attributes:
        turns: Grows with every event but an order, so that those who wait know when to look.
        ungraded: Scored trials that have delivered again since.
        lost_jobs: By campaign, the lab's latest job if it gave no reading at all.
        reissues: How often each secret has been replaced.
    """

    def __init__(
        self,
        started: ev.StudyStarted,
        order_seconds: dict[str, float],
        delivery_seconds: dict[str, float],
    ) -> None:
        self.machine = StudyMachine(started)
        self.trials: dict[TrialKey, Trial] = {}
        self.jobs: dict[str, LabJob] = {}
        self.added: dict[str, ev.AgentAdded] = {}
        self.reissues: Counter[tuple[str, str, str, int]] = Counter()
        self.ungraded: set[TrialKey] = set()
        self.lost_jobs: dict[str, LabJob] = {}
        self.length = self.turns = 1
        self.stopped_at: datetime | None = None
        self._order_seconds, self._delivery_seconds = order_seconds, delivery_seconds
        self._deadlines: dict[str, datetime] = {}
        self._paused_at: datetime | None = None

    def task(self, campaign: str) -> CollectOrders | Measure | Release | None:
        """What a campaign's open round is waiting for."""
        return self.machine.task(self.machine.plan.campaign_numbers[campaign])

    def open_round(self, campaign: str) -> OpenRound | None:
        return self.machine.campaigns[self.machine.plan.campaign_numbers[campaign]].round

    def clock(self, campaign: str) -> Clock:
        return self.machine.clocks[self.machine.plan.campaign_numbers[campaign]]

    def job(self, campaign: str) -> LabJob | None:
        """The job that a campaign waits for."""
        task = self.task(campaign)
        return self.jobs[task.key] if isinstance(task, Measure) else None

    def trial(self, campaign: str, agent: int) -> Trial:
        """An agent's trial in a campaign's open round."""
        name = self.machine.plan.agents[agent]
        return self.trials[TrialKey(name, campaign, self.clock(campaign).wave)]

    def deadline(self, campaign: str, now: datetime) -> datetime | None:
        """When a campaign stops waiting for orders or deliverables. A pause moves it along."""
        if not isinstance(self.task(campaign), CollectOrders | Release):
            return None
        return self._deadlines[campaign] + (now - (self._paused_at or now))

    def is_void(self, key: TrialKey) -> bool:
        plan = self.machine.plan
        numbers = plan.agent_numbers[key.agent], plan.campaign_numbers[key.campaign], key.wave
        return numbers in plan.voided

    def is_measuring(self, job: LabJob) -> bool:
        """Whether a job's round has yet to show its results."""
        clock = self.clock(job.campaign)
        unreleased = isinstance(self.task(job.campaign), CollectOrders | Measure)
        return unreleased and (clock.wave, clock.opened) == (job.wave, job.round)

    def readers(self, job: LabJob, well: int) -> list[tuple[Trial, Order]]:
        """The orders that a well answered. Under sharing there are several."""
        design, reading = job.designs[well], job.readings[well]
        return job.retracted.get(well) or [
            (trial, order)
            for trial in self.trials.values()
            if trial.key.campaign == job.campaign
            for order in trial.orders
            if order.results and order.results.get(design) is reading
        ]

    def apply(self, event: ev.Event, at: datetime) -> None:
        """Take an event. One that the machine refuses changes nothing."""
        check_names(self.machine, event)
        turns = self._turns_ended_by(event)
        closing = self.task(event.campaign) if isinstance(event, ev.RoundReleased) else None
        self.machine.apply(event)
        self.length += 1
        self.turns += not isinstance(event, ev.OrderPlaced)
        for trial, asked in turns:
            trial.steps.append(asked)
            if isinstance(event, ev.OrderPlaced):
                trial.place(Order(asked.round, event.designs))
            elif isinstance(event, ev.AgentForfeited):
                trial.note = event.note
            else:
                trial.note = f"No order arrived in round {asked.round}."
        if isinstance(event, ev.RoundReleased):
            assert isinstance(closing, Release)
            for agent, progress in event.progress.items():
                self._score(TrialKey(agent, event.campaign, closing.wave), progress, closing.round)
        elif not isinstance(event, ev.OrderPlaced):
            self._note(event, at)

    def _turns_ended_by(self, event: ev.Event) -> list[tuple[Trial, Asked]]:
        if not isinstance(event, ev.OrderPlaced | ev.AgentForfeited | ev.OrdersClosed):
            return []
        open_round = self.open_round(event.campaign)
        if not open_round or not isinstance(task := open_round.task, CollectOrders):
            return []
        if isinstance(event, ev.OrdersClosed):
            agents = open_round.awaited
        else:
            agents = [self.machine.plan.agent_numbers[event.agent]]
        return [
            (self.trial(event.campaign, agent), Asked(task.round, task.quotas[agent]))
            for agent in agents
            if agent in task.quotas
        ]

    def _note(self, event: ev.Event, at: datetime) -> None:
        match event:
            case ev.RoundOpened():
                self._enter_step(event.campaign, at)
                self._sift_queued(event)
            case ev.OrdersClosed():
                self._enter_step(event.campaign, at)
            case ev.OrderQueued():
                clock = self.clock(event.campaign)
                trial = self.trials[TrialKey(event.agent, event.campaign, clock.wave)]
                trial.queued = Order(clock.opened + 1, event.designs)
                trial.submitted.append(trial.queued)
            case ev.JobEnded() | ev.JobSettled():
                job = self.jobs[event.key]
                job.state, job.since, job.readings = "ended", at, list(event.readings)
                job.message = event.why if isinstance(event, ev.JobSettled) else event.message
                self.lost_jobs.pop(event.campaign, None)
                if isinstance(event, ev.JobEnded) and not event.readings:
                    self.lost_jobs[event.campaign] = job
                self._enter_step(event.campaign, at)
            case ev.JobSent():
                job = self.jobs[event.key]
                job.state, job.since, job.sent_at = "sent", at, at
            case ev.JobSeen():
                job = self.jobs[event.key]
                job.state, job.since, job.message = event.state, at, event.message
            case ev.QuotaOverridden():
                self._fund(event.campaign)
            case ev.DeadlineExtended():
                self._postpone(event.campaign, timedelta(seconds=event.seconds))
            case ev.StudyPaused():
                self._paused_at = at
            case ev.StudyResumed() | ev.StudyStopped():
                for campaign in self._deadlines:
                    self._postpone(campaign, at - (self._paused_at or at))
                self._paused_at = None
                self.stopped_at = at if isinstance(event, ev.StudyStopped) else None
            case ev.AgentAdded():
                self.added[event.agent] = event
            case ev.SecretReissued():
                self.reissues[event.role, event.agent, event.campaign, event.wave] += 1
            case ev.ReadingCorrected():
                self._correct(event)
            case ev.DeliverableReceived() | ev.OutcomePosted() | ev.OutcomeCorrected():
                self._file(event)
            case ev.DeliveryForfeited():
                trial = self.trials[TrialKey(event.agent, event.campaign, event.wave)]
                trial.gave_up, trial.note = True, event.note
            case ev.TrialVoided():
                self.ungraded.discard(TrialKey(event.agent, event.campaign, event.wave))
            case ev.TrialRegraded():
                key = TrialKey(event.agent, event.campaign, event.wave)
                self._score(key, event.progress, self.trials[key].scored)

    def _file(self, event: ev.DeliverableReceived | ev.OutcomePosted | ev.OutcomeCorrected) -> None:
        trial = self.trials[TrialKey(event.agent, event.campaign, event.wave)]
        if isinstance(event, ev.OutcomePosted):
            trial.posted = event
        elif isinstance(event, ev.OutcomeCorrected):
            trial.ruling = event
        else:
            trial.deliveries.append(event)
            if trial.finished and trial.scored == trial.funded:
                self.ungraded.add(trial.key)

    def _score(self, key: TrialKey, progress: ev.Progress, last_round: int) -> None:
        trial = self.trials[key]
        trial.progress, trial.scored = progress, last_round
        self.ungraded.discard(key)

    def _sift_queued(self, event: ev.RoundOpened) -> None:
        """Turn down the queued orders that the round which has opened cannot take."""
        open_round = self.open_round(event.campaign)
        for agent, name in enumerate(self.machine.plan.agents):
            trial = self.trials.get(TrialKey(name, event.campaign, event.wave))
            if trial and (order := trial.queued):
                try:
                    if open_round and open_round.awaits(agent):
                        open_round.check(agent, order.designs)
                        continue
                    order.refusal = "The stage gave this trial no quota."
                except OrderRefusedError as refusal:
                    order.refusal = str(refusal)
                trial.queued = None

    def _fund(self, campaign: str) -> None:
        task = self.task(campaign)
        assert isinstance(task, CollectOrders)
        for agent in task.quotas:
            key = TrialKey(self.machine.plan.agents[agent], campaign, task.wave)
            if key not in self.trials:
                self.trials[key] = Trial(key)

    def _enter_step(self, campaign: str, at: datetime) -> None:
        number = self.machine.plan.campaign_numbers[campaign]
        state, clock = self.machine.campaigns[number], self.machine.clocks[number]
        if state.round is None:
            return
        task, start = state.round.task, self._paused_at or at
        if isinstance(task, Measure):
            self.jobs[task.key] = LabJob(
                campaign, task.key, clock.wave, clock.opened, task.designs, at
            )
            return
        collecting = isinstance(task, CollectOrders)
        seconds = (self._order_seconds if collecting else self._delivery_seconds)[campaign]
        self._deadlines[campaign] = start + timedelta(seconds=seconds)
        if collecting:
            self._fund(campaign)
        # A trial that may replace lost wells has to be told which they are.
        for agent in task.quotas if isinstance(task, CollectOrders) else task.agents:
            trial, results = self.trial(campaign, agent), state.round.results(agent)
            trial.show(task.round, results)
            if isinstance(task, Release):
                trial.steps.append(Told(task.round, results))
                trial.lost += state.trials[agent].lost - trial.lost_to_lab
                trial.funded, trial.lost_to_lab = task.round, state.trials[agent].lost
                trial.finished = agent in task.finishing
                trial.deliver_by = self._deadlines[campaign] if trial.finished else None

    def _postpone(self, campaign: str, delay: timedelta) -> None:
        self._deadlines[campaign] += delay
        if isinstance(task := self.task(campaign), Release):
            for agent in task.finishing:
                self.trial(campaign, agent).deliver_by = self._deadlines[campaign]

    def _correct(self, event: ev.ReadingCorrected) -> None:
        job = self.jobs[event.key]
        readers = self.readers(job, event.well)
        job.retracted.pop(event.well, None)
        job.readings[event.well] = event.reading
        if not event.reading.values:
            job.retracted[event.well] = readers
        for trial, order in readers:
            assert order.results is not None
            trial.lost += (event.design in order.results) - bool(event.reading.values)
            if event.reading.values:
                order.results[event.design] = event.reading
            else:
                order.results.pop(event.design, None)

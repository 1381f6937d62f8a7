"""Performs a study in this process, with in-process agents and any lab."""

import time
from collections.abc import Iterable, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from functools import partial

from lab_adapters.lab import Lab, Reading
from scheduler.campaigns.agent import Agent
from scheduler.campaigns.campaign import Campaign
from scheduler.engine.plan import Plan
from scheduler.runner import lab_jobs
from scheduler.runner.players import Player
from scheduler.state import events as ev
from scheduler.state.machine import StudyMachine
from scheduler.state.rounds import OpenRound, OrderRefusedError
from scheduler.state.scoring import conclude, progress_of
from scheduler.state.tasks import CollectOrders, Measure, Release


@dataclass
class _Trial:
    wave: int
    player: Player
    readings: dict[str, Reading] = field(default_factory=dict)


class LocalPerformer:
    """Asks the agents, sends jobs to the labs and grades. An agent's fault costs only itself.

    Args:
        run_id: Makes job keys unique among the studies that a lab serves.
        listeners: Who hears of jobs that take a while.
    """

    def __init__(
        self,
        plan: Plan,
        campaigns: Sequence[Campaign],
        agents: Sequence[Agent],
        labs: Sequence[Lab],
        run_id: str = "study",
        listeners: lab_jobs.Listeners | None = None,
    ) -> None:
        self._plan = plan
        self._campaigns = campaigns
        self._agents = agents
        self._labs = labs
        self._run_id = run_id
        self._listeners = listeners or lab_jobs.Listeners()
        self._trials: dict[tuple[int, int], _Trial] = {}

    def order(self, task: CollectOrders, agent: int) -> tuple[str, ...]:
        campaign = self._campaigns[task.campaign]
        trial = self._trials.get((task.campaign, agent))
        if trial is None or trial.wave != task.wave:
            name = self._plan.agents[agent]
            make_rng = partial(self._plan.rng, "trial", name, campaign.name, task.wave)
            player = Player(self._agents[agent], campaign, make_rng)
            trial = self._trials[task.campaign, agent] = _Trial(task.wave, player)
        return trial.player.choose(task.round, task.quotas[agent])

    def refused(self, task: CollectOrders, agent: int, reason: str) -> None:
        self._trials[task.campaign, agent].player.note = f"Refused in round {task.round}: {reason}"

    def measure(self, task: Measure) -> ev.JobEnded:
        campaign, lab = self._campaigns[task.campaign], self._labs[task.campaign]
        key = f"{self._run_id}-{task.key}"
        job = lab_jobs.job_of(campaign, key, task.designs, task.wave, task.key)
        wells = len(task.designs) * campaign.replicates
        watch = lab_jobs.JobWatch(campaign.name, key, wells, self._listeners)
        report = watch.ask(partial(lab.submit, job))
        while report.state in lab_jobs.UNDER_WAY:
            time.sleep(lab_jobs.POLL_SECONDS)
            report = watch.ask(partial(lab.poll, key))
        return lab_jobs.ending_of_job(campaign.name, task.key, key, report)

    def release(self, task: Release, machine: StudyMachine) -> dict[str, ev.Progress]:
        state = machine.campaigns[task.campaign]
        assert state.round is not None
        campaign = self._campaigns[task.campaign]
        progress = {}
        for agent in task.agents:
            trial = self._trials[task.campaign, agent]
            results = state.round.results(agent)
            trial.readings |= results
            trial.player.observe(task.round, results)
            scores = progress_of(campaign, trial.readings, trial.player.note)
            if agent in task.finishing:
                learned = trial.player.learned()
                conclude(scores, campaign, learned, state.trials[agent].lost, trial.readings)
            progress[self._plan.agents[agent]] = scores
        return progress

    def catch_up(self, ledger: Iterable[ev.Event]) -> StudyMachine:
        """Bring the agents to where a stored study stopped, without asking any lab."""
        first, *events = ledger
        machine = StudyMachine.replay([first])
        for event in events:
            if isinstance(event, ev.OrderPlaced | ev.OrdersClosed | ev.RoundReleased):
                self._repeat(event, machine)
            machine.apply(event)
        return machine

    def _repeat(
        self, event: ev.OrderPlaced | ev.OrdersClosed | ev.RoundReleased, machine: StudyMachine
    ) -> None:
        open_round = machine.campaigns[self._plan.campaign_numbers[event.campaign]].round
        task = open_round.task if open_round else None
        if isinstance(task, Release):
            self.release(task, machine)
        elif open_round and isinstance(task, CollectOrders):
            if isinstance(event, ev.OrderPlaced):
                self.order(task, self._plan.agent_numbers[event.agent])
            else:
                for silent in open_round.awaited:
                    self._repeat_silence(task, silent, open_round)

    def _repeat_silence(self, task: CollectOrders, agent: int, open_round: OpenRound) -> None:
        """The ledger holds no refused order, so find the refusal again on a copy of the round."""
        if designs := self.order(task, agent):
            try:
                deepcopy(open_round).place(agent, designs)
            except OrderRefusedError as refusal:
                self.refused(task, agent, str(refusal))

"""Plays the built-in agents. After a restart, each trial is brought back from its steps."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Protocol

from scheduler.campaigns.agent import Agent
from scheduler.runner.live import LiveStudy
from scheduler.runner.players import Player
from scheduler.state import events as ev
from scheduler.state.rounds import OrderRefusedError
from scheduler.state.scoring import Learned
from scheduler.state.tasks import CollectOrders
from scheduler.state.trials import Asked, Told, TrialKey

Steps = Sequence[Asked | Told]


class Roster(Protocol):
    """The built-in agents, which live in a package above this one."""

    def agent(self, builtin: str) -> Agent:
        """The agent that a study means by `builtin`."""

    def version(self, builtin: str) -> str:
        """Text that changes whenever its runs might."""


@dataclass
class _Replay:
    """A trial's player, the steps that it has been through, and its last answer."""

    wave: int
    player: Player
    steps: list[Asked | Told] = field(default_factory=list)
    designs: tuple[str, ...] = ()

    def take(self, step: Asked | Told) -> None:
        self.steps.append(step)
        if isinstance(step, Asked):
            self.player.note = f"It ordered nothing in round {step.round}."
            self.designs = self.player.choose(step.round, step.quota)
        else:
            self.player.observe(step.round, step.results)


class BuiltinAgents:
    """Orders and predicts for built-in agents. Use one thread at a time for each campaign."""

    def __init__(self, live: LiveStudy, roster: Roster) -> None:
        self._live = live
        self._roster = roster
        self._replays: dict[tuple[str, str], _Replay] = {}

    def order(self, campaign: str) -> None:
        """Give each built-in agent that a campaign waits for its turn."""
        number = self._live.study.campaigns.index(self._live.campaigns[campaign])
        while turn := self._next_turn(campaign, number):
            key, builtin, task, steps = turn
            replay = self._replay(key, builtin, steps)
            with self._live.writing() as writer:
                open_round = writer.book.machine.campaigns[number].round
                agent = writer.book.machine.plan.agent_numbers[key.agent]
                if not open_round or open_round.task != task or not open_round.awaits(agent):
                    continue
                note = replay.player.note
                if replay.designs:
                    try:
                        writer.record(ev.OrderPlaced(campaign, key.agent, replay.designs))
                        continue
                    except OrderRefusedError as refusal:
                        note = f"Refused in round {task.round}: {refusal}"
                writer.record(ev.AgentForfeited(campaign, key.agent, note))

    def learned(self, key: TrialKey, builtin: str, steps: Steps) -> Learned | None:
        """The learning score of a finished trial."""
        if self._live.campaigns[key.campaign].learning is None:
            return None
        player = self._replay(key, builtin, steps).player
        del self._replays[key.agent, key.campaign]  # Predicting may use up its randomness.
        return player.learned()

    def _next_turn(
        self, campaign: str, number: int
    ) -> tuple[TrialKey, str, CollectOrders, Steps] | None:
        with self._live.reading() as book:
            open_round = book.machine.campaigns[number].round
            if open_round and isinstance(task := open_round.task, CollectOrders):
                for agent in open_round.awaited:
                    trial = book.trial(campaign, agent)
                    if builtin := self._live.spec(book, trial.key.agent).builtin:
                        steps = [*trial.steps, Asked(task.round, task.quotas[agent])]
                        return trial.key, builtin, task, steps
        return None

    def _replay(self, key: TrialKey, builtin: str, steps: Steps) -> _Replay:
        replay = self._replays.get((key.agent, key.campaign))
        if replay is None or replay.wave != key.wave or replay.steps != steps[: len(replay.steps)]:
            make_rng = partial(self._live.ledger.started.plan.rng, "trial", *key)
            agent, campaign = self._roster.agent(builtin), self._live.campaigns[key.campaign]
            player = Player(agent, campaign, make_rng)
            replay = self._replays[key.agent, key.campaign] = _Replay(key.wave, player)
        for step in steps[len(replay.steps) :]:
            replay.take(step)
        return replay

"""Plays the agents that run in this process. An agent's fault costs only its own trial.

After a restart, each trial is brought back by repeating the steps that the state holds.
"""

import logging
from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from lab_adapters.lab import Reading
from labquota_base.errors import InputError
from scheduler.campaigns.agent import Agent, Attempt
from scheduler.campaigns.campaign import Campaign
from scheduler.campaigns.designs.orders import Proposals
from scheduler.engine.plan import Plan
from scheduler.runner.live import Store
from scheduler.runner.scoring import Learned, arrays_of, usable
from scheduler.state import events as ev
from scheduler.state.errors import OrderRefusedError
from scheduler.state.study_state import StudyState
from scheduler.state.tasks import CollectOrders
from scheduler.state.trials import Asked, Told, Trial, TrialKey
from scheduler.studyfile.schema import AgentSpec

logger = logging.getLogger(__name__)


class Roster(Protocol):
    """The agents that run in this process. They live in a package above this one."""

    def agent(self, spec: AgentSpec) -> Agent:
        """The agent that a study means by `builtin` or `python`."""

    def version(self, spec: AgentSpec) -> str:
        """Text that changes whenever its runs might."""


class Turn(NamedTuple):
    """All that is needed to play a trial up to now, copied so that no lock need be held."""

    key: TrialKey
    spec: AgentSpec
    plan: Plan
    campaign: Campaign
    steps: Sequence[Asked | Told]


class _Player:
    """One trial's attempt, the steps that it has been through, and its last answer.

    Attributes:
        note: What went wrong in its last step, if anything did.
    """

    def __init__(self, agent: Agent, turn: Turn) -> None:
        self.key, self.note = turn.key, ""
        self.steps: list[Asked | Told] = []
        self.designs: tuple[str, ...] = ()
        self._agent, self._campaign, self._plan = agent, turn.campaign, turn.plan
        self._attempt: Attempt | None = None
        self.proposals = Proposals(turn.campaign.designs)
        self._awaited: list[str] = []

    def take(self, step: Asked | Told) -> None:
        self.steps.append(step)
        self.note, self.designs = "", ()
        try:
            if isinstance(step, Asked):
                self._choose(step)
            else:
                self._observe(usable(self._campaign, step.results))
        except (Exception, SystemExit) as error:
            when = "in" if isinstance(step, Asked) else "on the results of"
            self.note = f"The agent failed {when} round {step.round}: {error!r}"
            logger.warning("%s: %s", self._campaign.name, self.note)

    def learned(self, campaign: Campaign) -> Learned | None:
        if campaign.learning is None:
            return None
        if self._attempt is None:
            return Learned(0.0, "it never started")
        try:
            return Learned.of(campaign, self._attempt.predict())
        except (Exception, SystemExit) as error:
            return Learned(0.0, repr(error))

    def _observe(self, results: dict[str, Reading]) -> None:
        awaited, self._awaited = self._awaited, []
        if not (self._attempt and results):
            return
        rows, values = arrays_of(self._campaign, results)
        if self._campaign.space:  # A design that was ordered twice is answered twice.
            places = {design: place for place, design in enumerate(results)}
            ids = [design for design in awaited if design in places]
            rows, values = self.proposals.as_chosen(ids), values[[places[d] for d in ids]]
        self._attempt.observe(rows, values)

    def _choose(self, step: Asked) -> None:
        campaign = self._campaign
        if self._attempt is None:
            self._attempt = self._agent.start(campaign.brief(), self._plan.rng("trial", *self.key))
        chosen = list(self._attempt.choose(step.round, step.quota))
        if not chosen:
            self.note = f"It ordered nothing in round {step.round}."
        elif campaign.space:
            try:
                self.designs = self.proposals.read(chosen)
                self._awaited += self.designs
            except InputError as refusal:
                self.note = f"Refused in round {step.round}: {refusal}"
        elif not np.isin(rows := [int(row) for row in chosen], campaign.pool).all():
            self.note = f"Its order in round {step.round} had a design from outside the pool."
        else:
            self.designs = tuple(campaign.ids[row] for row in rows)


class BuiltinAgents:
    """Orders and predicts for built-in agents. Use one thread at a time for each campaign."""

    def __init__(self, store: Store, agent_of: Callable[[AgentSpec], Agent]) -> None:
        self._store, self._agent_of = store, agent_of
        self._players: dict[tuple[str, str], _Player] = {}

    def turn(self, state: StudyState, trial: Trial, *more: Asked) -> Turn | None:
        """A trial's steps so far and some more, if its agent is built in."""
        spec = self._store.setup.agent(state, trial.key.agent)
        if not spec.in_process:
            return None
        campaign = self._store.setup.as_seen(state, trial.key)
        return Turn(trial.key, spec, state.plan, campaign, [*trial.steps, *more])

    def order(self, campaign: str) -> None:
        """Give each built-in agent that a campaign waits for its turn."""
        while waiting := self._next_to_order(campaign):
            turn, task = waiting
            player = self._played(turn)
            with self._store.writing() as writer:
                if writer.state.task(campaign) != task or not writer.state.awaits_order(turn.key):
                    continue
                note = player.note
                if player.designs:
                    known, agent = player.proposals.values, turn.key.agent
                    values = {design: known[design] for design in player.designs if known}
                    new = writer.state.campaign(campaign).unrecorded(values)
                    try:
                        writer.record(ev.OrderPlaced(campaign, agent, player.designs, new))
                        continue
                    except OrderRefusedError as refusal:
                        note = f"Refused in round {task.round}: {refusal}"
                writer.record(ev.AgentForfeited(campaign, turn.key.agent, note))

    def tell(self, turn: Turn) -> str:
        """Give a trial its latest results, and return what went wrong with that, if anything."""
        return self._played(turn).note

    def learned(self, turn: Turn) -> Learned | None:
        """The learning score of a finished trial, if its campaign has that gate."""
        player = self._played(turn)
        del self._players[turn.key[:2]]  # Predicting may use up its randomness.
        return player.learned(turn.campaign)

    def _next_to_order(self, name: str) -> tuple[Turn, CollectOrders] | None:
        with self._store.reading() as state:
            if isinstance(task := state.task(name), CollectOrders):
                for trial in state.campaign(name).awaited:
                    asked = Asked(task.round, task.quotas[state.agent_number(trial.key.agent)])
                    if turn := self.turn(state, trial, asked):
                        return turn, task
        return None

    def _played(self, turn: Turn) -> _Player:
        player = self._players.get(turn.key[:2])
        if not player or player.key != turn.key or player.steps != turn.steps[: len(player.steps)]:
            player = _Player(self._agent_of(turn.spec), turn)
            self._players[turn.key[:2]] = player
        for step in turn.steps[len(player.steps) :]:
            player.take(step)
        return player

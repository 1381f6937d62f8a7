"""Plays a simulated study with real agents on the runner of `run` and `serve`, in memory."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from scheduler.campaigns.agent import Agent
from scheduler.campaigns.campaign import Campaign
from scheduler.runner.foreground import JobWatch, work_through
from scheduler.runner.labs import Labs
from scheduler.runner.live import Writer
from scheduler.runner.rehearsals.stores import MemoryStore, simulated_lab
from scheduler.runner.runner import Runner
from scheduler.runner.setup import Setup
from scheduler.state import events as ev
from scheduler.state.study_state import StudyState
from scheduler.state.trials import TrialKey
from scheduler.studyfile.schema import AgentSpec
from simulations.sources.lockstep import Pick


@dataclass
class _WatchedStore(MemoryStore):
    pick: Pick | None = None

    @contextmanager
    def writing(self, trial: TrialKey | None = None) -> Iterator[Writer]:
        state = self.state
        if self.pick and (ready := state.ready()) and not any(c.round for c in state.campaigns):
            self.pick(ready)  # It only takes note of the belief between rounds.
        with super().writing() as writer:
            yield writer


@dataclass(frozen=True)
class ExactRun:
    """Agents that run afresh under their real quotas, on recorded values or a model."""

    campaigns: Sequence[Campaign]
    agents: Mapping[str, Agent]

    def drive(self, state: StudyState, pick: Pick | None = None) -> Iterator[ev.Event]:
        """Play a study to its end, and yield its events."""
        specs = {name: AgentSpec(name=name, builtin=name) for name in self.agents}
        store = _WatchedStore(state, Setup({c.name: c for c in self.campaigns}, specs), pick=pick)
        labs = {c.name: simulated_lab(c, state.plan.seed) for c in self.campaigns}
        runner = Runner(store, lambda spec: self.agents[spec.name], Labs(store, labs))
        work_through(runner.step, JobWatch())
        return (entry.event for entry in store.entries)

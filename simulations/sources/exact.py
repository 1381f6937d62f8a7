"""Plays a simulated study with real agents on the runner of `run` and `serve`, in memory."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from lab_adapters.journal import MemoryJournal
from lab_adapters.lab import Lab
from lab_adapters.registry import LabContext
from lab_adapters.replay import ReplayLab
from lab_adapters.twin.lab import ModelSettings, TwinLab
from scheduler.campaigns.agent import Agent
from scheduler.campaigns.campaign import Campaign
from scheduler.runner.foreground import JobWatch, work_through
from scheduler.runner.labs import Labs
from scheduler.runner.live import Writer
from scheduler.runner.runner import Runner
from scheduler.runner.setup import Setup
from scheduler.state import events as ev
from scheduler.state.study_state import StudyState
from scheduler.store.ledger import Entry
from scheduler.studyfile.schema import AgentSpec
from simulations.sources.lockstep import Pick


class _MemoryStore:
    def __init__(self, state: StudyState, setup: Setup, pick: Pick | None) -> None:
        self.setup, self.entries = setup, list[Entry]()
        self._state, self._pick = state, pick

    @contextmanager
    def reading(self) -> Iterator[StudyState]:
        yield self._state

    @contextmanager
    def writing(self) -> Iterator[Writer]:
        state = self._state
        if self._pick and (ready := state.ready()) and not any(c.round for c in state.campaigns):
            self._pick(ready)  # It only takes note of the belief between rounds.
        yield Writer(state, datetime.now(UTC), self.entries, self.entries.append)

    def deliverable(self, sha256: str) -> str:
        raise AssertionError("built-in agents deliver nothing")


def simulated_lab(campaign: Campaign, seed: int) -> Lab:
    """A lab that answers from the campaign's model, or else from its recorded values."""
    table = campaign.rows, campaign.readouts, campaign.values
    if not (campaign.space and campaign.model):
        return ReplayLab(*table)
    model, parse = campaign.model, campaign.designs.from_text
    context = LabContext(Path(), *table, MemoryJournal(), seed=seed, values_of=parse, model=model)
    noise = dict(zip(campaign.readouts, model.noise.tolist(), strict=True))
    return TwinLab(ModelSettings(noise=noise), context, campaign.designs.features)


@dataclass(frozen=True)
class ExactRun:
    """Agents that run afresh under their real quotas, on recorded values or a model."""

    campaigns: Sequence[Campaign]
    agents: Mapping[str, Agent]

    def drive(self, state: StudyState, pick: Pick | None = None) -> Iterator[ev.Event]:
        """Play a study to its end, and yield its events."""
        specs = {name: AgentSpec(name=name, builtin=name) for name in self.agents}
        store = _MemoryStore(state, Setup({c.name: c for c in self.campaigns}, specs), pick)
        labs = {c.name: simulated_lab(c, state.plan.seed) for c in self.campaigns}
        runner = Runner(store, lambda spec: self.agents[spec.name], Labs(store, labs))
        work_through(runner.step, JobWatch())
        return (entry.event for entry in store.entries)

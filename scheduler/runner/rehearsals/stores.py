"""Where a study on a model is kept, and the lab that answers it."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from lab_adapters.journal import MemoryJournal
from lab_adapters.lab import Lab
from lab_adapters.registry import LabContext
from lab_adapters.replay import ReplayLab
from lab_adapters.twin.lab import ModelSettings, TwinLab
from scheduler.campaigns.campaign import Campaign
from scheduler.runner.live import Store, Writer
from scheduler.runner.setup import Setup
from scheduler.state.study_state import StudyState
from scheduler.state.trials import TrialKey
from scheduler.store.ledger import Entry


@dataclass
class MemoryStore:
    """The `Store` of a study whose agents all run in this process, and which nobody resumes."""

    state: StudyState
    setup: Setup
    entries: list[Entry] = field(default_factory=list)

    @contextmanager
    def reading(self, trial: TrialKey | None = None) -> Iterator[StudyState]:
        yield self.state

    @contextmanager
    def writing(self, trial: TrialKey | None = None) -> Iterator[Writer]:
        yield Writer(self.state, datetime.now(UTC), self.entries, self.entries.append)

    def deliverable(self, sha256: str) -> str:
        raise AssertionError("built-in agents deliver nothing")


@dataclass
class RehearsalStore:
    """The `Store` of an outside agent's rehearsal, whose steps go into its study's ledger."""

    study: Store
    key: TrialKey
    setup: Setup

    def reading(self, trial: TrialKey | None = None) -> AbstractContextManager[StudyState]:
        return self.study.reading(self.key)

    def writing(self, trial: TrialKey | None = None) -> AbstractContextManager[Writer]:
        return self.study.writing(self.key)

    def deliverable(self, sha256: str) -> str:
        return self.study.deliverable(sha256)


def simulated_lab(campaign: Campaign, seed: int) -> Lab:
    """A lab that answers from the campaign's model, or else from its recorded values."""
    table = campaign.rows, campaign.readouts, campaign.values
    if not (campaign.space and campaign.model):
        return ReplayLab(*table)
    model, parse = campaign.model, campaign.designs.from_text
    context = LabContext(Path(), *table, MemoryJournal(), seed=seed, values_of=parse, model=model)
    noise = dict(zip(campaign.readouts, model.noise.tolist(), strict=True))
    return TwinLab(ModelSettings(noise=noise), context, campaign.designs.features)

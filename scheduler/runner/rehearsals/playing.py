"""Plays the rehearsals that a policy has ordered, and records their results."""

from collections.abc import Callable

from scheduler.runner.labs import Labs
from scheduler.runner.live import Store
from scheduler.runner.rehearsals.stores import MemoryStore, RehearsalStore, simulated_lab
from scheduler.runner.rehearsals.twins import Twins
from scheduler.runner.setup import Setup
from scheduler.runner.work import Work
from scheduler.state import events as ev
from scheduler.state.rehearsals import ending, new_rehearsal, next_draw, next_key
from scheduler.state.study_state import StudyState
from scheduler.state.trials import TrialKey

Step = Callable[[], list[Work]]


class Rehearsals:
    """An agent in this process rehearses in memory, and starts again if it is interrupted.

    Args:
        stepper: Gives the `step` of a runner for a store and its labs.
    """

    def __init__(self, store: Store, stepper: Callable[[Store, Labs], Step]) -> None:
        self.twins = Twins(store)
        self._store, self._stepper = store, stepper
        self._under_way: dict[TrialKey, tuple[Store, Step]] = {}

    def play_here(self, campaign: str) -> None:
        """Play a campaign's rehearsals of the agents that run in this process."""
        while True:
            with self._store.reading() as state:
                keys = [next_key(state, a, campaign) for a in state.campaign(campaign).rehearsing]
                key = next((k for k in keys if self._store.setup.is_builtin(state, k)), None)
                if key is None or state.paused:
                    return
                rehearsal = new_rehearsal(state, key)
            store = MemoryStore(rehearsal, self._setup_of(key))
            self._advance(key, store, self._step_of(store))

    def follow(self, key: TrialKey) -> None:
        """Do all that is due in an outside agent's rehearsal."""
        with self._store.reading() as state:
            if next_key(state, key.agent, key.campaign) != key:
                return
        if key not in self._under_way:
            store = RehearsalStore(self._store, key, self._setup_of(key))
            self._under_way[key] = store, self._step_of(store)
        if self._advance(key, *self._under_way[key]):
            del self._under_way[key]

    def _setup_of(self, key: TrialKey) -> Setup:
        with self._store.reading() as state:
            spec, draw = self._store.setup.agent(state, key.agent), next_draw(state, key)
        return Setup({key.campaign: self.twins.draw(key.campaign, *draw)}, {key.agent: spec})

    def _step_of(self, store: Store) -> Step:
        with store.reading() as state:
            seed = state.plan.seed
        labs = {name: simulated_lab(each, seed) for name, each in store.setup.campaigns.items()}
        return self._stepper(store, Labs(store, labs))

    def _advance(self, key: TrialKey, store: Store, step: Step) -> bool:
        """Go on until the rehearsal waits for its agent. Returns whether it has ended instead."""
        while True:
            due = step()
            with store.reading() as rehearsal:
                if scores := _last_scores(rehearsal, key):
                    break
            if not due:
                return False
            for work in due:
                work.do()
        with self._store.writing() as writer:
            if next_key(writer.state, key.agent, key.campaign) == key:
                writer.record(ending(writer.state, key, scores, writer.now))
        return True


def _last_scores(rehearsal: StudyState, key: TrialKey) -> ev.Progress | None:
    """A rehearsal's result, once it is over. Its agent's first fault or silence ends it."""
    trial = rehearsal.trial(key)
    fault = trial.note or (trial.progress.note if trial.progress else "")
    if rehearsal.is_void(key):
        fault = "It failed through no fault of the agent's."
    if fault:
        return ev.Progress(0, None, note=fault)
    return trial.progress if rehearsal.ended else None

"""Fits a study's twins. A fit follows from the ledger, so it is repeated after a restart."""

import math
import threading
from collections.abc import Callable, Sequence
from functools import lru_cache

from lab_adapters.lab import Reading
from scheduler.campaigns.campaign import Campaign
from scheduler.campaigns.twins import CampaignTwin
from scheduler.runner.live import Store
from scheduler.state import events as ev
from scheduler.state.rehearsals import paid_wells
from scheduler.state.study_state import StudyState


class Twins:
    """Each campaign's latest twin. Any thread may call it."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._latest: dict[str, tuple[int, Callable[[int], Campaign]]] = {}
        self._lock = threading.Lock()

    def due(self, state: StudyState, opening: Sequence[int]) -> list[ev.TwinFitted]:
        """A new twin for each of these campaigns that is between waves and has new readings."""
        events = []
        for campaign in (state.campaigns[n] for n in opening if not state.clocks[n].opened):
            wells = paid_wells(state, campaign.name)
            is_first = campaign.number not in state.scheduler.evidence.twins
            if is_first or wells != campaign.twin_wells:
                twin = self._twin_of(state, campaign.name, wells)
                if twin.has_enough:
                    events.append(ev.TwinFitted(campaign.name, len(twin.readings)))
        return events

    def draw(self, name: str, fit: int, draw: int) -> Campaign:
        """A draw of the latest twin, which is the same for all agents. It is slow."""
        with self._lock:
            with self._store.reading() as state:
                if name not in self._latest or self._latest[name][0] != fit:
                    twin = self._twin_of(state, name, state.campaign(name).twin_wells)
                    self._latest[name] = fit, lru_cache(maxsize=32)(twin.draw)
                seed = int(state.plan.rng("twin", name, fit, draw).integers(2**31))
            return self._latest[name][1](seed)

    def _twin_of(
        self, state: StudyState, name: str, wells: Sequence[tuple[str, Reading]]
    ) -> CampaignTwin:
        campaign = self._store.setup.campaigns[name]
        rows = [
            (design, [well.values.get(readout, math.nan) for readout in campaign.readouts])
            for design, well in wells
        ]
        return CampaignTwin(campaign, rows, state.campaign(name).values)

"""Finds a study's readings by design, job, plate or agent."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import NamedTuple

from lab_adapters.inbox import InboxLab
from lab_adapters.inbox.layout import Position
from lab_adapters.lab import Job, Lab, Reading
from scheduler.campaigns.prepared import PreparedJobs, journal_in
from scheduler.runner.jobs import factors_of
from scheduler.runner.labs import Labs
from scheduler.runner.live import LiveStudy
from scheduler.service.operator.corrections import setup_reading
from scheduler.state.study_state import StudyState
from scheduler.state.trials import LabJob, TrialKey

KINDS = {
    "order": "Ordered",
    "control": "Control",
    "seed": "Seed",
    "holdout": "Held out",
    "confirm": "Confirmation",
}

Places = Mapping[str, Sequence[Position]]


@dataclass(frozen=True)
class Query:
    """What to find. A design or a job may be given in part, and in either case."""

    design: str = ""
    job: str = ""
    plate: int = 0
    agent: str = ""
    campaign: str = ""
    kind: str = ""


class Well(NamedTuple):
    """Where a reading is.

    Attributes:
        job: Its job's key, which is empty if the table held its values.
        number: Its place in a job of the study, from 1. It is 0 if the study began with it.
        places: Its wells, if its lab has a plate map.
    """

    campaign: str
    design: str
    kind: str
    job: str
    number: int
    places: Sequence[Position]


class Found(NamedTuple):
    """A reading, and the trials that were given it."""

    well: Well
    factors: Mapping[str, str]
    reading: Reading
    trials: list[TrialKey]
    correctable: bool


class ReadingSearch:
    """Holds the study's lock only to copy what it needs, and looks at no more than is asked for."""

    def __init__(self, live: LiveStudy, labs: Labs) -> None:
        self._live, self._labs = live, labs
        self._ids = cache(lambda job: "\n".join(job.designs).casefold())
        self._places = lru_cache(2048)(self._places_of)
        self._setup = cache(self._setup_wells)

    def wells(self, query: Query, with_holdout: bool = True) -> Iterator[Well]:
        """The newest first, and last of all those that the study began with."""
        design, job = query.design.casefold(), query.job.casefold()
        yield from self._in_jobs(query, design, job)
        for name in self._live.campaigns:
            if query.campaign in ("", name) and not query.agent:
                for well in self._setup(name):
                    named = design in well.design.casefold() and job in well.job
                    if named and _fits(well, query) and (with_holdout or well.kind == "seed"):
                        yield well

    def read(self, wells: Sequence[Well]) -> list[Found]:
        """The present readings of some wells."""
        found = []
        with self._live.reading() as state:
            readers = _readers(
                state, [state.jobs[well.job] for well in wells if well.number], wells
            )
            for well in wells:
                campaign = self._live.campaigns[well.campaign]
                factors = factors_of(campaign, well.design, state.campaign(campaign.name).values)
                if not well.number:
                    reading = setup_reading(campaign, state, well.design)
                    found.append(Found(well, factors, reading, [], not campaign.task))
                    continue
                job = state.jobs[well.job]
                reading, lost = job.readings[well.number - 1], job.retracted.get(well.number - 1)
                trials = [*readers[id(reading)], *(trial.key for trial, _ in lost or ())]
                correctable = bool(reading.values or lost is not None)
                correctable &= not state.is_measuring(job)
                found.append(Found(well, factors, reading, [*dict.fromkeys(trials)], correctable))
        return found

    def _in_jobs(self, query: Query, design: str, key: str) -> Iterator[Well]:
        with self._live.reading() as state:
            jobs = [job for job in reversed(state.jobs.values()) if job.readings and key in job.key]
            campaigns = {each.name: each for each in state.campaigns}
            given, retracted = _given_to(state, query.agent)
        for job in jobs:
            if query.campaign not in ("", job.campaign) or not self._may_hold(job, query, design):
                continue
            places: Iterable[int] = range(len(job.designs))
            if query.agent:
                if given.isdisjoint(map(id, job.readings)) and not job.retracted:
                    continue
                mine = (id(each) in given for each in job.readings)
                places = [n for n, ours in enumerate(mine) if ours or (job.key, n) in retracted]
            for place in places:
                if design in (name := job.designs[place]).casefold():
                    kind = campaigns[job.campaign].purpose_of(job, place)
                    if query.kind in ("", kind):
                        on_plates = self._places(job).get(name, ())
                        well = Well(job.campaign, name, kind, job.key, place + 1, on_plates)
                        if _fits(well, query):
                            yield well

    def _may_hold(self, job: LabJob, query: Query, design: str) -> bool:
        """Whether a job's wells are worth looking at one by one."""
        campaign = self._live.campaigns[job.campaign]
        if query.plate:
            size = getattr(self._live.study.lab_specs[job.campaign], "plate", None)
            if not size or len(job.designs) * campaign.replicates <= (query.plate - 1) * size:
                return False
        kinds = ["", job.purpose or "order", *["control"] * bool(campaign.controls)]
        return query.kind in kinds and (not design or design in self._ids(job))

    def _places_of(self, job: LabJob) -> Places:
        lab = self._labs.adapters[job.campaign]
        return _on_plates(lab, self._labs.order_of(job)) if isinstance(lab, InboxLab) else {}

    def _setup_wells(self, name: str) -> list[Well]:
        study, campaign = self._live.study, self._live.campaigns[name]
        prepared: dict[str, tuple[str, Sequence[Position]]] = {}
        if jobs := list(PreparedJobs(study.path.parent, name)):
            labs = dict(
                zip(study.lab_specs, study.labs(journal_in(study.path.parent)), strict=True)
            )
            for job in jobs:
                places = _on_plates(labs[name], job.for_lab(name))
                prepared |= {design: (job.key, places.get(design, ())) for design in job.designs}
        rows = campaign.seed_rows if campaign.task else campaign.needed_at_start
        held_out, wells = set(campaign.holdout.tolist()), []
        for row in rows.tolist():
            key, on_plates = prepared.get(campaign.ids[row], ("", ()))
            kind = "holdout" if row in held_out else "seed"
            wells.append(Well(name, campaign.ids[row], kind, key, 0, on_plates))
        return sorted(wells, key=lambda well: well.kind != "seed")


def _fits(well: Well, query: Query) -> bool:
    on_plate = not query.plate or any(place.plate == query.plate for place in well.places)
    return on_plate and query.kind in ("", well.kind)


def _on_plates(lab: Lab, job: Job) -> Places:
    places = defaultdict(list)
    if isinstance(lab, InboxLab):
        for place, design in lab.layout_of(job).positions.items():
            places[design].append(place)
    return places


def _given_to(state: StudyState, agent: str) -> tuple[set[int], set[tuple[str, int]]]:
    """The identities of the readings that an agent was given, and its wells that were retracted."""
    if not agent:
        return set(), set()
    orders = [order for key, t in state.trials.items() if key.agent == agent for order in t.orders]
    retracted = {
        (job.key, well)
        for job in state.jobs.values()
        for well, readers in job.retracted.items()
        if any(trial.key.agent == agent for trial, _ in readers)
    }
    return {id(each) for order in orders for each in (order.results or {}).values()}, retracted


def _readers(
    state: StudyState, jobs: Sequence[LabJob], wells: Sequence[Well]
) -> Mapping[int, list[TrialKey]]:
    """The trials that were given each of these wells' readings, by its identity."""
    readers: dict[int, list[TrialKey]] = defaultdict(list)
    designs, waves = {well.design for well in wells}, set[tuple[str, int]]()
    for name, first in {(job.campaign, job.wave) for job in jobs}:
        last = state.clock(name).wave if state.campaign(name).shape.sharing == "study" else first
        waves.update((name, wave) for wave in range(first, last + 1))
    for key, trial in state.trials.items():
        if key[1:] in waves and (ordered := designs & trial.designs):
            for results in filter(None, (order.results for order in trial.orders)):
                for design in ordered & results.keys():
                    readers[id(results[design])].append(key)
    return readers

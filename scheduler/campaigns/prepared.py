"""The readings that a lab made before a study began, and where they are kept.

They belong to the campaign and not to one study of it, so they lie in a folder beside the study
file. A job is stored before it is sent, and its end is stored once. Neither is ever changed.
"""

import hashlib
import json
import uuid
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import count
from operator import itemgetter
from pathlib import Path

import numpy as np

from lab_adapters.journal import FileJournal
from lab_adapters.lab import Job, JobReport, JobState, Reading, WellStatus
from lab_adapters.report_json import report_from, report_to_json
from lab_adapters.twin import Surrogate
from labquota_base.arrays import Floats, Ints
from scheduler.campaigns.campaign import Campaign, Preparation
from scheduler.campaigns.designs.splits import Split
from scheduler.campaigns.rules import Rules
from scheduler.engine.plan import LabLimit

FOLDER = "prepared"
_CHECKED = 8  # How many designs a model is asked about twice.


@dataclass(frozen=True)
class PreparedJob:
    """One job of `labquota prepare`. Its `end` is None until the lab's last word is stored.

    Attributes:
        period: When the period that it was sent in began, if its lab has a capacity.
    """

    number: int
    key: str
    lab: str
    replicates: int
    readouts: list[str]
    designs: dict[str, Mapping[str, str | float]]
    rules: int = Rules.TABLE_ORDER
    period: str = ""
    end: JobReport | None = None

    def for_lab(self, campaign: str) -> Job:
        """The job as it was stored, whatever has become of the table since."""
        factors = {
            design: {
                name: level if isinstance(level, str) else repr(level).removesuffix(".0")
                for name, level in levels.items()
            }
            for design, levels in self.designs.items()
        }
        designs, step = tuple(self.designs), f"prepare-j{self.number}"
        return Job(self.key, campaign, designs, factors, tuple(self.readouts), step=step)


def journal_in(folder: Path) -> FileJournal:
    """Where a study's folder keeps these jobs. Adapters use it too, so the two stay together."""
    return FileJournal(folder.absolute() / FOLDER)


class PreparedJobs:
    """One campaign's jobs, in the order that they were begun."""

    def __init__(self, folder: Path, campaign: str) -> None:
        self._journal = journal_in(folder)
        self._prefix = json.dumps(campaign)

    def __iter__(self) -> Iterator[PreparedJob]:
        for number in count(1):
            if (intent := self._journal.get(f"{self._prefix}/{number}")) is None:
                return
            end = self._journal.get(f"{self._prefix}/{number}/end")
            yield PreparedJob(number, **intent, end=None if end is None else report_from(end))

    def begin(
        self, campaign: Campaign, lab: str, most: int | None = None, period: str = ""
    ) -> None:
        """Store the intent to measure what a campaign lacks, unless another process just has.

        A lab's capacity may limit the job to the `most` designs that fit in a `period`.
        """
        rows, number = campaign.unprepared.tolist()[:most], campaign.preparation.jobs + 1
        intent = {
            "key": f"prepare-{uuid.uuid4().hex[:12]}-j{number}",
            "lab": lab,
            "rules": campaign.designs.rules,
            "replicates": campaign.replicates,
            "readouts": campaign.readouts,
            "designs": {campaign.ids[row]: campaign.designs.design(row) for row in rows},
            **({"period": period} if period else {}),
        }
        self._journal.put_if_absent(f"{self._prefix}/{number}", intent)

    def end(self, job: PreparedJob, report: JobReport) -> None:
        """Store a job's last word. The first one stands."""
        self._journal.put_if_absent(f"{self._prefix}/{job.number}/end", report_to_json(report))


def prepared_periods(folder: Path, campaigns: Sequence[Campaign]) -> dict[str, dict[str, int]]:
    """For each lab with a capacity, the wells sent in each period, by the time that it began."""
    wells: dict[str, Counter[str]] = defaultdict(Counter)
    for campaign in campaigns:
        for job in PreparedJobs(folder, campaign.name) if campaign.lab else ():
            if job.period and campaign.lab:
                extra = job.end.extra_wells if job.end else 0
                wells[campaign.lab.name][job.period] += len(job.designs) * job.replicates + extra
    return {name: dict(sorted(periods.items())) for name, periods in wells.items()}


def room_to_prepare(
    lab: LabLimit, periods: Mapping[str, int], now: datetime
) -> tuple[int, datetime]:
    """The wells that a lab has left after its `prepared_periods`, and when this period began."""
    if periods and now < (began := datetime.fromisoformat(last := max(periods))) + lab.period:
        return max(lab.capacity - periods[last], 0), began
    return lab.capacity, now


def prepared_by(campaign: Campaign, folder: Path, lab: str, retries: int) -> Campaign:
    """The campaign with all that has been prepared for it on a lab of some kind."""
    campaign = _with_readings(campaign, list(PreparedJobs(folder, campaign.name)), retries)
    return _with_predictions(campaign, folder) if campaign.model or lab == "twin" else campaign


def _with_readings(campaign: Campaign, jobs: Sequence[PreparedJob], retries: int) -> Campaign:
    """The campaign with the readings that it needs of these jobs, and charged for their wells.

    A seed or held-out design whose wells all failed, retries included, goes back to the pool.
    """
    if not jobs:
        return campaign
    readings: dict[str, Reading] = {}
    failures, wells, under_way = Counter[str](), 0, False
    # What was prepared for another split must not change a study that is already running.
    needed = {campaign.ids[row] for row in campaign.needed_at_start.tolist()}
    for job in jobs:
        ours = {then: now for then, now in _ids_now(campaign, job).items() if now in needed}
        if not ours or (job.end and job.end.state is JobState.NOT_RUN):
            continue
        under_way |= job.end is None
        wells += len(ours) * job.replicates + (job.end.extra_wells if job.end else 0)
        for design, reading in zip(job.designs, job.end.readings if job.end else (), strict=False):
            if design in ours and reading.values:
                readings[ours[design]] = reading
            elif design in ours:
                failures[ours[design]] += 1
    filled = _filled(
        campaign, Preparation(wells, tuple(readings.items()), (), len(jobs), under_way)
    )
    lost = [row for row in filled.unprepared.tolist() if failures[filled.ids[row]] > retries]
    return _without(filled, lost)


def _without(filled: Campaign, lost: Sequence[int]) -> Campaign:
    """The campaign with some seed or held-out designs back in the pool."""
    if not lost:
        return filled
    split = Split(
        np.setdiff1d(filled.seed_rows, lost),
        np.union1d(filled.pool, lost),
        np.setdiff1d(filled.holdout, lost),
    )
    preparation = replace(filled.preparation, lost=tuple(filled.ids[row] for row in lost))
    return replace(filled, split=split, preparation=preparation)


def _with_predictions(campaign: Campaign, folder: Path) -> Campaign:
    """The campaign as a twin prepares it: at once, and charged as a lab's wells would be."""
    real = replace(campaign.preparation, under_way=False)  # A real job is no concern of a twin.
    if not len(rows := campaign.unprepared):
        return replace(campaign, preparation=real)
    if campaign.model:
        values = modelled(campaign, rows, folder)
    else:
        twin = Surrogate(campaign.designs.features, campaign.values, campaign.readouts)
        values = twin.completed[rows]
    readings = []
    for row, answers in zip(rows.tolist(), values.tolist(), strict=True):
        if not np.isnan(answers).any():
            predicted = dict(zip(campaign.readouts, answers, strict=True))
            reading = Reading(WellStatus.MEASURED, predicted, predicted=True)
            readings.append((campaign.ids[row], reading))
    filled = _filled(
        campaign, Preparation(real.wells + len(rows), (*real.readings, *readings), real.lost)
    )
    return _without(filled, filled.unprepared.tolist())


def modelled(campaign: Campaign, rows: Ints, folder: Path) -> Floats:
    """What a campaign's model gives for some rows.

    A function may have noise of its own. Its first answers are then stored, or the campaign would
    have other data each time that it is loaded, and no study of it could resume.
    """
    assert campaign.model
    designs = list(map(campaign.designs.design, rows.tolist()))
    values = campaign.model(designs)
    again = campaign.model(designs[:_CHECKED])
    if np.allclose(values[:_CHECKED], again, rtol=1e-12, atol=0, equal_nan=True):
        return values
    asked = json.dumps([campaign.model.version, campaign.readouts, designs])
    journal, name = journal_in(folder), f"function/{hashlib.sha256(asked.encode()).hexdigest()}"
    journal.put_if_absent(name, {"values": json.dumps(values.tolist())})
    return np.array(json.loads((journal.get(name) or {})["values"]))


def _filled(campaign: Campaign, preparation: Preparation) -> Campaign:
    """Only gaps are filled, so a value that is written into the table corrects a prepared one."""
    values = campaign.values.copy()
    for design, reading in preparation.readings:
        row = values[campaign.rows[design]]
        given = [reading.values.get(name, np.nan) for name in campaign.readouts]
        np.copyto(row, given, where=np.isnan(row))
    designs = replace(campaign.designs, values=values)
    return replace(campaign, designs=designs, preparation=preparation)


def _ids_now(campaign: Campaign, job: PreparedJob) -> dict[str, str]:
    """The present id of each design of a job, going by the factors that it had then and has now.

    An id may come to mean another design, as row numbers do when a table is sorted. An id that is
    made from the factors changes when a factor is added.
    """
    shared = [name for name in next(iter(job.designs.values())) if name in campaign.spec.factors]
    if not shared or not set(campaign.readouts) <= set(job.readouts):
        return {}
    levels_of = itemgetter(*shared)
    alike = defaultdict(list)
    for row, design in enumerate(campaign.ids):
        alike[levels_of(campaign.designs.design(row))].append(design)
    ids_can_change = campaign.spec.id is None and campaign.designs.rules >= Rules.SHUFFLED
    found = {}
    for design, levels in job.designs.items():
        same = alike[levels_of(levels)]
        if design in same:
            found[design] = design
        elif ids_can_change and len(same) == 1:
            found[design] = same[0]
    return found

"""From a job's results files to a reading for each of its designs."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean

from lab_adapters.inbox.cells import Cell, within
from lab_adapters.inbox.grids import COLUMN_NAMES, Grid, find_grids, read_grids
from lab_adapters.inbox.layout import Layout
from lab_adapters.inbox.lists import (
    ID_NAMES,
    WELL_NAMES,
    Found,
    Sample,
    has_list_header,
    label_column,
    read_list,
)
from lab_adapters.inbox.settings import Format
from lab_adapters.lab import JobReport, JobState, Reading, WellStatus
from labquota_base.errors import InputError
from labquota_base.tables import read_sheet, read_table
from labquota_base.tables.reading import WORKBOOK_START

_LONGEST_NOTE = 300
_FEW_WELLS = 3  # In a retry of so few, an instrument may well leave every one empty again.
_ABOVE, _BELOW = WellStatus.ABOVE_RANGE, WellStatus.BELOW_RANGE


class IncompleteError(InputError):
    """The results lack some wells, as a file does that is still being written."""


def may_be_cut_short(data: bytes) -> bool:
    """Whether a text file stops in the middle of a line, and so perhaps of a number."""
    return not data.startswith(WORKBOOK_START) and not data.rstrip(b"\0\x1a").endswith(
        (b"\n", b"\r")
    )


def read_results(
    files: Mapping[Path, bytes], layout: Layout, form: Format, abandoned: bool = False
) -> JobReport:
    """The report of a completed job. If it was `abandoned`, the wells that are absent failed.

    Raises:
        InputError: The files cannot be read, or not in only one way.
    """
    samples, strangers = _gather(files, layout, form, abandoned)
    by_design: dict[str, list[Sample]] = defaultdict(list)
    for sample in samples:
        by_design[sample.design].append(sample)
    asked, extra = Counter(layout.batch), 0
    for design, own in by_design.items():
        _refuse_copies(design, own, asked[design])
        own.sort(key=_is_blank)
        own[asked[design] :] = [each for each in own[asked[design] :] if not _is_blank(each)]
        extra += len(own[asked[design] :])
    if not abandoned:
        absent = [design for design in asked if len(by_design[design]) < asked[design]]
        _check_complete(next(iter(files)), absent, strangers)
        _refuse_unfilled(samples, files)
    turns, dealt = Counter(layout.designs), Counter[str]()
    readings = []
    for design in layout.designs:
        own = by_design[design][dealt[design] :: turns[design]]
        readings.append(_reading(own, layout.readouts, form.ranges))
        dealt[design] += 1
    remarks = [f"{extra} wells more than were asked for count as replicates"] * bool(extra)
    if strangers:
        remarks.append(f"left out {len(strangers)} rows of other ids, such as {strangers[0]}")
    return JobReport(JobState.COMPLETED, tuple(readings), "; ".join(remarks), extra_wells=extra)


def _gather(files: Mapping[Path, bytes], layout: Layout, form: Format, abandoned: bool) -> Found:
    options = form.model_dump(include={"decimal", "delimiter", "encoding", "sheet"})
    names = [layout.id_column, *ID_NAMES, *WELL_NAMES, *layout.readouts]
    found = Found([], [])
    grids: list[Grid] = []
    cut_short = {path for path, data in files.items() if may_be_cut_short(data)}
    for path, data in files.items():
        sheet = read_sheet(path, data=data, expect=[*names, *COLUMN_NAMES], **options)
        if abandoned and path in cut_short:  # Its writer may have died in the middle of a number.
            sheet = replace(sheet, rows=sheet.rows[:-1])
        if not sheet.rows and abandoned:
            continue
        if not has_list_header(sheet, layout) and (blocks := find_grids(sheet)):
            grids += blocks
            continue
        table = read_table(path, data=data, expect=names, **options)
        if abandoned and path in cut_short:
            table = table.take(range(len(table) - 1))
        if label_column(table, layout) is None:
            remedy = f"Give it the columns {', '.join([layout.id_column, *layout.readouts])}."
            if layout.plate:
                remedy += " A grid needs a row of 1, 2, 3 with no gap, and A, B, C down its side."
            raise InputError(f"there is no column {layout.id_column!r}", remedy, path, "header")
        samples, strangers = read_list(table, layout)
        found.samples.extend(samples)
        found.strangers.extend(strangers)
    if grids:
        found.samples.extend(read_grids(grids, layout, cut_short))
    return found


def _is_blank(sample: Sample) -> bool:
    return not any(cell.text for cell in sample.cells.values())


def _refuse_copies(design: str, samples: Sequence[Sample], asked: int) -> None:
    files = sorted({sample.file for sample in samples})
    if len(samples) > asked and len(files) > 1:
        problem = f"{design!r} is in {files[1].name} too, so one file may be an old copy"
        raise InputError(problem, "Remove one, or put all replicates in one file.", files[0])


def _check_complete(path: Path, absent: Sequence[str], strangers: Sequence[str]) -> None:
    if not absent:
        return
    problem = f"wells of {len(absent)} designs are absent, such as {absent[0]!r}"
    if strangers:
        raise InputError(
            f"{problem}, while {strangers[0]} is not in this job",
            "Check that this is the right plate, and that a spreadsheet has not changed ids "
            "such as 007 into numbers. worklist.xlsx keeps them as text.",
            path,
        )
    remedy = 'If it is no longer being written, add them, with "failed" for any that gave nothing.'
    raise IncompleteError(problem, remedy, path)


def _refuse_unfilled(samples: Sequence[Sample], files: Mapping[Path, bytes]) -> None:
    """The worklist has every row from the start, so only its empty cells show it is unfinished."""
    blank = [sample for sample in samples if _is_blank(sample)]
    if 2 * len(blank) <= len(samples):
        return
    if len(blank) > _FEW_WELLS or files[blank[0].file].startswith(WORKBOOK_START):
        problem = f"{len(blank)} of the {len(samples)} wells are empty"
        remedy = 'Fill them in, with "failed" for any that gave nothing.'
        raise IncompleteError(problem, remedy, blank[0].file)


def _reading(
    samples: Sequence[Sample], readouts: Sequence[str], ranges: Mapping[str, tuple[float, float]]
) -> Reading:
    """The mean of a design's replicates. A mean that takes in a bound is itself a bound."""
    notes = list(dict.fromkeys(sample.note for sample in samples if sample.note))
    usable: dict[str, list[Cell]] = {}
    for name in readouts:
        cells = [within(sample.cells[name], ranges.get(name)) for sample in samples]
        usable[name] = [cell for cell in cells if cell.status is not WellStatus.FAILED]
        if len(cells) != 1 or cells[0].status is not WellStatus.MEASURED:
            notes.append(f"{name}: {'; '.join(c.text or 'empty' for c in cells) or 'absent'}")
    above, below = (
        tuple(name for name, cells in usable.items() if any(c.status is side for c in cells))
        for side in (_ABOVE, _BELOW)
    )
    note = ". ".join(notes)[:_LONGEST_NOTE]
    if not all(usable.values()) or set(above) & set(below):
        return Reading(WellStatus.FAILED, note=note)
    status = _ABOVE if above else _BELOW if below else WellStatus.MEASURED
    values = {name: fmean(cell.value for cell in cells) for name, cells in usable.items()}
    if any(map(math.isnan, values.values())):
        return Reading(status, note=f"{note}. `ranges` gives no bound for it")
    return Reading(status, values, note, above=above, below=below)

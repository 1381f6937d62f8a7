"""Turns the chosen blocks into a reading for each of a job's designs."""

import json
import math
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

from lab_adapters.inbox.layout import Layout
from lab_adapters.inbox.results.block import Block
from lab_adapters.inbox.results.cells import reduce_cells
from lab_adapters.inbox.results.wells import NOTE_NAMES, Value, read_values
from lab_adapters.inbox.settings import Format
from lab_adapters.lab import JobReport, JobState, Reading, WellStatus
from labquota_base.errors import InputError
from labquota_base.tables import fold, is_missing
from labquota_base.tables.cells import is_pending

_LONGEST_NOTE = 300
_FEW_WELLS = 3  # In a retry of so few, an instrument may well leave every one empty again.
_ABOVE, _BELOW = WellStatus.ABOVE_RANGE, WellStatus.BELOW_RANGE
_REPLICATE = re.compile(r"(rep|replicate|vial)(_?(no\.?|number|id|#))?")
_REPEAT = re.compile(r"(run|repeat|injection|trial)(_?(no\.?|number|id|#))?$")
_SERIES = re.compile(r"(?<![a-z])(peak|rt|retention|time_?point|elapsed|wavelength|cycle)(?![a-z])")


class IncompleteError(InputError):
    """The results lack some wells, as a file does that is still being written."""


class Matched(NamedTuple):
    """The values of a job's wells, by readout and design, and remarks on how they were read."""

    layout: Layout
    wells: Mapping[str, Mapping[str, Sequence[Value]]]
    extra_wells: int
    remarks: list[str]

    def report(self) -> JobReport:
        turns, dealt = Counter(self.layout.designs), Counter[str]()
        readings = []
        for design in self.layout.designs:
            share = slice(dealt[design], None, turns[design])
            readings.append(_reading({n: own[design][share] for n, own in self.wells.items()}))
            dealt[design] += 1
        message = "; ".join(self.remarks)
        return JobReport(JobState.COMPLETED, tuple(readings), message, extra_wells=self.extra_wells)


def to_report(
    chosen: Mapping[str, Sequence[Block]], layout: Layout, form: Format, abandoned: bool = False
) -> JobReport:
    """Returns the report of a completed job, from the blocks of each readout."""
    return match_wells(chosen, layout, form, abandoned).report()


def match_wells(
    chosen: Mapping[str, Sequence[Block]], layout: Layout, form: Format, abandoned: bool = False
) -> Matched:
    """Finds the values of a job's wells in the blocks of each readout.

    Raises:
        IncompleteError: Wells are absent, empty or pending, and the job was not `abandoned`.
        InputError: A block does not fit the job, or a well has values that are not replicates.
    """
    asked = Counter(layout.batch)
    wells: dict[str, dict[str, list[Value]]] = {}
    strangers: dict[str, None] = {}
    for readout, blocks in chosen.items():
        values: list[Value] = []
        for block in blocks:
            own, others = read_values(block, readout, layout, form)
            values += own
            strangers |= dict.fromkeys(others)
        if not abandoned:
            _refuse_pending(values)
        wells[readout] = _replicates(
            values, layout, form, [b for it in chosen.values() for b in it]
        )
        if not abandoned:
            _check_complete(blocks[0], wells[readout], asked, list(strangers))
    if not abandoned:
        _refuse_unfilled(list(wells.values()))
    extra = sum(max(0, *(len(own[it]) - asked[it] for own in wells.values())) for it in asked)
    remarks = [f"{name} is from {blocks[0]}" for name, blocks in chosen.items() if blocks]
    if extra:
        remarks.append(f"{extra} wells more than were asked for count as replicates")
    if strangers:
        example = next(iter(strangers))
        remarks.append(f"left out {len(strangers)} rows of other ids, such as {example}")
    return Matched(layout, wells, extra, remarks)


def _replicates(
    values: Sequence[Value], layout: Layout, form: Format, chosen: Sequence[Block]
) -> dict[str, list[Value]]:
    """Returns one value for each physical well of each design."""
    asked = Counter(layout.batch)
    by_design: dict[str, list[Value]] = {design: [] for design in asked}
    for value in sorted(values, key=lambda value: value.position or ()):
        by_design[value.design].append(value)
    for design, own in by_design.items():
        for value in reversed(own):
            if len(own) > asked[design] and not value.cell.text:
                own.remove(value)
        files = sorted({value.block.sheet.path for value in own})
        if len(own) > asked[design] and len(files) > 1:
            problem = f"{design!r} is in {files[1].name} too, so one file may be an old copy"
            raise InputError(problem, "Remove one, or put all replicates in one file.", files[0])
    if form.reduce == "replicates":
        return by_design
    series = {} if form.reduce else _series_columns(by_design, chosen)
    for design, own in by_design.items():
        by_well = defaultdict(list)
        for value in own:
            by_well[_well_of(value)].append(value)
        if form.reduce:
            if () in by_well and asked[design] > 1:
                if len(own) > asked[design]:
                    problem = f"the rows of {design!r} do not say which of its wells they are from"
                    raise own[0].block.fault(problem, "Add a column named well or replicate.")
                continue
            by_design[design] = [
                same[0]._replace(cell=reduce_cells([it.cell for it in same], form.reduce))
                for same in by_well.values()
            ]
            continue
        for well, same in by_well.items():
            in_columns = len({(value.block.table, value.row) for value in same}) == 1
            if len(same) > 1 and ((well and not in_columns) or series):
                raise _not_replicates(same, chosen)
        if len(own) > asked[design] and not layout.has_replicates:
            raise _not_replicates(own, chosen)
    return by_design


def _well_of(value: Value) -> tuple[object, ...]:
    """Returns what tells a value's physical well from the design's others, if anything does."""
    if value.position:
        return value.position
    table, wells = value.block.table, set(value.block.well_columns) - set(value.block.id_columns)
    names = [it for it in table.columns if it in wells or _REPLICATE.fullmatch(fold(it))]
    names += [it for it in table.columns if names and fold(it) == "plate"]
    return tuple(_beside(value, name) for name in names)


def _beside(value: Value, column: str) -> str:
    table = value.block.table
    return table.cells[table.columns.index(column)][value.row] if column in table.columns else ""


def _differing(values: Sequence[Value], chosen: Sequence[Block]) -> list[str]:
    """Returns the columns, other than readings and remarks, in which some rows differ."""
    table = values[0].block.table
    read = {block.column for block in chosen if block.table is table}
    return [
        column
        for column in table.columns
        if column not in read
        and fold(column) not in ("status", *NOTE_NAMES)
        and len({_beside(value, column) for value in values}) > 1
    ]


def _series_columns(by_design: Mapping[str, Sequence[Value]], chosen: Sequence[Block]) -> set[str]:
    """Returns the columns that mark peaks or times: by name, or as a pattern in every design."""
    repeated = [own for own in by_design.values() if len(own) > 1]
    found = set()
    for column in _differing(repeated[0], chosen) if repeated else ():
        levels = {frozenset(_beside(value, column) for value in own) for own in repeated}
        # Replicates may have times of their own, but then no two designs have the same ones.
        patterned = len(levels) == 1 and (len(repeated) > 1 or "time" in fold(column))
        if _SERIES.search(fold(column)) or (patterned and not _REPEAT.match(fold(column))):
            found.add(column)
    return found


def _not_replicates(values: Sequence[Value], chosen: Sequence[Block]) -> InputError:
    first = values[0]
    whose = f"well {first.position.well}" if first.position else repr(first.design)
    problem = f"{whose} has {len(values)} values that were not asked for as replicates"
    remedy = 'Combine them with reduce = "mean", "median", "min", "max", "sum", "first" or "last".'
    if columns := _differing(values, chosen):
        problem += f", and their rows differ in {', '.join(map(repr, columns[:5]))}"
        example = " = ".join(
            json.dumps(it, ensure_ascii=False) for it in (columns[0], _beside(first, columns[0]))
        )
        remedy = f"Keep one with a setting such as select = {{ {example} }}. Or c{remedy[1:]}"
    remedy += ' If each is from a well of its own, set reduce = "replicates".'
    return first.block.fault(problem, remedy)


def _refuse_pending(values: Sequence[Value]) -> None:
    if pending := [value for value in values if is_pending(value.cell.text)]:
        table, text = pending[0].block.table, pending[0].cell.text
        remedy = 'Fill them in, with "failed" for any that gave nothing.'
        problem = f"{len(pending)} wells say {text!r}"
        raise IncompleteError(problem, remedy, table.path, table.place(pending[0].row))


def _check_complete(
    block: Block, wells: Mapping[str, Sequence[Value]], asked: Counter[str], strangers: list[str]
) -> None:
    absent = [design for design in asked if len(wells[design]) < asked[design]]
    if not absent:
        return
    problem = f"wells of {len(absent)} designs are absent, such as {absent[0]!r}"
    if strangers:
        raise InputError(
            f"{problem}, while {strangers[0]} is not in this job",
            "Check that this is the right plate, and that a spreadsheet has not changed ids "
            "such as 007 into numbers. worklist.xlsx keeps them as text.",
            block.sheet.path,
        )
    remedy = 'If it is no longer being written, add them, with "failed" for any that gave nothing.'
    raise IncompleteError(problem, remedy, block.sheet.path)


def _refuse_unfilled(readouts: Sequence[Mapping[str, Sequence[Value]]]) -> None:
    """The worklist has every row from the start, so only its empty cells show it is unfinished."""
    for wells in readouts:
        values = [value for own in wells.values() for value in own]
        blank = [value for value in values if not value.cell.text]
        if len(values) > _FEW_WELLS and all(is_missing(value.cell.text) for value in values):
            blank = values
        sheet = values[0].block.sheet
        if 2 * len(blank) > len(values) and (len(blank) > _FEW_WELLS or sheet.name):
            problem = f"{len(blank)} of the {len(values)} wells are empty"
            remedy = 'Fill them in, with "failed" for any that gave nothing.'
            raise IncompleteError(problem, remedy, sheet.path)


def _reading(wells: Mapping[str, Sequence[Value]]) -> Reading:
    """Returns the mean of a design's replicates. A mean that includes a bound is a bound."""
    notes = list(dict.fromkeys(value.note for own in wells.values() for value in own if value.note))
    usable = {}
    for name, own in wells.items():
        cells = [value.cell for value in own]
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

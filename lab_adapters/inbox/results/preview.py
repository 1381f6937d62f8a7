"""Shows what some files would give a job, well by well, so that a person can check them first."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, partial
from itertools import count
from pathlib import Path

from lab_adapters.inbox.layout import Layout
from lab_adapters.inbox.results.block import Block, bare_name
from lab_adapters.inbox.results.cells import Cell
from lab_adapters.inbox.results.choosing import choose_blocks
from lab_adapters.inbox.results.finding import find_blocks
from lab_adapters.inbox.results.readings import IncompleteError, Matched, match_wells
from lab_adapters.inbox.results.wells import Value, is_about_job, named_positions
from lab_adapters.inbox.settings import Format
from lab_adapters.lab import JobReport
from labquota_base.errors import InputError
from labquota_base.tables import fold

_TIME = re.compile(r"\d:\d\d:\d\d")


@dataclass
class Preview:
    """As much as could be read.

    Attributes:
        form: The settings that were used, with the blocks that a person picked.
        candidates: The blocks that could hold a readout, numbered through all the files.
        problem: Why there are no `wells`, if there are none.
        wells: Each readout's value in each well of the layout's batch. An absent one is empty.
    """

    layout: Layout
    form: Format
    candidates: list[Block] = field(default_factory=list)
    chosen: dict[str, list[Block]] = field(default_factory=dict)
    problem: InputError | None = None
    matched: Matched | None = None
    wells: dict[str, list[Value]] = field(default_factory=dict)

    def report(self, failed: Collection[int] = (), reason: str = "") -> JobReport:
        """The job's report, with some wells of the batch failed for a reason."""
        assert self.matched
        by_readout = {}
        for readout, values in self.wells.items():
            own = by_readout[readout] = defaultdict[str, list[Value]](list)
            for well, value in enumerate(values):
                if well in failed:
                    note = f"{self.layout.well_names[well]} failed: {reason}"
                    value = value._replace(cell=Cell.failed("failed"), note=note)
                own[value.design].append(value)
            placed = set(map(id, values))
            for design, found in self.matched.wells[readout].items():
                own[design] += [extra for extra in found if id(extra) not in placed]
        return self.matched._replace(wells=by_readout).report()


def preview(
    files: Mapping[Path, bytes], layout: Layout, form: Format, picks: Mapping[str, int]
) -> Preview:
    """Reads files as an inbox would, but lets wells be absent. `picks` are blocks, by readout."""
    seen, numbers = Preview(layout, form), count(1)
    try:
        blocks = [
            replace(block, number=next(numbers)) if block.values else block
            for path, data in files.items()
            for block in find_blocks(path, data, form, layout.id_column)
        ]
        given = set(map(fold, [*layout.factors, "plate"]))
        seen.candidates = [
            block
            for block in blocks
            if block.values and is_about_job(block, layout) and fold(block.column) not in given
        ]
        names = {name: _name_of(number, name, blocks, layout) for name, number in picks.items()}
        seen.form = form = form.overridden({"blocks": form.blocks | names})
        seen.chosen = choose_blocks(blocks, layout, form)
        try:
            seen.matched = match_wells(seen.chosen, layout, form)
        except IncompleteError:
            seen.matched = match_wells(seen.chosen, layout, form, abandoned=True)
    except InputError as problem:
        seen.problem = problem
    else:
        for readout, own in seen.matched.wells.items():
            seen.wells[readout] = _in_batch(own, layout, seen.chosen[readout][0])
    return seen


def _name_of(number: int, readout: str, blocks: Sequence[Block], layout: Layout) -> str | int:
    """A label also finds the block on other plates and in later files, so it is preferred."""
    for block in (block for block in blocks if block.number == number):
        labels = [block.label.text, *block.label.parts]
        if layout.plates > 1 or _TIME.search(block.label.text):  # The whole label will not recur.
            words = (name for name in map(bare_name, block.label.parts) if name[:1].isalpha())
            labels = [*words, *labels]
        for label in filter(None, labels):
            with suppress(InputError):
                alone, form = replace(layout, readouts=[readout]), Format(blocks={readout: label})
                if block in choose_blocks(blocks, alone, form)[readout]:
                    return label
    return number


def _in_batch(own: Mapping[str, Sequence[Value]], layout: Layout, block: Block) -> list[Value]:
    """Puts each value in the well that its row names, or else in its design's next free one."""
    index = {position: well for well, position in enumerate(layout.positions)}
    named = cache(partial(named_positions, layout=layout))
    placed: dict[int, Value] = {}
    spare: dict[str, list[Value]] = defaultdict(list)
    for design, values in own.items():
        for value in values:
            position = value.position or named(value.block)[value.row]
            if (
                position
                and layout.positions.get(position) == design
                and index[position] not in placed
            ):
                placed[index[position]] = value
            else:
                spare[design].append(value)
    absent = partial(Value, position=None, cell=Cell.failed(""), note="", block=block, row=0)
    return [
        placed.get(well) or (spare[design].pop(0) if spare[design] else absent(design))
        for well, design in enumerate(layout.batch)
    ]

"""Chooses the blocks that hold each readout, or refuses and lists the candidates."""

import json
import re
from collections.abc import Sequence
from itertools import combinations

from lab_adapters.inbox.layout import Layout
from lab_adapters.inbox.results.block import Block, bare_name
from lab_adapters.inbox.results.wells import check_plate_named, is_about_job, plate_of
from lab_adapters.inbox.settings import Format
from labquota_base.errors import InputError, did_you_mean
from labquota_base.tables import fold

_MOST_LISTED = 30


class ChoiceError(InputError):
    """A person must say which block holds a readout."""


def choose_blocks(blocks: Sequence[Block], layout: Layout, form: Format) -> dict[str, list[Block]]:
    """Returns each readout's blocks: several only for plates, files or replicate columns.

    Raises:
        ChoiceError: No block is surely a readout's. The message lists the blocks.
    """
    # A list of other ids is a table of settings or standards, unless there is nothing else.
    blocks = [block for block in blocks if is_about_job(block, layout)] or blocks
    chosen = {
        name: _choose(name, blocks, layout, form) if blocks else [] for name in layout.readouts
    }
    for (first, these), (second, those) in combinations(chosen.items(), 2):
        if set(these) & set(those) and not {first, second} <= form.blocks.keys():
            raise _refusal(f"one block could hold {first!r} or {second!r}", first, blocks)
    return chosen


def _choose(readout: str, blocks: Sequence[Block], layout: Layout, form: Format) -> list[Block]:
    wanted = form.blocks.get(readout)
    if isinstance(wanted, int):
        found = [block for block in blocks if block.number == wanted]
    else:
        found = _labelled(wanted or readout, blocks)
    if not found and wanted is not None:
        raise _refusal(f"there is no block {wanted!r}, which `blocks` names", readout, blocks)
    if not found and (replicates := _replicate_columns(readout, blocks, layout)):
        return replicates
    found = found or _named_by_file(readout, blocks) or _only_candidate(readout, blocks, layout)
    found = [block for block in found if block.values] or found
    for block in found:
        check_plate_named(block, layout)
    if any(_overlap(*pair, layout) for pair in combinations(found, 2)):
        raise _refusal(f"{len(found)} blocks could hold {readout!r}", readout, blocks)
    return found


def _labelled(name: str, blocks: Sequence[Block]) -> list[Block]:
    """Returns the blocks with this label. In a list, an exact header wins over a longer one."""
    named = [
        block
        for block in blocks
        if fold(name) in map(fold, [block.label.text, *block.label.parts])
        or fold(name) in map(bare_name, block.label.parts)
    ]
    exact = [block for block in named if block.label.text == name]
    exact = exact or [block for block in named if fold(block.label.text) == fold(name)]
    tables = {block.table for block in exact}
    return [block for block in named if block in exact or block.table not in tables]


def _replicate_columns(readout: str, blocks: Sequence[Block], layout: Layout) -> list[Block]:
    numbered = re.compile(rf"{re.escape(fold(readout))}_?(rep(licate)?_?)?\d{{1,2}}")
    others = set(map(fold, layout.readouts))
    lists = [block for block in blocks if block.kind == "list" and fold(block.column) not in others]
    found = [block for block in lists if numbered.fullmatch(fold(block.column))]
    return found if len(found) > 1 else []


def _named_by_file(readout: str, blocks: Sequence[Block]) -> list[Block]:
    """Returns blocks that are alone in a file such as results-yield.csv, or in such a sheet."""
    numeric = [block for block in blocks if block.values]
    found = []
    for block in numeric:
        sheet = block.sheet
        stem = re.sub(r"^results?", "", sheet.path.stem, flags=re.IGNORECASE)
        in_file = [other.sheet for other in numeric if other.sheet.path == sheet.path]
        by_sheet = in_file.count(sheet) == 1 and not block.label.text
        names = [stem] * (len(in_file) == 1) + [sheet.name] * by_sheet
        if fold(readout) in map(bare_name, names):
            found.append(block)
    return found


def _only_candidate(readout: str, blocks: Sequence[Block], layout: Layout) -> list[Block]:
    """Returns the blocks with values if they are one quantity, for one plate or several."""
    numeric = [block for block in blocks if block.values]
    problem = f"no block is labelled {readout!r}"
    if len(layout.readouts) > 1 or len({bare_name(block.label.text) for block in numeric}) != 1:
        raise _refusal(problem, readout, blocks)
    for block in numeric:
        if block.doubt:
            raise _refusal(f"{problem}, and {block.doubt}", readout, blocks)
        if fold(block.label.text) in map(fold, layout.factors):
            raise _refusal(f"{problem}, and {block.label.text!r} is a factor", readout, blocks)
        # "yield sd" need not be the yield. A list with the worklist's id column was written for
        # this job, so another name in it means another quantity.
        question = did_you_mean(readout, [block.label.text]) or ""
        from_worklist = fold(layout.id_column) in map(fold, block.id_columns)
        if block.kind == "list" and (question or from_worklist):
            raise _refusal(problem, readout, blocks, question)
    return numeric


def _overlap(first: Block, second: Block, layout: Layout) -> bool:
    """Whether two blocks of one file have values for the same wells."""
    if first.sheet.path != second.sheet.path:
        return False
    plates = {plate_of(block, layout) for block in (first, second)}
    if len(plates) == 2 and None not in plates:
        return False
    keyed_alike = bool(first.well_columns) == bool(second.well_columns)
    return not keyed_alike or first.table is second.table or _keys(first) & _keys(second) != set()


def _keys(block: Block) -> set[str]:
    return {re.sub(r"(?<=^[a-p])\W?0*", "", key.casefold()) for key, _ in block.values}


def _refusal(problem: str, readout: str, blocks: Sequence[Block], question: str = "") -> InputError:
    numeric = [block for block in blocks if block.values]
    path = blocks[0].sheet.path
    if not numeric:
        return InputError(f"{problem}, and no block holds numbers", "Export the readings.", path)
    lines = [
        f"  {block.number}. {block}"
        + f" in {block.sheet.path.name}" * (block.sheet.path != path)
        + f": {', '.join(f'{key} = {text}' for key, text in block.values[:3])}"
        for block in numeric[:_MOST_LISTED]
    ]
    if len(numeric) > _MOST_LISTED:
        lines.append(f"  and {len(numeric) - _MOST_LISTED} more, which `labquota read` lists")
    key = readout if re.fullmatch(r"[\w-]+", readout, re.ASCII) else json.dumps(readout)
    how = (
        f'Choose one in the lab\'s settings, with blocks = {{ {key} = "LABEL" }} or '
        f"blocks = {{ {key} = NUMBER }}. The blocks are:"
    )
    return ChoiceError(problem, "\n".join([f"{question} {how}".strip(), *lines]), path)

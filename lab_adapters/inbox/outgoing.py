"""The files that a job's folder starts with. None of them names an agent."""

import json
from collections.abc import Iterator
from string import ascii_uppercase
from typing import Any

from lab_adapters.inbox.folder import REQUEST_FILE
from lab_adapters.inbox.layout import PLATE_SHAPES, Layout, Position
from lab_adapters.lab import Job
from labquota_base.tables.writing import csv_bytes, workbook_bytes

_HOW_TO_ANSWER = """\
Measure each row of worklist.xlsx. An id that comes twice needs two wells. For a program,
batch.csv has the same ids, and request.json has their factors too.

Then save the readings in this folder as results.csv, results.tsv or results.xlsx, with the
columns: {columns}.{grid}
Write "failed" for a well that gave nothing, and a bound such as >4.0 for one out of range.
If the file cannot be read, PROBLEM.txt appears here and says what to mend. Nothing is lost.

To say something else, make a file of this name:
  running   The work has begun.
  failed    It was begun and gave nothing. The first line says why.
  not-run   It was never begun, and will not be.

If a file named cancel appears, do not begin, and answer with not-run.
"""
_OR_A_GRID = "\nOr save them as a grid in the layout of plate-map.xlsx."


def worklist(job: Job, layout: Layout) -> list[list[str | int]]:
    """A header, and each well's id, place and factors, with an empty cell for each readout."""
    header = [layout.id_column, *(["plate", "well"] if layout.plate else [])]
    own = [job.factors.get(design, {}) for design in layout.batch]
    factors = list(dict.fromkeys(name for each in own for name in each))
    # A factor may be the id column itself, and a column that comes twice cannot be read back.
    titles = [f"{name} (factor)" if name in header else name for name in factors]
    places = iter(layout.positions)
    rows: list[list[str | int]] = [[*header, *titles, *layout.readouts]]
    for design, values in zip(layout.batch, own, strict=True):
        place: tuple[str | int, ...] = (at.plate, at.well) if (at := next(places, None)) else ()
        levels = (values.get(name, "") for name in factors)
        rows.append([design, *place, *levels, *[""] * len(layout.readouts)])
    return rows


def outgoing_files(job: Job, layout: Layout) -> dict[str, bytes]:
    """Each file's content, by its name."""
    places: list[dict[str, Any]] = [{"plate": at.plate, "well": at.well} for at in layout.positions]
    wells = [
        {"design": design, **place, "factors": dict(job.factors.get(design, {}))}
        for design, place in zip(layout.batch, places or [{}] * len(layout.batch), strict=True)
    ]
    rows, placing = worklist(job, layout), 3 if layout.plate else 1
    request = {
        "format_version": 1,
        "job_id": job.key,
        "campaign_id": job.campaign,
        "design_id_field": layout.id_column,
        "measurements": layout.readouts,
        "designs": layout.batch,
        "wells": wells,
    }
    instructions = _HOW_TO_ANSWER.format(
        columns=", ".join([layout.id_column, *layout.readouts]),
        grid=_OR_A_GRID if layout.plate else "",
    )
    files = {
        "batch.csv": csv_bytes(row[:placing] for row in rows),
        REQUEST_FILE: json.dumps(request, indent=1).encode(),
        "worklist.xlsx": workbook_bytes("Worklist", rows),
        "README.txt": instructions.encode(),
    }
    if layout.plate:
        files["plate-map.xlsx"] = workbook_bytes("Plate map", _plate_map(layout, layout.plate))
    return files


def _plate_map(layout: Layout, wells: int) -> Iterator[list[str | int]]:
    height, width = PLATE_SHAPES[wells]
    columns = range(1, width + 1)
    for plate in range(1, layout.plates + 1):
        yield [f"Plate {plate}", *columns]
        for row in ascii_uppercase[:height]:
            yield [row, *(layout.positions.get(Position(plate, row, c), "") for c in columns)]
        yield []

"""The deliverable that lists a score for each held-out design."""

from collections.abc import Sequence

from labquota_base.arrays import Floats
from labquota_base.errors import InputError
from labquota_base.tables import Table, read_table
from scheduler.grading.errors import DeliverableError

SCORE = "score"
_SHAPE = (
    "Send CSV with a header, the id column and 'score': a row for each held-out design, and "
    "finite numbers with a decimal point."
)


def read_scores(source: str, ids: Sequence[str]) -> Floats:
    """The scores of these designs, in order. Rows for other designs are ignored."""
    try:
        table = read_table(
            "scores.csv", data=source.encode(), expect=[SCORE], decimal=".", encoding="utf-8"
        )
        score_column = table.require(SCORE)
        return table.take(_rows_of(ids, table, score_column)).numbers(score_column)
    except InputError as error:
        # The reader's own remedies name settings that an agent does not have.
        where = f"The score table, {error.place}" if error.place else "The score table"
        raise DeliverableError(f"{where}: {error.problem}. {_SHAPE}") from None


def _rows_of(ids: Sequence[str], table: Table, score_column: str) -> list[int]:
    wanted = set(ids)
    column = _id_column(wanted, table, score_column)
    rows: dict[str, int] = {}
    for row, design in enumerate(table.text(column)):
        if design in wanted and rows.setdefault(design, row) != row:
            raise InputError(f"{design!r} is scored twice", place=table.place(row))
    if missing := [design for design in ids if design not in rows]:
        raise InputError(
            f"there is no score for {len(missing):,} of the {len(ids):,} held-out designs, "
            f"such as {missing[0]!r}"
        )
    return [rows[design] for design in ids]


def _id_column(wanted: set[str], table: Table, score_column: str) -> str:
    """The column that holds the most held-out ids, so that its name does not matter."""
    found = {
        column: len(wanted.intersection(cells))
        for column, cells in zip(table.columns, table.cells, strict=True)
        if column != score_column
    }
    if not found:
        raise InputError("there is no id column", place="header")
    # A data frame's unnamed index counts rows, and may hold every id without being the ids.
    unnamed = {f"column {position + 1}" for position in range(len(table.columns))}
    return max(found, key=lambda column: (found[column], column not in unnamed))

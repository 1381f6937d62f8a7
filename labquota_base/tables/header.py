"""Finds the header among title rows."""

from collections import Counter
from collections.abc import Collection, Sequence

from labquota_base.tables.cells import Row, fold
from labquota_base.tables.numbers import is_number


def count_expected(cells: Sequence[str], expect: Collection[str]) -> int:
    """How many of the expected names, already folded, a row holds."""
    return len({fold(cell) for cell in cells if len(cell) < 200}.intersection(expect))


def find_header(rows: Sequence[Row], expect: Collection[str]) -> int:
    """The position of the header among the first filled rows of a table."""
    by_shape = _first_full_row(rows)
    if not expect:
        return by_shape
    ranks = [(count_expected(cells, expect), _filled(cells)) for _, cells in rows]
    best = ranks.index(max(ranks))
    matches, filled = ranks[best]
    # One familiar word may as well be a title or a value, unless it heads the only column.
    if matches > 1 or (matches == 1 and ranks[by_shape][0] == 0 and best < by_shape and filled > 1):
        return best
    if matches == 1 and not any(is_number(cell.strip()) for cell in rows[best][1]):
        return best if ranks[by_shape][0] == 0 else by_shape
    return by_shape


def _first_full_row(rows: Sequence[Row]) -> int:
    """The first row that reaches as far to the right as most rows do."""
    reaches = [_reach(cells) for _, cells in rows]
    counts = Counter(reaches)
    usual = max(counts, key=lambda reach: (reach > 1 and counts[reach] > 1, counts[reach], reach))
    full = [
        position
        for position, (_, cells) in enumerate(rows)
        if reaches[position] >= usual and 2 * _filled(cells) >= usual
    ] or [0]
    first = next((position for position in full if not _is_comment(rows[position][1])), full[0])
    if first > 0 and any(is_number(cell.strip()) for cell in rows[first][1]):
        # Data that is wider than its header must be refused, not promoted to a header.
        line, above = rows[first - 1]
        if line + 1 == rows[first][0] and (_filled(above) > 1 or _is_comment(above)):
            return first - 1
    return first


def _is_comment(cells: Sequence[str]) -> bool:
    return cells[0].startswith("# ") and len(cells[0].strip()) > 1


def _filled(cells: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _reach(cells: Sequence[str]) -> int:
    return max(column for column, cell in enumerate(cells, 1) if cell.strip())

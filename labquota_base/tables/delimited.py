"""Rows of delimited text."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterator
from itertools import chain, islice
from pathlib import Path

from labquota_base.errors import InputError
from labquota_base.tables import limits
from labquota_base.tables.cells import Row
from labquota_base.tables.header import count_expected
from labquota_base.tables.numbers import is_number

DELIMITERS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}
ONE_COLUMN = "\x1f"  # A delimiter that no cell holds.

_LINE_END = re.compile(r"\r\n?|\n")
_DECLARED = re.compile(r'"?sep=(.)"?[,;\t]*(?=[\r\n])', re.IGNORECASE)
_SAMPLE_CHARACTERS = 2 * limits.MAX_LINE_CHARACTERS
_BLOCK_CHARACTERS = 65_536
_ALL_BYTES = bytes(range(256))
_FILLED = bytes(ord("\n") if byte in b"\r\n" else ord("x") for byte in _ALL_BYTES)
_BLANK = bytes(byte for byte in _ALL_BYTES if not 32 < byte < 127 and byte not in b"\r\n") + b'"'
_ALL_BUT_QUOTES = _ALL_BYTES.translate(None, b'"\r\n')


def delimited_rows(
    text: str, path: Path, expect: Collection[str], delimiter: str | None, one_table: bool = True
) -> tuple[Iterator[Row], str]:
    """The filled rows of a text, and the delimiter that split them."""
    if declared := _DECLARED.match(text):
        text, delimiter = text[declared.end() :], delimiter or declared[1]
    if delimiter in ("tab", "\\t"):
        delimiter = "\t"
    if delimiter is None:
        delimiter = _find_delimiter(text[:_SAMPLE_CHARACTERS], path, expect, one_table)
    elif len(delimiter) != 1 or delimiter in '"\r\n':
        raise InputError(f"{delimiter!r} cannot be a delimiter", 'Use ",", ";" or "tab".', path)
    if '" ' in text:  # The strict parser takes padding after a closing quote for a fault.
        text = re.sub(rf'(?<!")" +(?=[{re.escape(delimiter)}\r\n]|\Z)', '"', text)
    return _split(text, path, delimiter, strict=True), delimiter


def least_rows(text: str, path: Path, delimiter: str) -> int:
    """A quick count of the filled rows, which stops at the first cell that may span lines."""
    rows, counting = 0, True
    for block in _blocks(text, path):  # To the end, since this also finds a line that is too long.
        data = block.encode(errors="replace")
        counting = counting and b'"' not in data.translate(None, _ALL_BUT_QUOTES).replace(
            b'""', b""
        )
        if counting:
            rows += data.translate(_FILLED, _BLANK + delimiter.encode()).count(b"x\n")
    return rows


def _blocks(text: str, path: Path) -> Iterator[str]:
    """The text in runs of whole lines, which are much quicker to handle than single lines."""
    start, limit = 0, limits.MAX_LINE_CHARACTERS
    while start < len(text):
        furthest = start + _BLOCK_CHARACTERS + limit + 1  # A line that is cut here is too long.
        found = _LINE_END.search(text, start + _BLOCK_CHARACTERS, furthest)
        end = found.end() if found else furthest
        if len(block := text[start:end]) > limit:
            for number, line in enumerate(_lines(block), 1):
                if len(line) > limit:
                    number += text.count("\n", 0, start) or text.count("\r", 0, start)
                    problem = f"the line is past the limit of {limit:,} characters"
                    raise InputError(problem, "Check that this is a table.", path, f"line {number}")
        yield block
        start = end


def _lines(block: str) -> Iterator[str]:
    return io.StringIO(block, newline="")


def _split(text: str, path: Path, delimiter: str, strict: bool) -> Iterator[Row]:
    lines = chain.from_iterable(map(_lines, _blocks(text, path)))
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for cells in reader:
            if cells and (cells[0].strip() or "".join(cells).strip()):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        if not strict:
            return
        problem = "a quotation mark is not closed at the end of its cell"
        if "field limit" in str(error):
            problem += f", or a cell is past the limit of {csv.field_size_limit():,} characters"
        remedy = 'Put the whole cell in quotes, and write a quote inside it as "".'
        raise InputError(problem, remedy, path, f"line {line}") from None


def _find_delimiter(text: str, path: Path, expect: Collection[str], one_table: bool) -> str:
    """Returns the delimiter that splits the text best, and refuses a tie."""
    samples = {
        delimiter: list(islice(_split(text, path, delimiter, strict=False), limits.SAMPLE_ROWS))
        for delimiter in (*DELIMITERS, ONE_COLUMN)
    }
    if one_table and _is_one_column(samples[ONE_COLUMN], expect):
        return ONE_COLUMN
    rank_of = _rank_as_table if one_table else _rank_by_content
    ranks = {delimiter: rank_of(samples[delimiter], expect) for delimiter in DELIMITERS}
    best = max(ranks.values())
    if best[1] == 0:
        return ","
    tied = [delimiter for delimiter, rank in ranks.items() if rank == best]
    if len(tied) == 2 and tied[0] == "," and _commas_are_decimal(samples[tied[1]]):
        return tied[1]
    if len(tied) > 1:
        problem = f"the columns could be split by {' or by '.join(DELIMITERS[d] for d in tied)}"
        raise InputError(problem, 'Set delimiter to ",", ";", "|" or "tab".', path)
    return tied[0]


def _rank_by_content(rows: list[Row], expect: Collection[str]) -> tuple[int, int]:
    """Counts the numbers and expected names, since the rows of an export have many widths."""
    split = [cells for _, cells in rows if len(cells) > 1]
    numbers = sum(is_number(cell.strip()) for cells in split for cell in cells)
    return numbers + sum(count_expected(cells, expect) for cells in split), len(split)


def _rank_as_table(rows: list[Row], expect: Collection[str]) -> tuple[int, int]:
    """Counts the expected names in one row, and then the rows of the commonest width."""
    split = [cells for _, cells in rows if len(cells) > 1]
    widths = Counter(len(cells) for cells in split)
    named = max((count_expected(cells, expect) for cells in split), default=0) if expect else 0
    return named, max(widths.values(), default=0)


def _is_one_column(lines: list[Row], expect: Collection[str]) -> bool:
    """Whether a lone name heads values whose commas, if any, are their own."""
    texts = [cells[0].strip() for _, cells in lines]
    if not texts or any(delimiter in texts[0] for delimiter in DELIMITERS):
        return False
    if all(is_number(text) for text in texts[1:]):
        return True
    unsplit = sum(not any(delimiter in text for delimiter in DELIMITERS) for text in texts)
    return count_expected(texts[:1], expect) == 1 and 2 * unsplit > len(texts)


def _commas_are_decimal(rows: list[Row]) -> bool:
    body = [cells for _, cells in rows if len(cells) > 1][1:]
    with_comma = [cell.strip() for cells in body for cell in cells if "," in cell]
    return bool(with_comma) and all(is_number(cell) for cell in with_comma)

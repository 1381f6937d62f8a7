"""What the text of one cell can mean."""

import re
import unicodedata

Row = tuple[int, list[str]]  # The line on which a row starts, and its cells.
Place = tuple[int, int]  # A cell's line, counted from 1, and its column, counted from 0.

_YES = ("yes", "y", "true", "t", "pass", "passed", "success", "resolved", "1")
_NO = ("no", "n", "false", "f", "fail", "failed", "failure", "unresolved", "0")
# Spreadsheets translate TRUE and FALSE when they save.
_TRANSLATED_YES = ("wahr", "vrai", "verdadero", "vero", "waar", "verdadeiro", "ja", "oui")
_TRANSLATED_NO = ("falsch", "faux", "falso", "onwaar", "nein", "non")
_FLAGS = {
    **dict.fromkeys((*_YES, *_TRANSLATED_YES, *"✓✔✅☑"), True),
    **dict.fromkeys((*_NO, *_TRANSLATED_NO, *"✗✘❌✕✖☐"), False),
}
_MISSING = {"", "-", "--", "\N{EN DASH}", "\N{EM DASH}", "na", "n/a", "#n/a", "nan", "none", "null"}
_PENDING = {"pending", "tbd", "queued", "in_progress"}
_INVISIBLE = "\ufeff\u200b\u200e\u200f\u2060\ufe0f"
_TERMINAL_CODES = re.compile(r"\x1b\[[\d;]*m|\x00")
_GAPS = re.compile(r"[\s_-]+")


def clean(cell: str) -> str:
    """A cell without padding or colour codes, and with one spelling for each accented letter."""
    if "\x1b" in cell or "\x00" in cell:
        cell = _TERMINAL_CODES.sub("", cell)
    cell = cell.strip()
    if cell.isascii():
        return cell
    return unicodedata.normalize("NFC", cell.replace("\xa0", " ")).strip(_INVISIBLE).strip()


def fold(name: str) -> str:
    """A name without its letter case, padding or choice of space, hyphen and underscore."""
    return _GAPS.sub("_", unicodedata.normalize("NFKC", clean(name)).casefold())


def is_missing(cell: str) -> bool:
    """Whether a cell that should hold a number or a flag says that there is none."""
    return cell.casefold() in _MISSING


def is_pending(cell: str) -> bool:
    """Whether a cell says that its number is yet to be measured."""
    return fold(cell) in _PENDING


def parse_flag(cell: str) -> bool | None:
    """Yes or no, or None if the cell says neither."""
    word = fold(cell).removesuffix(".") if "-" not in cell else cell
    return _FLAGS.get(re.sub(r"(?<=^[01])[.,]0+$", "", word))

"""Reads a file's bytes and turns them into text."""

from math import inf
from pathlib import Path

from charset_normalizer import from_bytes

from labquota_base.errors import InputError, did_you_mean
from labquota_base.tables import limits

_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
_WIDE_ENCODINGS = ["utf_16_le", "utf_16_be", "utf_32"]  # For a file that starts with a zero byte.
_NAME_ENCODING = 'Save it as UTF-8, or set encoding, such as "cp1250", "mac_roman" or "shift_jis".'


def read_bytes(path: Path, count: int | None = None) -> bytes:
    """A file's bytes, or its first `count`. A whole file past the size limit is refused."""
    if path.is_dir():
        raise InputError("this is a folder", "Name a file in it.", path)
    try:
        with path.open("rb") as file:
            if count is not None:
                return file.read(count)
            if path.stat().st_size <= limits.MAX_FILE_BYTES:
                data = file.read(limits.MAX_FILE_BYTES + 1)  # A pipe has no size to ask for.
                if len(data) <= limits.MAX_FILE_BYTES:
                    return data
    except FileNotFoundError:
        names = [other.name for other in path.parent.glob("*")]
        remedy = did_you_mean(path.name, names) or "Check the path."
        raise InputError("there is no such file", remedy, path) from None
    except OSError as error:
        remedy = "Check its permissions, and close it in other programs."
        raise InputError(f"cannot read the file: {error.strerror}", remedy, path) from None
    problem = f"the file is larger than the limit of {limits.MAX_FILE_BYTES // 2**20} MB"
    raise InputError(problem, "Split it, or drop unused columns.", path)


def decode(data: bytes, path: Path, encoding: str | None = None) -> tuple[str, list[str]]:
    """Returns the text of a file, and a note if it was not Unicode."""
    notes = []
    if encoding:
        try:
            text = data.decode(encoding)
        except (LookupError, UnicodeError):
            raise InputError(f"the text is not {encoding}", _NAME_ENCODING, path) from None
    else:
        # The default threshold and ranking are made for prose, and misjudge a short table with one
        # degree sign. So every match is asked for, and the one with the plainest text is used.
        allowed = _WIDE_ENCODINGS if 0 in data[:2] else _ENCODINGS
        matches = from_bytes(data, cp_isolation=allowed, threshold=inf, preemptive_behaviour=False)
        match = min(matches, key=lambda match: _count_not_ascii(str(match)), default=None)
        if match is None or (match.encoding == "cp1252" and match.chaos > 1):
            raise InputError("this is not Unicode or Windows-1252 text", _NAME_ENCODING, path)
        if match.encoding == "cp1252":
            notes.append("not UTF-8, so read as Windows-1252; set encoding if names look wrong")
        text = str(match)
    text = text.lstrip("\ufeff").rstrip("\x00\x1a")
    if (zero := text.find("\x00")) >= 0:
        line = text.count("\n", 0, zero) + 1
        problem = "a NUL character shows that this is damaged or is not a text file"
        raise InputError(problem, "Save it again as CSV or xlsx.", path, f"line {line}")
    return text, notes


def _count_not_ascii(text: str) -> int:
    return len(text) - len(text.encode("ascii", "ignore"))

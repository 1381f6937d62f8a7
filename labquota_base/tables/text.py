"""From a file to its text."""

import codecs
import re
from pathlib import Path

from labquota_base.errors import InputError, did_you_mean
from labquota_base.tables import limits

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),  # Before UTF-16, whose mark starts the same way.
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8"),
)
_OTHER_FORMATS = {
    b"\xd0\xcf\x11\xe0": "an old or password-protected Excel workbook",
    b"\x1f\x8b": "a gzip archive",
    b"%PDF-": "a PDF",
    b"PAR1\x15": "a Parquet file",
}
_UTF8_LETTER = re.compile(rb"[\xc2-\xc5\xce][\x80-\xbf]|\xe2[\x80-\xbf]{2}")
# Western European text has no long runs of accents, and no symbols inside its words.
_NOT_WESTERN = re.compile(
    rb"[\x80-\xff]{4}|[\x81\x83\x8d\x8f\x90\x9d]|[a-z][\x80\x82\x86-\x8c\x8e\x9f\xb3\xb9][a-z]"
)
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
    """The text of a file, and a note if its encoding had to be inferred."""
    for start, kind in _OTHER_FORMATS.items():
        if data.startswith(start):
            raise InputError(f"this is {kind}", "Save it as plain CSV or xlsx.", path)
    known = _marked_encoding(data) or encoding or _unmarked_utf16(data)
    notes = []
    try:
        text = data.decode(known or "utf-8")
    except LookupError:
        raise InputError(f"{known!r} is not an encoding", _NAME_ENCODING, path) from None
    except UnicodeDecodeError as error:
        if known:
            place = _line_of(data, error.start)
            raise InputError(f"the text is not {known}", _NAME_ENCODING, path, place) from None
        text = _decode_western(data, path, error.start)
        notes.append("not UTF-8, so read as Windows-1252; set encoding if names look wrong")
    text = text.lstrip("\ufeff").rstrip("\x00\x1a")
    if (zero := text.find("\x00")) >= 0:
        line = text.count("\n", 0, zero) + 1
        problem = "a NUL character shows that this is damaged or is not a text file"
        raise InputError(problem, "Save it again as CSV or xlsx.", path, f"line {line}")
    return text, notes


def _marked_encoding(data: bytes) -> str | None:
    return next((name for mark, name in _MARKS if data.startswith(mark)), None)


def _unmarked_utf16(data: bytes) -> str | None:
    """Latin letters and digits in UTF-16 have a zero in every other byte."""
    start = data[:2000].rstrip(b"\x00")
    even, odd = start[0::2].count(0), start[1::2].count(0)
    if max(even, odd) <= len(start) // 4:
        return None
    return "utf-16-le" if odd > even else "utf-16-be"


def _decode_western(data: bytes, path: Path, first_bad: int) -> str:
    if b"\x00" in data:
        raise InputError("this is not a text file", "Save it as CSV or xlsx.", path)
    if _UTF8_LETTER.search(data):
        problem = "the text mixes UTF-8 with another encoding"
        raise InputError(problem, _NAME_ENCODING, path, _line_of(data, first_bad))
    if odd := _NOT_WESTERN.search(data):
        problem = "the encoding is neither UTF-8 nor Windows-1252"
        raise InputError(problem, _NAME_ENCODING, path, _line_of(data, odd.start()))
    return data.decode("cp1252")


def _line_of(data: bytes, offset: int) -> str:
    breaks = data.count(b"\n", 0, offset)
    return f"line {breaks + 1}"

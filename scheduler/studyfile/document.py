"""Reads a study file's TOML, and finds the line of any key in it for error messages."""

import re
import tomllib
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from labquota_base.errors import InputError
from labquota_base.tables import decode, read_bytes

Keys = tuple[str | int, ...]

_PATH_KEYS = {"designs", "seed_designs", "holdout", "results", "outcome_model", "path"}
_FORWARD_SLASHES = 'Write paths with forward slashes, on Windows too: "data/plates.csv".'
_CURLY_QUOTES = "\u201c\u201d\u201e\u2018\u2019\u00ab\u00bb"

# What a line that does not parse looks like, then its cause and the remedy. The first match wins.
_SYNTAX_CAUSES = (
    (
        rf"(^|[=\[,])\s*[{_CURLY_QUOTES}]|[{_CURLY_QUOTES}]\s*([\],}}#]|$)",
        "this line has curly quotes, as word processors type them",
        'Replace them with straight ones: ".',
    ),
    (
        r'"[^"]*\\',
        "a backslash between double quotes starts an escape, which breaks a Windows path",
        _FORWARD_SLASHES,
    ),
    (
        "[\u00a0\u200b\u202f]",
        "this line has an invisible or non-breaking space",
        "Type the line again with plain spaces.",
    ),
    (r"=\s*(True|False|TRUE|FALSE)\b", "true and false are lower case", "Write them so."),
    (r"=\s*-?\d+,\d+\s*(#|$)", "a number has a comma in it", "Write it as 0.5 or 9000."),
    (r"=\s*-?\.\d", "a number starts with its point", "Write 0.5, not .5."),
    (r"^\s*\w+\s*:", "a key is followed by a colon", "Write key = value."),
    (
        r"^\s*\w+\s*=\s*(?!true\b|false\b)\d*[^\W\d][^\"'=]*$",
        "text has no quotes around it",
        'Write key = "text".',
    ),
)


@dataclass(frozen=True, eq=False)
class Document:
    """A parsed study file that can say where each key is."""

    path: Path
    text: str = field(repr=False)
    tables: dict[str, Any] = field(repr=False)

    def mistake(self, problem: str, remedy: str, *keys: str | int) -> InputError:
        """Make an InputError that names the file, the line and the key."""
        return InputError(problem, remedy, self.path, self.place(keys))

    @contextmanager
    def blaming(self, *keys: str | int, by_place: bool = False) -> Iterator[None]:
        """Add the location of these keys to any InputError that does not already name a file.

        Args:
            by_place: Whether such an error's place is a dotted key under these.
        """
        try:
            yield
        except InputError as error:
            if error.file is not None:
                raise
            inner = error.place.split(".") if by_place and error.place else ()
            raise self.mistake(error.problem, error.remedy, *keys, *inner) from None

    def place(self, keys: Keys) -> str:
        """Describe where a key is, by its line, its table and its name."""
        line = self._line(keys)
        table, rest = self._table(keys)
        key = ".".join(part for part in rest if isinstance(part, str))
        return ", ".join(
            filter(None, [f"line {line}" if line else "", table, key and f"key {key}"])
        )

    def _table(self, keys: Keys) -> tuple[str, Keys]:
        match keys:
            case ("agents" | "campaigns" as table, int(number), *rest):
                name = value_at(self.tables, (table, number, "name"))
                label = repr(name) if isinstance(name, str) else f"number {number + 1}"
                return f"[[{table}]] {label}", tuple(rest)
            case ("labs", name, *rest):
                return f"[labs.{name}]", tuple(rest)
            case ("scheduler" | "service" | "priors" as table, *rest):
                return f"[{table}]", tuple(rest)
        return "", keys

    def _line(self, keys: Keys) -> int | None:
        """The line that defines a key, or else the nearest table around it."""
        while keys and value_at(self.tables, keys) is None:
            keys = keys[:-1]
        lines = self.text.split("\n")

        # tomllib keeps no positions, so look for the shortest start of the file that has the key.
        def defined_by(count: int) -> bool:
            for end in range(count, len(lines)):
                try:
                    return value_at(tomllib.loads("\n".join(lines[:end])), keys) is not None
                except tomllib.TOMLDecodeError:
                    continue  # The cut is inside a value of several lines.
            return True

        return bisect_left(range(len(lines) + 1), True, key=defined_by) if keys else None


def value_at(tables: Any, keys: Keys) -> Any:
    """The value at a path of keys, or None if it is missing. TOML itself has no null."""
    for key in keys:
        if isinstance(tables, dict):
            tables = tables.get(key)
        elif isinstance(tables, list) and isinstance(key, int) and key < len(tables):
            tables = tables[key]
        else:
            return None
    return tables


def read_document(path: Path) -> Document:
    """Read a TOML file in any usual encoding and with any line ending."""
    if path.is_dir():
        example = next(iter(sorted(path.glob("*.toml"))), path / "study.toml")
        raise InputError("this is a folder", f"Name the study file, such as {example}.", path)
    data = read_bytes(path)
    try:
        text = re.sub(r"\r+\n|\r", "\n", decode(data, path)[0])
    except InputError as error:
        remedy = "A study file is TOML: save it as plain text in UTF-8."
        raise InputError(error.problem, remedy, path, error.place) from None
    try:
        document = Document(path, text, tomllib.loads(text))
    except tomllib.TOMLDecodeError as error:
        raise _syntax_error(path, text, str(error)) from None
    _check_paths(document, document.tables, ())
    return document


def _syntax_error(path: Path, text: str, message: str) -> InputError:
    lines = text.rstrip().split("\n")
    complaint, _, position = message.partition(" (at ")
    found = re.match(r"line (\d+)", position)
    number = min(int(found[1]), len(lines)) if found else len(lines)
    line = lines[number - 1]
    problem = f"this is not valid TOML ({complaint}): {line.strip()[:80]}"
    remedy = "Look for a missing quote, comma or bracket here or just above."
    if complaint.startswith("Cannot"):
        remedy = (
            "Give each key and table once. Each agent and campaign starts with double brackets: "
            "[[agents]], [[campaigns]]."
        )
    elif "inline table" in complaint or line.count("{") > line.count("}"):
        remedy = "Keep { ... } on one line, with commas between its keys and none at the end."
    for pattern, cause, cure in _SYNTAX_CAUSES:
        if not complaint.startswith("Cannot") and re.search(pattern, line):
            problem, remedy = cause, cure
            break
    return InputError(problem, remedy, path, f"line {number}")


def _check_paths(document: Document, value: object, keys: Keys) -> None:
    """Refuse Windows paths that parse as valid TOML, where the \\t of \\table.csv is a tab."""
    if isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            _check_paths(document, inner, (*keys, key))
    elif isinstance(value, str) and [key for key in keys if isinstance(key, str)][-1] in _PATH_KEYS:
        foreign = "\\" in value and Path("a\\b").name != "b"
        if foreign or re.search("[\t\n\r\b\f]", value):
            problem = f"the backslash in the path {value!r} is not read as a folder separator"
            raise document.mistake(problem, _FORWARD_SLASHES, *keys)

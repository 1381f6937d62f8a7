"""The errors that every package raises."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from itertools import islice
from os import PathLike
from typing import Self


class LabquotaError(Exception):
    """The root of every error that labquota raises on purpose."""


class InputError(LabquotaError):
    """A user's mistake: what is wrong, in which file and place, and how to mend it."""

    def __init__(
        self,
        problem: str,
        remedy: str = "",
        file: str | PathLike[str] | None = None,
        place: str = "",
    ) -> None:
        super().__init__(problem, remedy, file, place)
        self.problem = problem
        self.remedy = remedy
        self.file = file
        self.place = place

    def __str__(self) -> str:
        where = ", ".join(str(part) for part in (self.file, self.place) if part)
        text = f"{self.problem.rstrip('.')}. {self.remedy}".rstrip()
        return f"{where}: {text}" if where else text

    def at(self, file: str | PathLike[str] | None, place: str | None = None) -> Self:
        """The same mistake in another file, and in another place if one is given."""
        return type(self)(self.problem, self.remedy, file, self.place if place is None else place)


@contextmanager
def explaining_os_errors(action: str, remedy: str, file: str | PathLike[str]) -> Iterator[None]:
    """Turn an OSError into the InputError "cannot ACTION", naming its own file or else `file`."""
    try:
        yield
    except OSError as error:
        problem = f"cannot {action}: {error.strerror}"
        raise InputError(problem, remedy, error.filename or file) from None


def did_you_mean(word: str, known: Iterable[str]) -> str | None:
    """The question that offers the nearest known name, if any is near."""
    by_folded = {name.casefold(): name for name in known}
    nearest = get_close_matches(word.casefold(), by_folded, n=1)
    return f"Did you mean {by_folded[nearest[0]]!r}?" if nearest else None


def suggest(word: str, known: Iterable[str]) -> str:
    """A remedy for an unknown name: the nearest known one, or else a list of them."""
    names = {name.casefold(): name for name in known}.values()
    listed = ", ".join(map(repr, islice(names, 40))) + (" and more" if len(names) > 40 else "")
    return did_you_mean(word, names) or f"Choose from {listed}."

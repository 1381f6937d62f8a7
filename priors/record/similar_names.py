"""Warns of recorded names that were probably meant to be the same as others."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from difflib import get_close_matches

from labquota_base.errors import suggest


def spelling_warnings(kind: str, recorded: Collection[str]) -> Iterator[str]:
    """Warn of recorded names that differ only in letter case, spacing or punctuation."""
    spellings = defaultdict(list)
    for name in recorded:
        spellings[_words(name) or name].append(name)
    for names in spellings.values():
        if len(names) > 1:
            listed = " and ".join(map(repr, names))
            yield f"{listed} are read as different {kind}s. If they are one, add an alias."


def alias_warnings(kind: str, aliases: Mapping[str, str], seen: Collection[str]) -> Iterator[str]:
    """Warn of aliases that match no recorded name."""
    for name in aliases:
        if seen and name not in seen:
            yield f"the alias {name!r} matches no recorded {kind}. {suggest(name, seen)}"


def study_warnings(kind: str, recorded: Collection[str], wanted: Collection[str]) -> Iterator[str]:
    """Warn of names in the study that have no record, and suggest similar recorded names."""
    spare = {_words(name): name for name in recorded if name not in wanted}
    for name in wanted:
        if name in recorded:
            continue
        words = _words(name)
        near = [
            other for other in spare if f" {words} " in f" {other} " or f" {other} " in f" {words} "
        ]
        near = near or get_close_matches(words, spare, n=1, cutoff=0.75)
        if near:
            other = spare[min(near, key=lambda other: abs(len(other) - len(words)))]
            yield (
                f"the {kind} {name!r} has no record, but {other!r} has. If they are the same, "
                f'add "{other}" = "{name}" under [priors.aliases.{kind}s].'
            )
        elif kind == "agent":
            yield f"the agent {name!r} has no record, so its prior is level."


def _words(name: str) -> str:
    plain = re.sub(r"</?\w+>|&nbsp;", " ", unicodedata.normalize("NFKC", name))
    return " ".join(re.findall(r"[^\W_]+", plain.casefold()))

"""Protein variants, as sequences of one length or as lists of substitutions."""

import re
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from labquota_base.errors import InputError

Sites = NDArray[np.uint8]

_SUBSTITUTION = re.compile(r"([A-Z]?)([0-9]+)([A-Z*])")
_SEPARATORS = re.compile(r"[\s,;:+/|_-]+")
_WILD_TYPE = {"", "WT"}


def read_sites(cells: Sequence[str], place: Callable[[int], str]) -> Sites:
    """A row for each variant and a column for each site that varies, holding its residue."""
    variants = [cell.upper() for cell in cells]
    # Most, not any: one stray digit among sequences should be reported as such.
    listed = sum(variant in _WILD_TYPE or bool(re.search("[0-9]", variant)) for variant in variants)
    read = _from_substitutions if 2 * listed > len(variants) else _from_sequences
    sites = read(variants, place)
    return np.ascontiguousarray(sites[:, (sites != sites[0]).any(axis=0)])


def count_families(sites: Sites, distance: int) -> int:
    """How many single-linkage clusters form when variants within `distance` sites are joined."""
    from scipy.cluster.hierarchy import linkage  # Slow to import, and few campaigns need it.
    from scipy.spatial.distance import pdist

    variants, length = sites.shape
    if variants < 2 or length <= distance:
        return min(variants, 1)
    merges = linkage(pdist(sites, "hamming"), "single")[:, 2] * length
    return 1 + int(np.count_nonzero(merges > distance + 0.5))


def _from_sequences(variants: list[str], place: Callable[[int], str]) -> Sites:
    length = len(variants[0])
    for row, variant in enumerate(variants):
        if len(variant) != length or not re.fullmatch(r"[A-Z*.-]+", variant):
            raise InputError(
                f"{variant[:40]!r} is not a sequence of {length} letters, as the first is",
                "Align the sequences, or list substitutions such as 'A12G D45N'.",
                place=place(row),
            )
    return np.frombuffer("".join(variants).encode("ascii"), dtype=np.uint8).reshape(-1, length)


def _from_substitutions(variants: list[str], place: Callable[[int], str]) -> Sites:
    changes = [_substitutions(variant, place, row) for row, variant in enumerate(variants)]
    positions = sorted({position for change in changes for position in change})
    columns = {position: column for column, position in enumerate(positions)}
    sites = np.zeros((len(variants), len(columns)), dtype=np.uint8)  # 0 is the wild type.
    for row, change in enumerate(changes):
        for position, residue in change.items():
            sites[row, columns[position]] = residue
    return sites


def _substitutions(variant: str, place: Callable[[int], str], row: int) -> dict[int, int]:
    residues: dict[int, int] = {}
    if variant in _WILD_TYPE:
        return residues
    for word in filter(None, _SEPARATORS.split(variant)):
        match = _SUBSTITUTION.fullmatch(word)
        if match is None or int(match[2]) in residues:
            raise InputError(
                f"Cannot read the substitution {word!r}",
                "Write each site once, as in 'A12G D45N', and the wild type as 'WT'.",
                place=place(row),
            )
        residues[int(match[2])] = 0 if match[1] == match[3] else ord(match[3])
    return residues

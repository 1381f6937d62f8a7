"""Protein variants, as sequences of one length or as lists of substitutions."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from labquota_base.arrays import Ints
from labquota_base.errors import InputError

Residues = NDArray[np.uint8]

_SUBSTITUTION = re.compile(r"([A-Z]?)([0-9]+)([A-Z*])")
_SEPARATORS = re.compile(r"[\s,;:+/|_-]+")
_WILD_TYPE = {"", "WT"}


@dataclass(frozen=True, eq=False)
class Sites:
    """The sites at which some variants differ.

    Attributes:
        residues: A row for each variant and a column for each site.
        wild_type_known: Whether the wild type's residues are marked, as 0.
    """

    residues: Residues
    wild_type_known: bool

    def take(self, rows: Ints) -> Self:
        return replace(self, residues=self.residues[rows])

    @property
    def largest_distance(self) -> int:
        """No two variants can be further apart than this."""
        return int(self.residues.shape[1]) * (2 if self.wild_type_known else 1)

    def families(self, distance: int) -> int:
        """How many single-linkage clusters form when variants within `distance` are joined.

        Two variants are as far apart as there are substitutions that only one of them has. Without
        the wild type, they are as far apart as there are sites at which they differ.
        """
        from scipy.cluster.hierarchy import linkage  # Slow to import, and few campaigns need it.
        from scipy.spatial.distance import pdist

        variants, length = self.residues.shape
        if variants < 2 or self.largest_distance <= distance:
            return min(variants, 1)
        apart = pdist(self.residues, "hamming")
        if self.wild_type_known:  # A site counts twice, unless one variant has the wild type there.
            apart = 2 * apart - pdist(self.residues == 0, "hamming")
        merges = linkage(apart, "single")[:, 2] * length
        return 1 + int(np.count_nonzero(merges > distance + 0.5))


def read_sites(
    cells: Sequence[str], place: Callable[[int], str], wild_type: str | None = None
) -> Sites:
    """Read a column of variants. Only full sequences need to be told their wild type."""
    variants = [cell.upper() for cell in cells]
    # Most, not any: one stray digit among sequences should be reported as such.
    listed = sum(variant in _WILD_TYPE or bool(re.search("[0-9]", variant)) for variant in variants)
    as_substitutions = 2 * listed > len(variants)
    residues = (_from_substitutions if as_substitutions else _from_sequences)(variants, place)
    if wild_type and not as_substitutions:
        if len(wild_type) != residues.shape[1]:
            raise InputError(
                f"The wild type has {len(wild_type)} letters, and the variants {residues.shape[1]}",
                "Align it with them.",
                place="wild_type",
            )
        residues = np.where(residues == list(wild_type.upper().encode()), np.uint8(0), residues)
    varying = np.ascontiguousarray(residues[:, (residues != residues[0]).any(axis=0)])
    return Sites(varying, as_substitutions or bool(wild_type))


def _from_sequences(variants: list[str], place: Callable[[int], str]) -> Residues:
    length = len(variants[0])
    for row, variant in enumerate(variants):
        if len(variant) != length or not re.fullmatch(r"[A-Z*.-]+", variant):
            raise InputError(
                f"{variant[:40]!r} is not a sequence of {length} letters, as the first is",
                "Align the sequences, or list substitutions such as 'A12G D45N'.",
                place=place(row),
            )
    return np.frombuffer("".join(variants).encode("ascii"), dtype=np.uint8).reshape(-1, length)


def _from_substitutions(variants: list[str], place: Callable[[int], str]) -> Residues:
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

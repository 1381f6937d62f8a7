"""Finds a lab adapter by its kind. Other packages add theirs as entry points in `GROUP`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from lab_adapters.journal import FileJournal, Journal
from lab_adapters.lab import Lab
from labquota_base.arrays import Floats
from labquota_base.plugins import Plugins

if TYPE_CHECKING:
    from lab_adapters.twin.models import Model

GROUP = "labquota.labs"

BUILT_IN = {
    "replay": "lab_adapters.replay:make",
    "twin": "lab_adapters.twin:make",
    "function": "lab_adapters.twin.lab:make_function",
    "inbox": "lab_adapters.inbox:make",
    "madsci": "lab_adapters.madsci:make",
    "sila": "lab_adapters.sila:make",
}
_LABS = Plugins(GROUP, "lab of kind", BUILT_IN)


@dataclass(frozen=True, init=False)
class LabContext:
    """The campaign that a lab is to serve.

    Attributes:
        folder: Where paths in its settings start from.
        rows: Each design's row of `values`. In a space, jobs also have designs without a row.
        values: The recorded readings, a column for each readout; NaN where there is none.
        journal: Where to remember jobs. By default, `.labquota/journal` in `folder`.
        id_column: What the designs' ids are called.
        features: The factors as numbers in 0..1, in the rows of `values`.
        seed: The study's seed.
        values_of: Turns a design's texts in `Job.factors` into numbers and choices.
        model: What a twin of a space or a function lab answers from.
    """

    folder: Path
    rows: Mapping[str, int]
    readouts: tuple[str, ...]
    values: Floats
    journal: Journal
    id_column: str
    features: Floats | None
    seed: int
    values_of: Callable[[Mapping[str, str]], Mapping[str, str | float]]
    model: "Model | None"

    def __init__(
        self,
        folder: Path,
        rows: Mapping[str, int],
        readouts: tuple[str, ...],
        values: Floats,
        journal: Journal | None = None,
        *,
        id_column: str = "id",
        features: Floats | None = None,
        seed: int = 0,
        values_of: Callable[[Mapping[str, str]], Mapping[str, str | float]] = dict,
        model: "Model | None" = None,
    ) -> None:
        if journal is None:
            journal = FileJournal(folder.absolute() / ".labquota" / "journal")
        vars(self).update(
            folder=folder, rows=rows, readouts=readouts, values=values, journal=journal
        )
        vars(self).update(id_column=id_column, features=features, seed=seed)
        vars(self).update(values_of=values_of, model=model)


LabFactory = Callable[[Mapping[str, Any], LabContext], Lab]


def make_lab(kind: str, settings: Mapping[str, Any], context: LabContext) -> Lab:
    """A lab of some kind. Making it contacts nothing."""
    return cast(LabFactory, _LABS.load(kind))(settings, context)

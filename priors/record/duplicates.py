"""Counts a trial once when several sources hold it."""

import re
from collections.abc import Sequence

from priors.record.importers import Batch
from priors.record.records import Record

# Harbor ends a trial's name with seven random characters, so the name identifies it.
_HARBOR_NAME = re.compile(r".+__[A-Za-z0-9]{7}")
# Fewer trials than this may agree by chance.
_CONVINCING = 20


def drop_repeats(batches: Sequence[Batch]) -> None:
    """Remove from each batch the trials that an earlier one holds."""
    if len(batches) < 2:
        return
    scopes = [{record.campaign for record in batch.records} for batch in batches]
    for position, batch in enumerate(batches):
        for other, scope in zip(batches[:position], scopes, strict=False):
            if not scope.isdisjoint(scopes[position]):
                _drop(batch, other)


def _drop(batch: Batch, other: Batch) -> None:
    certain: set[int] = set()
    repeats = _same_content(batch, other)
    if batch.ids and other.ids:
        certain = _same_harbor_names(batch, other)
        repeats = repeats or certain or _same_ids(batch, other)
    if not repeats:
        return
    count = sum(batch.records[row].trials for row in repeats)
    batch.left_out[f"given twice, first in {other.path.name}"] += count
    if not certain and count < _CONVINCING and batch.path.resolve() != other.path.resolve():
        batch.warnings.append(
            f"trials that match those in {other.path.name} are left out ({count}). "
            "If they are different trials, give each its own id in a column 'trial'."
        )
    kept = [row for row in range(len(batch.records)) if row not in repeats]
    batch.records = [batch.records[row] for row in kept]
    batch.ids = batch.ids and [batch.ids[row] for row in kept]


def _same_harbor_names(batch: Batch, other: Batch) -> set[int]:
    def key(record: Record, ids: tuple[str, ...]) -> tuple[str, str]:
        return record.agent.partition(" / ")[0], ids[-1]  # Tables spell the model in other ways.

    known = {pair for pair in map(key, other.records, other.ids) if _HARBOR_NAME.fullmatch(pair[1])}
    return {row for row, pair in enumerate(map(key, batch.records, batch.ids)) if pair in known}


def _same_ids(batch: Batch, other: Batch) -> set[int]:
    """Many files number their trials from 1, so two must agree on every id that they share."""
    known = {
        (record.agent, record.campaign, ids): record
        for record, ids in zip(other.records, other.ids, strict=True)
    }
    shared = set()
    for row, (record, ids) in enumerate(zip(batch.records, batch.ids, strict=True)):
        if any(ids) and (twin := known.get((record.agent, record.campaign, ids))):
            if not _agree(record, twin):
                return set()
            shared.add(row)
    return shared


def _same_content(batch: Batch, other: Batch) -> set[int]:
    count = len(batch.records)
    if batch.ids and other.ids and batch.ids != other.ids:
        return set()
    same = count == len(other.records) and all(map(_agree, batch.records, other.records))
    return set(range(count)) if same else set()


def _agree(first: Record, second: Record) -> bool:
    fields = ("agent", "campaign", "successes", "trials", "discovery", "learning", "score", "cost")
    return all(getattr(first, name) == getattr(second, name) for name in fields)

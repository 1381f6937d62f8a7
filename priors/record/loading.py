"""From sources of any kind to records, with an account of what was read."""

import gc
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import chain
from operator import attrgetter
from os import PathLike
from pathlib import Path

from labquota_base.errors import InputError
from priors.record import similar_names
from priors.record.duplicates import drop_repeats
from priors.record.importers import Batch, import_source, inspect_logs
from priors.record.importers.endings import NO_OUTCOME
from priors.record.records import Record
from priors.record.rules import Rule, parse_rule
from priors.record.settings import Aliases, PriorSettings, Source


@dataclass(frozen=True)
class Loaded:
    """Recorded results.

    Attributes:
        records: The trials that count.
        notes: What was read, and what was left out and why.
        warnings: What is probably a mistake.
        by_rule: The same records, under the success rule that judged them.
        revision: The latest revision of the importers that may have changed these records.
    """

    records: tuple[Record, ...] = ()
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    by_rule: tuple[tuple[Rule, tuple[Record, ...]], ...] = ()
    revision: int = 0


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Records hold no cycles, yet the collector would search them all again and again."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


@_collector_paused()
def load_records(
    sources: Iterable[str | PathLike[str] | Source],
    *,
    success: str | Rule | None = None,
    aliases: Aliases | None = None,
    for_study: bool = False,
) -> Loaded:
    """Read files and folders of results, each recognised from its content.

    Args:
        sources: Paths, or paths with their own settings.
        success: The rule for sources that have none. By default each is judged as published.
        aliases: Recorded names to replace.
        for_study: Only warn of a log whose trials are all void. An earlier version may have
            counted them, and a study that it stored must still load.

    Raises:
        InputError: A source is unreadable or ambiguous, or has no trial with an outcome.
    """
    aliases = aliases or Aliases()
    rule = parse_rule(success) if isinstance(success, str) else success
    batches: list[Batch] = []
    for given in sources:
        source = given if isinstance(given, Source) else Source(path=Path(given))
        found = list(import_source(source, parse_rule(source.success) if source.success else rule))
        if not any(batch.records for batch in found):
            reasons = "".join(f"; {line}" for batch in found for line in batch.omissions())
            remedy = "Check the success rule, or leave this source out."
            if not (for_study and all(b.revision and not b.left_out[NO_OUTCOME] for b in found)):
                raise InputError(f"it holds no trial with an outcome{reasons}", remedy, source.path)
            found[0].warnings.append(f"none of its trials counts{reasons}.")
        batches += found
    inspect_logs.reconcile(batches)
    warnings = _rename(batches, aliases)
    drop_repeats(batches)
    warnings += [f"{batch.path}: {warning}" for batch in batches for warning in batch.warnings]
    by_rule: dict[Rule, list[Record]] = {}
    for batch in batches:
        by_rule.setdefault(batch.rule, []).extend(batch.records)
    records = tuple(chain.from_iterable(batch.records for batch in batches))
    for kind in ("agent", "campaign"):
        warnings += similar_names.spelling_warnings(kind, _names(records, kind))
    return Loaded(
        records,
        tuple(f"{batch.path}: {note}" for batch in batches for note in _account(batch)),
        tuple(warnings),
        tuple((rule, tuple(judged)) for rule, judged in by_rule.items() if judged),
        max((batch.revision for batch in batches), default=0),
    )


def load_priors(
    settings: PriorSettings,
    folder: Path,
    agents: Sequence[str],
    campaigns: Sequence[str],
    published: Mapping[str, str] | None = None,
) -> Loaded:
    """Read a study's recorded results, with paths relative to `folder`, and check their names.

    Args:
        published: The study's name for each campaign that a benchmark records under another.
    """
    if not settings.results:
        return Loaded()
    sources = [item.model_copy(update={"path": folder / item.path}) for item in settings.results]
    loaded = load_records(
        sources, success=settings.success, aliases=settings.aliases, for_study=True
    )
    if published:
        renamed = (
            replace(r, campaign=published.get(r.campaign, r.campaign)) for r in loaded.records
        )
        loaded = replace(loaded, records=tuple(renamed))
    warnings = (
        *loaded.warnings,
        *similar_names.study_warnings("agent", _names(loaded.records, "agent"), agents),
        *similar_names.study_warnings("campaign", _names(loaded.records, "campaign"), campaigns),
    )
    return replace(loaded, warnings=warnings)


def _names(records: Iterable[Record], kind: str) -> dict[str, None]:
    return dict.fromkeys(map(attrgetter(kind), records))


def _rename(batches: Sequence[Batch], aliases: Aliases) -> list[str]:
    """Apply the aliases, and warn of those that match nothing."""
    agents, campaigns = aliases.agents, aliases.campaigns
    if not (agents or campaigns):
        return []
    records = [record for batch in batches for record in batch.records]
    for batch in batches:
        batch.records = [
            replace(
                record,
                agent=agents.get(record.agent, record.agent),
                campaign=campaigns.get(record.campaign, record.campaign),
            )
            if record.agent in agents or record.campaign in campaigns
            else record
            for record in batch.records
        ]
    return [
        *similar_names.alias_warnings("agent", agents, _names(records, "agent")),
        *similar_names.alias_warnings("campaign", campaigns, _names(records, "campaign")),
    ]


def _account(batch: Batch) -> Iterator[str]:
    records = batch.records
    weight = f", weight {records[0].weight:g}" if records and records[0].weight != 1 else ""
    total, trials = sum(r.successes for r in records), sum(r.trials for r in records)
    if any(record.scored for record in records):
        found = f"{trials:,} trials with a mean score of {total / trials:.3f}"
    else:
        found = f"{total:,} of {trials:,} trials resolved"
    yield (
        f"{batch.kind}, judged by '{batch.rule}'{weight}: {found} "
        f"(agents: {len(_names(records, 'agent'))}, campaigns: {len(_names(records, 'campaign'))})"
    )
    yield from batch.omissions()
    yield from batch.notes

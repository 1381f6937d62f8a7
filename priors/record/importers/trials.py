"""Tables with a row for each trial, or for each rubric item of a trial."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from labquota_base.errors import InputError
from labquota_base.tables import Table, fold
from priors.record.importers import columns
from priors.record.importers.batch import REVISION, Batch
from priors.record.importers.endings import NO_OUTCOME, drop_uncounted
from priors.record.importers.judging import judge_rows
from priors.record.records import Record
from priors.record.rules import (
    Evidence,
    Kind,
    Rubric,
    Rule,
    Scores,
    Threshold,
    Verdict,
    default_rule,
)

Key = tuple[str, str, tuple[str, ...]]  # A row's agent, campaign and identifying cells.


def read_trials(table: Table, batch: Batch, rule: Rule | None) -> None:
    """Judge each trial and add its record."""
    table, cut_short = drop_uncounted(table, batch)
    if not len(table):
        return
    agents = columns.agent_names(table)
    available = dict.fromkeys(map(fold, table.columns))
    try:
        batch.rule = rule = rule or batch.default_rule or _published_rule(table, available)
        kinds = rule.reads(available)
    except InputError as error:
        raise error.at(table.path) from None
    identity = _identity_columns(table)
    ids = list(zip(*map(table.text, identity), strict=True)) if identity else [()] * len(table)
    campaigns = columns.campaign_names(table, batch)
    keys = zip(agents, campaigns, ids, strict=True)
    evidence = _evidence(table, kinds)
    costs, groups = columns.costs(table), _groups(table)
    rows: Iterable[int] = range(len(table))
    verdicts: Iterator[Verdict | None]
    repeats: set[int] = set()
    if isinstance(rule, Rubric):
        items = _gather_items(table, keys, evidence, batch)
        rows, verdicts = items, (rule.judge({"rubric": own}) for own in items.values())
    else:
        verdicts = judge_rows(rule, evidence)
        if identity:
            repeats = _repeated_rows(table, keys, batch)
    shared_marks: dict[object, tuple[tuple[str, float], ...]] = {}
    failures: Counter[str] = Counter()
    keeps_scores = isinstance(rule, Scores)
    for row in rows:
        try:
            verdict = next(verdicts)
        except InputError as error:
            raise error.at(table.path, table.place(row)) from None
        if row in repeats:
            continue
        if ending := cut_short[row]:  # A verifier may still have graded it, and that grade stands.
            verdict = verdict or Verdict(False, score=0.0 if keeps_scores else None)
            failures[ending] += not (verdict.score if keeps_scores else verdict.resolved)
            batch.revision = REVISION
        if verdict is None:
            batch.left_out[NO_OUTCOME] += 1
            continue
        resolved, discovery, learning, score, marks = verdict
        marks = shared_marks.setdefault(marks, marks)
        earned = score if keeps_scores else None
        batch.records.append(
            Record(
                agents[row], campaigns[row], int(resolved) if earned is None else earned, 1,
                discovery, learning, score, costs[row], batch.weight, marks, groups[row],
                earned is not None,
            )
        )  # fmt: skip
        if identity:
            batch.ids.append(ids[row])
    if not identity and (tried := table.first(columns.TRIALS)):
        batch.warnings.append(
            f"each row is read as one trial. If {tried!r} counts them, rename it 'trials'."
        )
    batch.notes += [f"counted {n:,} as failed: {ending}" for ending, n in failures.items() if n]


def _published_rule(table: Table, available: Collection[str]) -> Rule:
    try:
        return default_rule(available)
    except InputError:
        # A score that is only ever 0 or 1 needs no threshold.
        if "score" in available and set(table.text("score")) <= {"", "0", "1", "0.0", "1.0"}:
            return Threshold("score", ">=", 1)
        raise


def _identity_columns(table: Table) -> list[str]:
    """The columns that tell one trial from another, with the trial's own id last."""
    runs = [column for name in columns.RUN if (column := table.find(name))]
    if trial := table.first(columns.TRIAL):
        return [*runs, trial]
    # A job or a study holds many trials, so alone it identifies none.
    return runs if any(fold(column) not in ("study", "job") for column in runs) else []


def _evidence(table: Table, kinds: Mapping[str, Kind]) -> dict[str, Sequence[object]]:
    values: dict[str, Sequence[object]] = {}
    for name, kind in kinds.items():
        if kind is Kind.NUMBER:
            values[name] = columns.optional_numbers(table, name)
        elif kind is Kind.FLAG:
            values[name] = table.flags(name, missing=True)
        else:
            values[name] = table.text(name)
    return values


def _groups(table: Table) -> list[tuple[tuple[str, str], ...]]:
    names = [name for name in columns.GROUPS if table.find(name)]
    if not names:
        return [()] * len(table)
    rows = list(zip(*map(table.text, names), strict=True))
    pairs = {
        row: tuple((name, cell) for name, cell in zip(names, row, strict=True) if cell)
        for row in set(rows)
    }
    return [pairs[row] for row in rows]


def _repeated_rows(table: Table, keys: Iterable[Key], batch: Batch) -> set[int]:
    """The rows that repeat an earlier row's trial, cell for cell."""
    firsts: dict[Key, int] = {}
    variants: set[tuple[str, ...]] = set()
    repeats, clashes = set(), []
    for row, key in enumerate(keys):
        if any(key[2]) and (first := firsts.setdefault(key, row)) != row:
            variants.add(_cells(table, first))
            if (cells := _cells(table, row)) in variants:
                repeats.add(row)
            else:
                variants.add(cells)
                clashes.append((first, row))
    batch.left_out["given twice"] += len(repeats)
    if clashes:
        first, row = clashes[0]
        batch.warnings.append(
            f"{table.place(row)} has the trial id of {table.place(first)} but other values. "
            f"Such rows ({len(clashes):,}) count as further trials; remove any corrected ones."
        )
    return repeats


def _gather_items(
    table: Table, keys: Iterable[Key], evidence: Mapping[str, Sequence[object]], batch: Batch
) -> dict[int, list[Evidence]]:
    """Each trial's first row, and all its rubric items."""
    named = table.first(("rubric_item", "item", "item_id", "criterion"))
    trials: dict[Key, tuple[int, list[Evidence]]] = {}
    seen = set()
    for row, key in enumerate(keys):
        if named and (cells := _cells(table, row)) in seen:
            batch.left_out["rubric items given twice"] += 1
            continue
        if named:
            seen.add(cells)
        item = {name: values[row] for name, values in evidence.items()}
        trials.setdefault(key, (row, []))[1].append(item)
    return dict(trials.values())


def _cells(table: Table, row: int) -> tuple[str, ...]:
    return tuple(column[row] for column in table.cells)

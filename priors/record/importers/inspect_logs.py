"""Inspect AI's logs. The task is the campaign, and each epoch of each sample is a trial."""

import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import datetime
from importlib import import_module
from pathlib import Path
from typing import Any

from labquota_base.errors import InputError
from labquota_base.tables import Table, fold, limits, parse_flag
from priors.record.importers import endings
from priors.record.importers.batch import REVISION, Batch
from priors.record.importers.documents import (
    dig,
    entries,
    items,
    parse_json,
    read_json,
    tabulate,
    total,
)
from priors.record.importers.folders import start_of
from priors.record.rules import Threshold
from priors.record.rules.base import OUTCOME_NAMES

Score = tuple[str, str]  # A scorer, and a key of its value. A plain value has the scorer's name.

_HEADERS = ("header.json", "_journal/start.json")
_ZSTANDARD = 93  # The zip format's number for this method of compression.
_LETTERS = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0}


def is_log(document: Any) -> bool:
    """Whether a document is a log."""
    return all(dig(document, "eval", key) is not None for key in ("task", "model"))


def is_archive(path: Path) -> bool:
    """Whether a file is a log in the `.eval` format, whatever its name."""
    try:
        with zipfile.ZipFile(path) as archive:
            return not set(archive.namelist()).isdisjoint(_HEADERS)
    except zipfile.BadZipFile:
        return False


def logs_among(paths: Iterable[Path], encoding: str | None) -> Iterator[tuple[Table, Batch]]:
    """Reads the files that are logs, and skips other JSON, such as an eval set's listing."""
    for path in paths:
        if path.suffix == ".eval" or b'"eval"' in start_of(path):
            log = read_archive(path) if is_archive(path) else read_json(path, encoding)
            if is_log(log):
                yield samples_table(log, path)


def read_archive(path: Path) -> dict[str, Any]:
    """The header and sample summaries of an `.eval` file, in the shape of a JSON log."""
    with zipfile.ZipFile(path) as plain:
        compressed = any(member.compress_type == _ZSTANDARD for member in plain.infolist())
    with (_zstandard_zipfile(path) if compressed else zipfile).ZipFile(path) as archive:
        names = archive.namelist()
        log = entries(_read(archive, [name for name in _HEADERS if name in names], path)[0])
        # A run that did not finish has only its journal.
        journal = [name for name in names if name.startswith("_journal/summaries/")]
        wanted = ["summaries.json"] if "summaries.json" in names else journal
        samples = [entries(each) for part in _read(archive, wanted, path) for each in items(part)]
        for sample in samples if log.get("invalidated") else ():  # The summaries lack this mark.
            name = f"samples/{sample.get('id')}_epoch_{sample.get('epoch')}.json"
            sample["invalidation"] = dig(_read(archive, [name], path)[0], "invalidation")
    return log | {"samples": samples}


def samples_table(log: dict[str, Any], path: Path) -> tuple[Table, Batch]:
    """A row for each sample and epoch. Each score has a column, and `reward` is the main one."""
    batch = Batch(path, "an Inspect log", revision=REVISION, run=entries(log, "eval"))
    listed = {
        f"sample {dig(sample, 'id')!r}, epoch {dig(sample, 'epoch')}": sample
        for sample in items(log, "samples")
    }
    samples = {place: each for place, each in listed.items() if not dig(each, "invalidation")}
    batch.left_out["invalidated"] += len(listed) - len(samples)
    scores = [_scores(sample) for sample in samples.values()]
    found = list(dict.fromkeys(score for scored in scores for score in scored))
    uses = Counter(key for _, key in found)
    names = {(scorer, key): key if uses[key] == 1 else f"{scorer}.{key}" for scorer, key in found}
    main = _main_score(log, found)
    if len(names) > 1:
        known = list(names.values())
        batch.notes.append(f"reward is the score {names[main]!r}; a rule may name any of {known}")
        if any(fold(key) in OUTCOME_NAMES for key in uses):
            batch.default_rule = Threshold("reward", ">=", 1)
    if (status := log.get("status")) != "success":
        batch.notes.append(f"the run's status is {status or 'started'!r}; finished samples count")
    columns = {name: score for score, name in names.items()} | {"reward": main, main[1]: main}
    rows = (
        {name: scored.get(score) for name, score in columns.items()} | _row(batch.run, sample)
        for sample, scored in zip(samples.values(), scores, strict=True)
    )
    return tabulate(path, enumerate(rows), list(samples)), batch


def reconcile(batches: Iterable[Batch]) -> None:
    """Keeps the newest log of a retried task, and names a task's variants by their arguments."""
    newest: dict[str, Batch] = {}
    for batch in sorted((each for each in batches if each.run), key=_created, reverse=True):
        identity = f"{batch.run.get('task_id') or id(batch)} {batch.run['model']}"
        if (kept := newest.setdefault(identity, batch)) is not batch:
            if _created(kept) == _created(batch) and kept.records != batch.records:
                batch.warnings.append(
                    f"{kept.path.name} has other results for the same run, and counts in its "
                    "place. If this log is the right one, name it first."
                )
            batch.left_out[f"given twice or retried, see {kept.path.name}"] += len(batch.records)
            batch.records, batch.ids = [], []
    variants: dict[str, list[tuple[Batch, dict[str, Any]]]] = {}
    for batch in newest.values():
        key = "task_args_passed" if "task_args_passed" in batch.run else "task_args"
        variants.setdefault(str(batch.run["task"]), []).append((batch, entries(batch.run, key)))
    for logs in variants.values():
        for batch, own in logs:
            differing = [key for key in own if any(own[key] != each.get(key) for _, each in logs)]
            if suffix := ", ".join(f"{key}={own[key]}" for key in sorted(differing)):
                batch.records = [
                    replace(each, campaign=f"{each.campaign} ({suffix})") for each in batch.records
                ]


def _created(batch: Batch) -> float:
    try:
        return datetime.fromisoformat(str(batch.run.get("created"))).timestamp()
    except ValueError:
        return 0.0


def _main_score(log: dict[str, Any], found: list[Score]) -> Score:
    """The log's headline score, or else its first, in the order of preference that Inspect has."""
    headlines = (entries(log, "results", "headline"), entries(log, "eval", "headline_metric"))
    choices = [
        *((each.get("scorer"), each.get("score")) for each in headlines if each),
        *((dig(each, "scorer"), dig(each, "name")) for each in items(log, "results", "scores")),
        *((dig(each, "name"), None) for each in items(log, "eval", "scorers")),
    ]
    for scorer, key in choices:
        for score in found:
            if (scorer or key) and scorer in (None, score[0]) and key in (None, score[1]):
                return score
    return found[0] if found else ("", "reward")


def _read(archive: zipfile.ZipFile, names: list[str], path: Path) -> list[Any]:
    """The documents in some members of an archive."""
    try:
        size = sum(archive.getinfo(name).file_size for name in names)
        texts = [archive.read(name).decode() for name in names if size <= limits.MAX_FILE_BYTES]
    except Exception as error:  # Each decompressor has errors of its own.
        raise InputError(f"the log is damaged ({error})", "Copy it again.", path) from None
    if size > limits.MAX_FILE_BYTES:
        problem = f"a part of the log is past the limit of {limits.MAX_FILE_BYTES // 2**20} MB"
        raise InputError(problem, "Export the scores as a table.", path)
    return [parse_json(text, path) for text in texts]


def _row(run: dict[str, Any], sample: Any) -> dict[str, Any]:
    error = str(dig(sample, "error", "message") or dig(sample, "error") or "")
    limit = dig(sample, "limit", "type") or dig(sample, "limit")
    status = None
    if "CancelledError" in error or limit == "operator":
        status = endings.CANCELLED
    elif limit in ("time", "working"):
        status = endings.TIMED_OUT
    return {
        "agent": run.get("solver"),
        "model": run.get("model"),
        "effort": dig(run, "model_generate_config", "reasoning_effort"),
        "task": run.get("task"),
        "job": run.get("task_id") or run.get("run_id"),  # A retry keeps the task's id.
        "epoch": dig(sample, "epoch"),
        "trial": dig(sample, "id"),
        "status": status,
        "infra_error": bool(error),
        "cost": total(entries(sample, "model_usage").values(), "total_cost"),
    }


def _scores(sample: Any) -> dict[Score, Any]:
    scores = {}
    for scorer, score in entries(sample, "scores").items():
        value = dig(score, "value")
        for name, part in value.items() if isinstance(value, dict) else [(scorer, value)]:
            flag = parse_flag(str(part))
            scores[scorer, name] = _LETTERS.get(str(part), part if flag is None else float(flag))
    return scores


def _zstandard_zipfile(path: Path) -> Any:
    if hasattr(zipfile, "ZIP_ZSTANDARD"):  # From Python 3.14.
        return zipfile
    try:
        return import_module("backports.zstd.zipfile")
    except ImportError:
        remedy = "Install labquota[inspect], or convert it with: inspect log convert --to json"
        raise InputError("this Inspect log is compressed with zstd", remedy, path) from None

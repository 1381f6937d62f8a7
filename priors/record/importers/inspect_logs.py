"""Inspect AI's logs. The task is the campaign, and each epoch of each sample is a trial."""

import zipfile
from importlib import import_module
from pathlib import Path
from typing import Any

from labquota_base.errors import InputError
from labquota_base.tables import Table, limits, parse_flag, read_bytes
from priors.record.importers import endings
from priors.record.importers.batch import Batch
from priors.record.importers.documents import dig, entries, parse_json, tabulate

_HEADERS = ("header.json", "_journal/start.json")
_ZSTANDARD = 93  # The zip format's number for this method of compression.
_LETTERS = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0}


def is_log(document: Any) -> bool:
    """Whether a document is a log."""
    return all(dig(document, "eval", key) is not None for key in ("task", "model"))


def is_log_file(path: Path) -> bool:
    """Whether a file looks like a log in either format, without reading all of it."""
    if not zipfile.is_zipfile(path):
        start = read_bytes(path, 1024)
        return path.suffix == ".eval" or (b'"eval"' in start and b'"version"' in start)
    try:
        with zipfile.ZipFile(path) as archive:
            return not set(archive.namelist()).isdisjoint(_HEADERS)
    except zipfile.BadZipFile:
        return False


def read_archive(path: Path) -> dict[str, Any]:
    """The header and sample summaries of an `.eval` file, in the shape of a JSON log."""
    with zipfile.ZipFile(path) as plain:
        members = {member.filename: member for member in plain.infolist()}
    header = next(name for name in _HEADERS if name in members)
    # A run that did not finish has only its journal.
    journal = [name for name in members if name.startswith("_journal/summaries/")]
    wanted = [header, *(["summaries.json"] if "summaries.json" in members else journal)]
    if sum(members[name].file_size for name in wanted) > limits.MAX_FILE_BYTES:
        problem = f"its summaries are past the limit of {limits.MAX_FILE_BYTES // 2**20} MB"
        raise InputError(problem, "Export the scores as a table.", path)
    compressed = any(members[name].compress_type == _ZSTANDARD for name in wanted)
    reader = _zstandard_zipfile(path) if compressed else zipfile
    try:
        with reader.ZipFile(path) as archive:
            texts = [archive.read(name).decode() for name in wanted]
    except Exception as error:  # Each decompressor has errors of its own.
        raise InputError(f"the log is damaged ({error})", "Copy it again.", path) from None
    log, *summaries = (parse_json(text, path) for text in texts)
    samples = [sample for part in summaries if isinstance(part, list) for sample in part]
    return entries(log) | {"samples": samples}


def samples_table(log: dict[str, Any], path: Path, batch: Batch) -> Table:
    """A row for each sample and epoch. Its `reward` is the first score, and each has a column."""
    listed = log.get("samples")
    samples = {
        f"sample {dig(sample, 'id')!r}, epoch {dig(sample, 'epoch')}": sample
        for sample in (listed if isinstance(listed, list) else [])
    }
    scores = [_scores(sample) for sample in samples.values()]
    names = list(dict.fromkeys(name for scored in scores for name in scored))
    if len(names) > 1:
        batch.notes.append(f"reward is the score {names[0]!r}; a rule may name any of {names}")
    if (status := log.get("status")) != "success":
        batch.notes.append(f"the run's status is {status or 'started'!r}; finished samples count")
    rows = []
    for sample, scored in zip(samples.values(), scores, strict=True):
        own = _row(entries(log, "eval"), sample) | {
            "reward": scored.get(names[0]) if names else None
        }
        rows.append(own | {name: value for name, value in scored.items() if name not in own})
    return tabulate(path, enumerate(rows), list(samples))


def _row(run: dict[str, Any], sample: Any) -> dict[str, Any]:
    error = str(dig(sample, "error", "message") or dig(sample, "error") or "")
    limit = dig(sample, "limit", "type") or dig(sample, "limit")
    status = None
    if "CancelledError" in error or limit == "operator":
        status = endings.CANCELLED
    elif limit in ("time", "working"):
        status = endings.TIMED_OUT
    costs = [dig(usage, "total_cost") for usage in entries(sample, "model_usage").values()]
    costs = [cost for cost in costs if isinstance(cost, int | float)]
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
        "cost": sum(costs) if costs else None,
    }


def _scores(sample: Any) -> dict[str, Any]:
    scores = {}
    for scorer, score in entries(sample, "scores").items():
        value = dig(score, "value")
        for name, part in value.items() if isinstance(value, dict) else [(scorer, value)]:
            flag = parse_flag(str(part))
            scores[name] = _LETTERS.get(str(part), part if flag is None else float(flag))
    return scores


def _zstandard_zipfile(path: Path) -> Any:
    if hasattr(zipfile, "ZIP_ZSTANDARD"):  # From Python 3.14.
        return zipfile
    try:
        return import_module("backports.zstd.zipfile")
    except ImportError:
        remedy = "Install labquota[inspect], or convert it with: inspect log convert --to json"
        raise InputError("this Inspect log is compressed with zstd", remedy, path) from None

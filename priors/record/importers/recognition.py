"""Recognises a source from its content and sends it to its importer."""

import re
import zipfile
from collections.abc import Iterator
from pathlib import Path

from labquota_base.errors import InputError
from labquota_base.tables import Table, decode, read_bytes, read_table
from priors.record.importers import columns, counts, harbor, inspect_logs, json_rows
from priors.record.importers.batch import Batch
from priors.record.importers.documents import parse_json
from priors.record.importers.folders import files_under
from priors.record.importers.trials import read_trials
from priors.record.rules import Recorded, Rule
from priors.record.settings import Source

EXPORTED_TRIALS = "trials.csv"

_JSON_START = re.compile(rb'\s*(?:(?:```|//|#).*+\s++)*+(?:\{\s*["}]|\[\s*[\[{\]])')
# A comment or the fence around pasted code. No JSON string can hold the start of a line.
_NOT_JSON_LINE = re.compile(r"^[ \t]*(?:```|//|#).*", re.MULTILINE)
_NEXT_LINE_IS_AN_OBJECT = re.compile(r"\s*\{[^\r\n]*\}[ \t]*[\r\n]\s*\{")

Found = tuple[Table, Batch]


def import_source(source: Source, rule: Rule | None) -> Iterator[Batch]:
    """The batches of a file or folder: one, or one for each log in a folder of logs."""
    found = _open_folder(source) if source.path.is_dir() else [_open_file(source.path, source)]
    for table, batch in found:
        batch.weight = source.weight
        batch.notes += table.notes
        if len(table):
            _read(columns.rename(table, source.columns), batch, rule)
        yield batch


def _read(table: Table, batch: Batch, rule: Rule | None) -> None:
    table = columns.drop_footers(table, batch)
    if counts.is_wide(table):
        batch.kind = "a wide table of counts"
        counts.read_wide(table, batch)
    elif counts.holds_counts(table):
        batch.kind = "a table of counts"
        counts.read_counts(table, batch)
    else:
        if table.find("infra_error") and table.find("verifier_error"):
            batch.kind = "an Autonomous Science Bench table"
        read_trials(table, batch, rule)
        return
    if rule not in (None, Recorded()):
        batch.warnings.append(f"counts cannot be judged by '{rule}', so they are taken as given.")


def _open_folder(source: Source) -> Iterator[Found]:
    folder = source.path
    trials, logs = files_under(folder)
    if trials:
        batch = Batch(folder, "a Harbor jobs folder")
        yield harbor.trials_table(folder, trials, batch), batch
    elif (folder / EXPORTED_TRIALS).is_file():
        yield _open_file(folder / EXPORTED_TRIALS, source)
    elif logs := [log for log in logs if inspect_logs.is_log_file(log)]:
        yield from (_open_file(log, source) for log in logs)
    else:
        problem = f"the folder holds no Harbor trials, Inspect logs or {EXPORTED_TRIALS}"
        raise InputError(problem, "Name the files of results themselves.", folder)


def _open_file(path: Path, source: Source) -> Found:
    start = read_bytes(path, 1024)
    if start.startswith(b"PK") and zipfile.is_zipfile(path) and inspect_logs.is_log_file(path):
        return _from_inspect(inspect_logs.read_archive(path), path)
    # Without byte-order marks and zeros, the start of JSON is the same in every encoding.
    if _JSON_START.match(start.translate(None, b"\x00\xef\xbb\xbf\xfe\xff")):
        return _open_json(path, source)
    table = read_table(
        path,
        expect=(*columns.EXPECTED, *source.columns.values()),
        decimal=source.decimal,
        delimiter=source.delimiter,
        encoding=source.encoding,
        sheet=source.sheet,
    )
    return table, Batch(path, "a table of trials")


def _open_json(path: Path, source: Source) -> Found:
    text, notes = decode(read_bytes(path), path, source.encoding)
    text = _NOT_JSON_LINE.sub("", text)
    if _NEXT_LINE_IS_AN_OBJECT.match(text):
        return json_rows.lines_table(text, path), Batch(path, "JSON Lines", notes=notes)
    document = parse_json(text, path)
    if inspect_logs.is_log(document):
        return _from_inspect(document, path)
    if harbor.is_trial(document):
        batch = Batch(path, "a Harbor trial")
        return harbor.trials_table(path.parent, [path], batch), batch
    if harbor.is_job(document):
        raise InputError("this is a Harbor job's summary", "Name the job's folder instead.", path)
    return json_rows.list_table(_listed(document), path), Batch(path, "JSON", notes=notes)


def _listed(document: list[object] | dict[str, object]) -> list[object]:
    if isinstance(document, list):
        return document
    lists = (document.get(key) for key in ("trials", "results", "records", "data"))
    return next((rows for rows in lists if isinstance(rows, list)), [document])


def _from_inspect(log: dict[str, object], path: Path) -> Found:
    batch = Batch(path, "an Inspect log")
    return inspect_logs.samples_table(log, path, batch), batch

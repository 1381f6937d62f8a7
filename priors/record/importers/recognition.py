"""Recognises a source from its content and sends it to its importer."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from labquota_base.errors import InputError
from labquota_base.tables import Table, decode, read_bytes, read_table
from priors.record.importers import columns, counts, harbor, inspect_logs, json_rows
from priors.record.importers.batch import Batch
from priors.record.importers.documents import parse_json
from priors.record.importers.folders import files_under
from priors.record.importers.nesting import Nesting
from priors.record.importers.trials import read_trials
from priors.record.rules import Recorded, Rule
from priors.record.rules.base import OUTCOME_NAMES
from priors.record.settings import Source

EXPORTED_TRIALS = "trials.csv"

_JSON_START = re.compile(rb'\s*(?:(?:```|//|#).*+\s++)*+(?:\{\s*["}]|\[\s*[\[{\]])')
# A comment or the fence around pasted code. No JSON string can hold the start of a line.
_NOT_JSON_LINE = re.compile(r"^[ \t]*(?:```|//|#).*", re.MULTILINE)
_NEXT_LINE_IS_AN_OBJECT = re.compile(r"\s*\{[^\r\n]*\}[ \t]*[\r\n]\s*\{")

Found = tuple[Table, Batch]


def import_source(source: Source, rule: Rule | None) -> Iterator[Batch]:
    """The batches of a file or folder: one, or one for each log in a folder of logs."""
    path = source.path
    found = _open_folder(source, rule) if path.is_dir() else [_open_file(path, source, rule)]
    for table, batch in found:
        batch.weight = source.weight
        batch.notes += table.notes
        if len(table):
            _read(columns.rename(table, source.columns), batch, source, rule)
        yield batch


def _read(table: Table, batch: Batch, source: Source, rule: Rule | None) -> None:
    table = columns.drop_footers(table, batch)
    table = _with_names(table, batch, source)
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


def _with_names(table: Table, batch: Batch, source: Source) -> Table:
    """Adds a column for the agent or campaign that a source names, if the table lacks it."""
    for kind, name, synonyms in (
        ("agent", source.agent, (*columns.AGENT, *columns.MODEL)),
        ("campaign", source.campaign, columns.CAMPAIGN),
    ):
        if name is None:
            continue
        has_outcomes = table.first((*OUTCOME_NAMES, *columns.SUCCESSES))
        if table.first(synonyms) or (counts.is_wide(table) and not has_outcomes):
            batch.warnings.append(
                f"the file names its own {kind}s, so {name!r} is not used. "
                "To rename one, give it an alias."
            )
        else:
            cells = [*table.cells, [name] * len(table)]
            table = replace(table, columns=(*table.columns, kind), cells=cells)
    return table


def _open_folder(source: Source, rule: Rule | None) -> Iterator[Found]:
    folder = source.path
    trials, logs = files_under(folder)
    if trials:
        batch = Batch(folder, "a Harbor jobs folder")
        yield harbor.trials_table(folder, trials, batch), batch
    elif (folder / EXPORTED_TRIALS).is_file():
        yield _open_file(folder / EXPORTED_TRIALS, source, rule)
    elif found := list(inspect_logs.logs_among(logs, source.encoding)):
        yield from found
    else:
        problem = f"the folder holds no Harbor trials, Inspect logs or {EXPORTED_TRIALS}"
        raise InputError(problem, "Name the files of results themselves.", folder)


def _open_file(path: Path, source: Source, rule: Rule | None) -> Found:
    start = read_bytes(path, 1024)
    if start.startswith(b"PK") and inspect_logs.is_archive(path):
        return inspect_logs.samples_table(inspect_logs.read_archive(path), path)
    # Without byte-order marks and zeros, the start of JSON is the same in every encoding.
    if _JSON_START.match(start.translate(None, b"\x00\xef\xbb\xbf\xfe\xff")):
        return _open_json(path, source, rule)
    table = read_table(
        path,
        expect=(*columns.EXPECTED, *source.columns.values()),
        decimal=source.decimal,
        delimiter=source.delimiter,
        encoding=source.encoding,
        sheet=source.sheet,
    )
    return table, Batch(path, "a table of trials")


def _open_json(path: Path, source: Source, rule: Rule | None) -> Found:
    text, notes = decode(read_bytes(path), path, source.encoding)
    text = _NOT_JSON_LINE.sub("", text)
    batch = Batch(path, "JSON", notes=notes)
    nesting = Nesting(batch, source.columns, rule)
    if _NEXT_LINE_IS_AN_OBJECT.match(text):
        batch.kind = "JSON Lines"
        return json_rows.lines_table(text, path, nesting), batch
    document = parse_json(text, path)
    if inspect_logs.is_log(document):
        return inspect_logs.samples_table(document, path)
    if harbor.is_trial(document):
        batch = Batch(path, "a Harbor trial")
        return harbor.trials_table(path.parent, [path], batch), batch
    if harbor.is_job(document):
        raise InputError("this is a Harbor job's summary", "Name the job's folder instead.", path)
    return json_rows.trials_table(nesting.in_document(document), path), batch

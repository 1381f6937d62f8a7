"""Reading a stored study, and writing reports and exports."""

import shutil
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

from labquota._api.files import report_path
from labquota_base.errors import InputError, explaining_os_errors
from labquota_base.files import write_file
from scheduler.results.asb_jobs import job_files
from scheduler.results.result import StudyResult, result_of
from scheduler.store.database import Database
from scheduler.store.deliverables import read_source
from scheduler.store.ledger import Ledger, study_names


def read_result(db: str | PathLike[str], name: str | None = None) -> StudyResult:
    """A running or finished study, by default the latest. The database is not changed.

    Args:
        db: A SQLAlchemy URL or the path of a SQLite file.
        name: The study's name in it.
    """
    return read_result_and_names(db, name)[0]


def read_result_and_names(
    db: str | PathLike[str], name: str | None
) -> tuple[StudyResult, list[str]]:
    """One study's result, and the names of all the studies in its database."""
    with Database(db) as database:
        ledger, names = Ledger.read(database, name), study_names(database)
    return result_of(ledger.events, times=ledger.times), names


def report_facts(result: StudyResult, mcmc: bool = False) -> dict[str, Any]:
    """Every number of a study's report, as JSON. `mcmc` adds the PyMC cross-check."""
    from scheduler.reports.facts import study_facts

    return study_facts(result, mcmc)


def write_report(
    result: StudyResult | dict[str, Any], out: str | PathLike[str], mcmc: bool = False
) -> Path:
    """Write a study's report as one HTML file that needs no other, and return its path.

    Args:
        result: A study's result, or its `report_facts`.
        mcmc: Add the PyMC cross-check to a result.
    """
    from scheduler.reports.page import render_report

    path = report_path(out)
    facts = report_facts(result, mcmc) if isinstance(result, StudyResult) else result
    write_file(path, render_report(facts))
    return path


def export_study(
    db: str | PathLike[str], out: str | PathLike[str], name: str | None = None
) -> list[Path]:
    """Write a stored study's tables, JSON and posterior draws into a folder, and list them.

    Only the files of an earlier export are replaced.
    """
    from scheduler.reports.export import SUMMARY, export_files

    with Database(db) as database:
        ledger = Ledger.read(database, name)
    files = export_files(result_of(ledger.events, times=ledger.times), ledger.run_id)
    paths, summary = [Path(out) / file for file in files], Path(out) / SUMMARY
    exported_before = summary.is_file() and b'"p_best_by_step"' in summary.read_bytes()
    if not exported_before and (taken := next(filter(Path.exists, paths), None)):
        remedy = "It was left as it is. Give the export a folder of its own."
        raise InputError("no export wrote this file", remedy, taken)
    for path in paths:
        write_file(path, files[path.name])
    return paths


def export_asb(
    db: str | PathLike[str], out: str | PathLike[str], name: str | None = None
) -> list[Path]:
    """Write the trials of a study's tasks as one Harbor job under `out/jobs`, and list the files.

    Only trials with an outcome are written. An earlier export of the same study is replaced.
    """
    with Database(db) as database:
        ledger = Ledger.read(database, name)
        files = job_files(ledger.entries, partial(read_source, database))
    folder = Path(out) / "jobs" / f"labquota-{ledger.run_id}"
    with explaining_os_errors("replace the export", "Choose another folder.", folder):
        if folder.is_dir():  # It may hold a trial that has since been voided.
            shutil.rmtree(folder)
    for path, text in files.items():
        write_file(folder / path, text.encode())
    return [folder / path for path in files]

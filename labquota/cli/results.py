"""The commands that read a stored study: `report`, `export` and `audit`."""

from dataclasses import asdict, replace
from pathlib import Path

import click

import labquota
from labquota.cli import options
from labquota.cli.options import PATH
from labquota.cli.output import notice, respond
from labquota.cli.parsing import command


@command(example="report --db sqlite:///study.db --out report.html")
@options.stored_db
@options.stored_study
@click.option("--out", type=PATH, default="report.html", metavar="FILE", help="The file to write.")
@click.option("--mcmc", is_flag=True, help="Cross-check the verdict with PyMC. It takes a minute.")
def report(db: str, study: str | None, out: Path, mcmc: bool) -> None:
    """Write a study's posterior report."""
    from labquota._api.files import report_path
    from labquota._api.report import read_result_and_names

    path = report_path(out)
    result, names = read_result_and_names(db, study)
    if study is None and len(names) > 1:
        notice(f"This is the latest study, {result.plan.name!r}; --study NAME picks another.")
    if mcmc:
        notice("Sampling the cross-check with PyMC.")
    facts = labquota.report_facts(result, mcmc)
    labquota.write_report(facts, path)
    checks = facts["trust"].values()
    cautions = (f"Caution: {each['sentence']}" for each in checks if each["status"] == "caution")
    respond(
        facts | {"report": str(path)}, result.verdict.sentence, cautions, f"The report is {path}"
    )


@command(example="export --db sqlite:///study.db --out export")
@options.stored_db
@options.stored_study
@click.option("--out", type=PATH, default="export", metavar="DIR", help="The folder to write to.")
@click.option(
    "--asb", is_flag=True, help="Write the trials of tasks for Autonomous Science Bench's tools."
)
def export(db: str, study: str | None, out: Path, asb: bool) -> None:
    """Write a study's tables, JSON and posterior draws."""
    from labquota._api.report import export_asb
    from scheduler.reports.formats import counted

    paths = (export_asb if asb else labquota.export_study)(db, out, study)
    names = [path.name for path in paths]
    written = counted(names.count("result.json"), "trial") if asb else ", ".join(names)
    respond(
        {"folder": str(out), "files": [str(path) for path in paths]},
        f"Wrote {written} in {out}",
        "To use it as a later study's record, list that folder under [priors] results.",
    )


@command(example="audit --db sqlite:///study.db")
@options.stored_db
@options.stored_study
@click.option(
    "--regrade", type=PATH, metavar="STUDY", help="Also grade every trial again by this study file."
)
def audit(db: str, study: str | None, regrade: Path | None) -> int:
    """Check a study's ledger and recompute every allocation."""
    found, regraded = labquota.audit(db, study), None
    if regrade and not found.problems and not found.unchecked:
        from labquota._api.regrade import regrade as regrade_study

        again = regrade_study(regrade, db, found.study)
        found, regraded = replace(found, problems=again.problems), again.scores
    if found.ok:
        text = (
            f"The ledger of {found.study!r} is intact: {found.events:,} events, "
            f"{found.interventions:,} of them by the operator. All {found.allocations:,} "
            f"allocations were recomputed and agree.\nIts last hash is {found.head}."
        )
        if regraded is not None:
            text += f"\nAll {regraded:,} scores were worked out again and agree."
    elif found.problems:
        text = "\n  ".join(["The audit failed:", *found.problems])
    else:
        text = f"The ledger is intact, but no allocation could be recomputed: {found.unchecked}"
    respond({"ok": found.ok, **asdict(found), "regraded": regraded}, text)
    return 0 if found.ok else 1 if found.problems else 2

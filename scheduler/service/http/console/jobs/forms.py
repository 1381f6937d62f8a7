"""The forms of a job's page. Results are shown first, and recorded only as they were shown."""

import base64
import csv
import hashlib
import io
from collections.abc import Callable
from pathlib import Path, PureWindowsPath
from typing import Any, get_args

from fastapi import Response
from pydantic import ValidationError
from starlette.datastructures import UploadFile

from lab_adapters.inbox.results import may_be_cut_short
from lab_adapters.inbox.results.choosing import ChoiceError
from lab_adapters.inbox.results.preview import Preview, preview
from lab_adapters.inbox.settings import Format, Reduction
from labquota_base.errors import InputError
from scheduler.reports.formats import counted
from scheduler.service.errors import RefusedError
from scheduler.service.http.console.jobs import plates
from scheduler.service.http.console.jobs.routes import job_page
from scheduler.service.http.console.pages import Visit, Visiting, pages
from scheduler.service.http.guard import MAX_UPLOAD
from scheduler.service.operator.actions import Action
from scheduler.service.technician.bench import BenchJob, already_ended
from scheduler.state.wells import usable_wells

_LARGEST_FILES = MAX_UPLOAD // 2  # They come back in the preview's form, as base64.
_SETTINGS = ("decimal", "reduce", "sheet", "key_column", "delimiter", "encoding")

router = pages("technician", "operator")


@router.post("/jobs/{key}/start")
def start(visit: Visiting, key: str) -> Response:
    def act() -> Response:
        visit.service.bench.start(key, _signed(visit, "starting").who)
        return visit.done("The job is marked as started.", visit.url(f"jobs/{key}"))

    return _or_job_page(visit, key, act)


@router.post("/jobs/{key}/fail")
def fail(visit: Visiting, key: str) -> Response:
    def act() -> Response:
        ran = visit.text("outcome") != "not-run"
        visit.service.bench.fail(key, _signed(visit), ran)
        news = f"{key} is recorded as {'failed' if ran else 'not run'}."
        return visit.done(news, visit.url("jobs"))

    return _or_job_page(visit, key, act)


@router.post("/jobs/{key}/results")
def results(visit: Visiting, key: str) -> Response:
    return _or_job_page(visit, key, lambda: _preview_or_record(visit, key))


@router.get("/jobs/{key}/start")
@router.get("/jobs/{key}/fail")
@router.get("/jobs/{key}/results")
def back_to_job(visit: Visiting, key: str) -> Response:
    """A browser asks for these when a tab that shows a form's answer is refreshed or restored."""
    return job_page(visit, key)


def _or_job_page(visit: Visit, key: str, act: Callable[[], Response]) -> Response:
    try:
        return act()
    except RefusedError as refusal:
        return job_page(visit, key, refusal.status, str(refusal))
    except InputError as error:
        return job_page(visit, key, 400, str(error))


def _signed(visit: Visit, why: str = "") -> Action:
    try:
        return Action(who=visit.text("who"), why=visit.text("why") or why)
    except ValidationError as error:
        wanted = "your name" if error.errors()[0]["loc"] == ("who",) else "a reason"
        raise RefusedError(400, f"Give {wanted}, in one short line.") from None


def _preview_or_record(visit: Visit, key: str) -> Response:
    if not (it := visit.service.bench.job(key)).is_open:
        raise already_ended(it.job)
    source = visit.text("source")
    files = {"typed": _typed, "pasted": _pasted}.get(source, _uploaded)(visit, it)
    seen, remembered = _read(visit, it, {Path(name): data for name, data in files.items()})
    maps = {name: plates.of_cells(it.cell for it in own) for name, own in seen.wells.items()}
    missing = {well for heat in maps.values() for well in heat.flagged("missing")}
    boxes = set(visit.form.getlist("fail"))
    ticked = {well for well in range(len(it.layout.batch)) if str(well) in boxes}
    cells = [heat.spots for heat in maps.values()], seen.matched and seen.report().readings
    shown, code, error = hashlib.sha256(repr(cells).encode()).hexdigest(), 200, ""
    if "record" in visit.form and not seen.problem:
        try:
            if visit.text("shown") != shown:
                raise RefusedError(409, "Your changes gave other values. Check them, then record.")
            return _record(visit, it, files, seen, ticked | missing)
        except RefusedError as refusal:
            if not visit.service.bench.job(key).is_open:
                raise
            code, error = refusal.status, str(refusal)
    is_file = source not in ("typed", "pasted")
    return visit.page(
        "jobs/preview.html",
        code,
        error,
        it=it,
        seen=seen,
        source=source if not is_file else "file",
        files={name: base64.b64encode(data).decode() for name, data in files.items()},
        cut_short=[name for name, data in files.items() if may_be_cut_short(data)],
        must_choose=isinstance(seen.problem, ChoiceError) and bool(seen.candidates),
        remembered=remembered,
        used_for=visit.service.bench.used_for(files),
        plates=plates.plates_of(it.layout),
        maps=maps,
        missing=sorted(missing),
        ticked=ticked,
        shown=shown,
        thumbnail=plates.thumbnail,
        reductions=get_args(Reduction),
    )


def _record(
    visit: Visit, it: BenchJob, files: dict[str, bytes], seen: Preview, failed: set[int]
) -> Response:
    if failed and not visit.text("why"):
        raise RefusedError(400, f"Give a reason for failing {counted(len(failed), 'well')}.")
    signed = _signed(visit, "results handed in at the console")
    report = seen.report(failed, signed.why)
    if failed.issuperset(range(len(it.layout.batch))):
        raise RefusedError(400, "No well has a value. To fail the whole job, go back to its page.")
    visit.service.bench.hand_in(it.job.key, files, lambda _: report, signed)
    if visit.text("source") != "typed":
        visit.service.bench.remember(it, seen)
    usable, designs = usable_wells(report.readings), counted(len(report.readings), "design")
    news = f"{it.job.key} is recorded, with readings for {usable:,} of its {designs}."
    return visit.done(news, visit.url("jobs"))


def _read(visit: Visit, it: BenchJob, files: dict[Path, bytes]) -> tuple[Preview, bool]:
    """The preview, and whether it follows the choices of an earlier upload."""
    bench = visit.service.bench
    form = bench.format_of(it)
    if visit.text("source") == "typed":
        form = Format(ranges=form.ranges, delimiter="tab", encoding="utf-8")
    elif "shown" not in visit.form and (seen := bench.preview_as_before(it, files)):
        return seen, seen.form != form
    settings: dict[str, Any] = {name: text for name in _SETTINGS if (text := visit.text(name))}
    if column := visit.text("select_column"):
        settings["select"] = {column: visit.text("select_value")}
    picked = {name: visit.text(f"block-{n}") for n, name in enumerate(it.layout.readouts)}
    picks = {name: int(text[:9]) for name, text in picked.items() if text.isdecimal()}
    seen = preview(files, it.layout, form.overridden(settings), picks)
    if seen.problem and visit.text("source") == "typed":  # Its lines are the worklist's wells.
        names = {f"line {line}": name for line, name in enumerate(it.layout.well_names, 2)}
        line, comma, column = seen.problem.place.partition(",")
        seen.problem = seen.problem.at(None, names.get(line, line) + comma + column)
    return seen, False


def _uploaded(visit: Visit, it: BenchJob) -> dict[str, bytes]:
    new = [file for file in visit.form.getlist("file") if isinstance(file, UploadFile)]
    named = [(file.filename, file.file.read()) for file in new if file.filename]
    try:
        held = zip(visit.form.getlist("name"), visit.form.getlist("content"), strict=True)
        named += [(str(name), base64.b64decode(str(text), validate=True)) for name, text in held]
    except ValueError:
        raise RefusedError(400, "The file came back damaged. Choose it again.") from None
    # Some browsers send the whole path.
    files = {PureWindowsPath(name).name[-200:] or "file": data for name, data in named}
    if not files or len(files) < len(named):
        raise RefusedError(400, "Choose the reader's file, or several with different names.")
    if sum(map(len, files.values())) > _LARGEST_FILES:
        raise RefusedError(413, "The limit is 8 MB. Export only the readings, without images.")
    return files


def _pasted(visit: Visit, it: BenchJob) -> dict[str, bytes]:
    if not visit.text("pasted"):
        raise RefusedError(400, "Paste some cells first.")
    # The tabs around the text are empty cells, such as a grid's corner.
    return {"pasted.txt": (str(visit.form["pasted"]).rstrip("\r\n") + "\n").encode()}


def _typed(visit: Visit, it: BenchJob) -> dict[str, bytes]:
    """The worklist with the values filled in, each exactly as it was typed."""
    readouts, placing = it.layout.readouts, 3 if it.layout.plate else 1
    header, *rows = (row[:placing] for row in it.worklist)
    values = [[visit.text(f"v-{w}-{n}") for n in range(len(readouts))] for w in range(len(rows))]
    if not any(map(any, values)):
        raise RefusedError(400, "Type at least one value into the worklist first.")
    text = io.StringIO()
    lines = zip([header, *rows], [readouts, *values], strict=True)
    csv.writer(text, delimiter="\t").writerows([*row, *own] for row, own in lines)
    return {"typed.txt": text.getvalue().encode()}

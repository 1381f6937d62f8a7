"""Reads a study for a forecast, even one whose tables have no values or do not exist yet."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from labquota_base.errors import InputError
from scheduler.campaigns.spec import BUNDLED, CampaignSpec
from scheduler.engine.plan import CampaignShape
from scheduler.studyfile.document import Document, read_document
from scheduler.studyfile.schema import StudySpec
from scheduler.studyfile.study import Study, load_study, take_folder_settings
from scheduler.studyfile.validation_errors import validated
from simulations.planning.outline import USUAL_NEED, Outline

POOL_IN_TRIALS = 20  # Without a table, how many trials' worth of designs it is taken to offer.
_KEPT = "name", "rounds", "batch", "capacity", "cost", "lab", "round_deadline", "turnaround"


def read_outline(path: Path) -> Outline:
    """A study file's outline. A campaign whose table is missing is taken by its sizes alone."""
    document = read_document(path)
    take_folder_settings(document)
    specs = validated(StudySpec, document).campaigns
    missing = {n: spec for n, spec in enumerate(specs) if _lacks_table(spec, path.parent)}

    def load(measures_itself: bool) -> Study:
        written = read_document(path)
        for number, spec in missing.items():
            written.tables["campaigns"][number] = _without_table(spec, number, document)
        return load_study(written, measures_itself=measures_itself)

    try:
        study = load(measures_itself=bool(missing))
    except InputError as error:
        try:
            study = load(measures_itself=True)
        except InputError:
            raise error from None
    outline = Outline.of(study)
    shapes, campaigns, notes = list(outline.plan.campaigns), list(outline.campaigns), []
    for number, spec in missing.items():
        shapes[number] = shape = _with_set_up(shapes[number], spec)
        pool = POOL_IN_TRIALS * shape.full_budget
        campaigns[number] = campaigns[number]._replace(pool=pool, unprepared=shape.prepared)
    if missing:
        tables = ", ".join(spec.designs for spec in missing.values())
        notes.append(f"Only the campaigns' sizes are used where the table is missing: {tables}.")
    plan = replace(outline.plan, campaigns=tuple(shapes))
    return replace(outline, plan=plan, campaigns=tuple(campaigns), notes=(*notes, *outline.notes))


def _lacks_table(spec: CampaignSpec, folder: Path) -> bool:
    if spec.space or spec.task or spec.designs.startswith(BUNDLED):
        return False
    return not (folder / Path(spec.designs).expanduser()).exists()


def _without_table(spec: CampaignSpec, number: int, document: Document) -> dict[str, Any]:
    """The keys of a campaign of the same sizes in a space, which needs no file."""
    for key in ("seed_designs", "holdout", "controls"):
        if not isinstance(getattr(spec, key), int | None):
            problem = f"there is no file {spec.designs}, so the number of designs is not known"
            remedy = "Give a count, or supply the table."
            raise document.mistake(problem, remedy, "campaigns", number, key)
    keys = document.tables["campaigns"][number]
    keys = {key: keys[key] for key in (*_KEPT, "controls") if key in keys}
    keys |= {"objective": "objective", "space": {"design": {"low": 0, "high": 1}}}
    if not (gate := spec.discovery):
        return keys | {"score": {"rule": "best", "range": [0, 1]}}
    usual = gate.need == "auto" or gate.rule == "peaks"
    need = USUAL_NEED * spec.rounds * spec.batch if usual else gate.need
    return keys | {"discovery": {"rule": "hits", "at_least": 1, "need": need}}


def _with_set_up(shape: CampaignShape, spec: CampaignSpec) -> CampaignShape:
    seeds, holdout = (n if isinstance(n, int) else 0 for n in (spec.seed_designs, spec.holdout))
    first = holdout if spec.learning and not spec.judging_wells else 0
    return replace(
        shape,
        has_space=False,
        prepared=(seeds - spec.fresh_seeds + first) * shape.replicates,
        fresh_seeds=spec.fresh_seeds,
        confirmations=(spec.score.confirm or 0) if spec.score else spec.judging_wells,
        deferred=holdout * shape.replicates if spec.judging_wells else 0,
    )

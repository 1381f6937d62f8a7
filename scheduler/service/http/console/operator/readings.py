"""Finding a reading, and correcting it."""

import math
from typing import Annotated

from fastapi import Query as Given
from fastapi import Response

from scheduler.reports.replay import Document
from scheduler.runner.jobs import factors_of
from scheduler.service.errors import RefusedError, quoted
from scheduler.service.http.console.pages import Visit, Visiting, pages
from scheduler.service.http.console.paging import PageNumber, paged
from scheduler.service.operator import actions as act
from scheduler.service.operator import corrections
from scheduler.service.operator.action_log import shown
from scheduler.service.operator.reading_search import KINDS, Query

CORRECTIONS = ("correct-result", "retract-result", "correct-setup")
_VALUE = "value."

router = pages("operator", "viewer")


@router.get("/readings")
def readings(
    visit: Visiting,
    plate: Annotated[str, Given(pattern=r"^\d{0,6}$")] = "",
    page: PageNumber = 1,
) -> Response:
    service, names = visit.service, ("design", "job", "agent", "campaign", "kind")
    query = Query(plate=int(plate or 0), **{name: visit.asked(name) for name in names})
    # A viewer's token has never given the held-out values that a study began with.
    wells = paged(service.readings.wells(query, with_holdout=visit.acts), page)
    with service.live.reading() as state:
        agents = state.plan.agents
    found = wells._replace(rows=service.readings.read(wells.rows))
    return visit.page(
        "operator/readings.html", found=found, agents=agents, kinds=KINDS, shown=shown
    )


def values_in(visit: Visit) -> dict[str, float]:
    """The new values that a correction's address gives. A blank one is left as it is."""
    values = {}
    for field, text in visit.request.query_params.items():
        if field.startswith(_VALUE) and text.strip():
            name = field.removeprefix(_VALUE)
            try:
                values[name] = float(text)
            except ValueError:
                values[name] = math.nan
            if not abs(values[name]) <= 1e100:
                problem = f"{name} cannot be {quoted(text)}"
                raise RefusedError(400, f"{problem}. Write a number, with a point as in 12.5.")
    return values


def correction_page(visit: Visit, name: str, code: int = 200, error: str = "") -> Response:
    """Ask for a reading's new values, and once they are given show what they would change."""
    live, design = visit.service.live, visit.asked("design")
    with live.reading() as state:
        if name == "correct-setup":
            if (campaign := live.campaigns.get(visit.asked("campaign"))) is None:
                raise RefusedError(404, "There is no such campaign.")
            kind = "holdout" if corrections.is_held_out(campaign, design) else "seed"
            old = corrections.setup_reading(campaign, state, design)
            subject: Document = {"campaign": campaign.name, "design": design}
        else:
            number = int(text) if (text := visit.asked("well")[:9]).isdecimal() else None
            job, well = corrections.well_of(state, visit.asked("job"), design, number)
            campaign, old, kind = live.campaigns[job.campaign], job.readings[well], ""
            subject = {"job": job.key, "design": design, "well": well + 1}
        context: Document = {"new": None, "seen": state.length}
        context["scale"] = state.campaign(campaign.name).shape.scale
        factors = factors_of(campaign, design, state.campaign(campaign.name).values)
    try:
        if action := _proposed(visit, name, subject):
            new, changes = corrections.preview(live, visit.service.roster, action)
            context |= {"new": new, "changes": changes}
    except RefusedError as refusal:
        code, error = refusal.status, str(refusal)
    usual = {each.name: each.range for each in campaign.spec.all_objectives if each.range}
    context |= {"ranges": corrections.ranges_of(live.study, campaign.name), "usual": usual}
    context |= {"campaign": campaign, "subject": subject, "factors": factors, "kind": kind}
    return visit.page(
        "operator/acting/correction.html", code, error, name=name, old=old, shown=shown, **context
    )


def _proposed(
    visit: Visit, name: str, subject: Document
) -> act.CorrectResult | act.RetractResult | act.CorrectSetup | None:
    fields: Document = {**subject, "who": "nobody", "why": "a preview"}
    if name == "retract-result":
        return act.RetractResult(**fields)
    if values := values_in(visit):
        kind = act.CorrectSetup if name == "correct-setup" else act.CorrectResult
        return kind(values=values, **fields)
    if any(field.startswith(_VALUE) for field in visit.request.query_params):
        raise RefusedError(400, "Give a new value.")
    return None

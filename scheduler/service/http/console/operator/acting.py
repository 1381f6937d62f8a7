"""The forms of the operator's actions. A form's address says what it acts on."""

from collections.abc import Mapping

from fastapi import Response
from pydantic import ValidationError

from scheduler.reports.replay import Document
from scheduler.runner.jobs import factors_of
from scheduler.service.errors import RefusedError
from scheduler.service.http.console.operator.forms import FORMS
from scheduler.service.http.console.operator.readings import (
    CORRECTIONS,
    correction_page,
    values_in,
)
from scheduler.service.http.console.operator.watching import slow_parts
from scheduler.service.http.console.pages import Visit, Visiting, pages
from scheduler.service.operator.actions import ACTIONS, Action

router = pages("operator")


@router.get("/actions")
def action_list(visit: Visiting) -> Response:
    status = visit.service.overview.progress()
    return visit.page("operator/acting/actions.html", forms=FORMS, status=status)


@router.get("/actions/{name}")
def action_form(visit: Visiting, name: str) -> Response:
    return _form_page(visit, name)


@router.post("/actions/{name}")
def act(visit: Visiting, name: str) -> Response:
    try:
        action = _action(visit, name)
        sequence = visit.service.controls.perform(action)["sequence"]
    except RefusedError as refusal:
        return _form_page(visit, name, refusal.status, str(refusal))
    if getattr(action, "role", "") == "operator":  # This session has just ended with its token.
        link = visit.service.keyring.console_link("operator")
        return visit.page("operator/acting/new_token.html", link=link)
    slow_parts(visit.request).verdict.current()  # The next page must show the action's effect.
    news = f"{FORMS[name].done} It is event {sequence:,} of the ledger."
    return visit.done(news, _after(visit, name, action.model_dump()))


def _action(visit: Visit, name: str) -> Action:
    if name not in ACTIONS:
        raise RefusedError(404, "There is no such action.")
    given = {field: visit.text(field) or visit.asked(field) for field in ACTIONS[name].model_fields}
    fields: dict[str, object] = {field: text for field, text in given.items() if text}
    if "values" in given:
        fields["values"] = values_in(visit)
    try:
        return ACTIONS[name].model_validate(fields, strict=False)
    except ValidationError as error:
        first = error.errors()[0]
        field = {"who": "Your name", "why": "Reason"}.get(field := str(first["loc"][0]), field)
        is_blank = first["type"] in ("missing", "string_pattern_mismatch")
        problem = "Give one line of text that is not blank" if is_blank else first["msg"]
        raise RefusedError(400, f"{field.capitalize()}: {problem}.") from None


def _after(visit: Visit, name: str, fields: Mapping[str, object]) -> str:
    """The page that shows what an action has done."""
    trial = {key: fields.get(key) for key in ("agent", "campaign", "wave")}
    if name in CORRECTIONS:
        return visit.url("readings", **{k: fields.get(k) for k in ("campaign", "job", "design")})
    if name in ("reissue", "add-agent"):
        return visit.url("links", **trial)
    if trial["wave"]:
        return visit.url("trials/one", **trial)
    return visit.url("agents" if name == "withdraw-agent" else "")


def _form_page(visit: Visit, name: str, code: int = 200, error: str = "") -> Response:
    if name not in FORMS:
        raise RefusedError(404, "There is no such action.")
    if name in CORRECTIONS:
        return correction_page(visit, name, code, error)
    status = visit.service.overview.progress()
    if name not in status["actions"]:
        state = f"The study {'has' if status['ending'] else 'is'} {status['state']}"
        raise RefusedError(409, error or f"{state}, and this action does not apply now.")
    if name in ("approve", "decline"):
        return visit.page(
            "operator/acting/approval.html", code, error, name=name, **_approval(visit)
        )
    jobs = {each["job"]["key"]: each["job"] for each in status["campaigns"] if each["job"]}
    options = {
        "campaign": [campaign["name"] for campaign in status["campaigns"]],
        "agent": [agent["name"] for agent in status["agents"] if not agent["withdrawn"]],
        "job": [key for key, job in jobs.items() if job["sent_at"]],
    }
    if name == "add-agent":
        del options["agent"]
    elif name == "settle-job":  # Readings are handed in on the job's own page.
        options["outcome"] = ["failed", "not-run"]
    elif name == "correct-outcome":
        campaign = visit.service.live.campaigns.get(visit.asked("campaign"))
        if campaign and campaign.score:  # Its trials neither pass nor fail.
            options["outcome"] = ["none"]
    context = {"name": name, "form": FORMS[name], "status": status, "jobs": jobs}
    return visit.page("operator/acting/action.html", code, error, options=options, **context)


def _approval(visit: Visit) -> Document:
    """All that a round would cost, from one reading of the state."""
    live, name = visit.service.live, visit.asked("campaign")
    with live.reading() as state:
        job = state.job(name) if name in live.campaigns else None
        if job is None or not live.setup.awaits_approval(state, job):
            raise RefusedError(409, "No round of this campaign waits for approval now.")
        campaign = state.campaign(name)
        assert campaign.round
        current, settings = campaign.round, state.plan.settings
        return {
            "seen": state.length,
            "job": job,
            "shape": campaign.shape,
            "controls": 0 if job.purpose else len(current.control_wells()),
            "orders": {state.plan.agents[a]: len(each) for a, each in current.orders.items()},
            "designs": {
                d: factors_of(live.campaigns[name], d, campaign.values) for d in job.designs
            },
            "retries": settings.retries,
            "budget": settings.budget,
            "spent": state.spent,
            "free": state.budget_left,
        }

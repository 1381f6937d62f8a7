"""The forms of the operator's actions."""

from fastapi import Response
from pydantic import ValidationError

from scheduler.service.errors import RefusedError
from scheduler.service.http.console.operator.forms import FORMS
from scheduler.service.http.console.pages import Visiting, pages
from scheduler.service.operator.actions import ACTIONS

router = pages("operator")


@router.get("/actions")
@router.get("/actions/{name}")
def action_form(visit: Visiting, name: str = "") -> Response:
    return visit.page("operator/action.html", form=FORMS.get(name), forms=FORMS)


@router.post("/actions/{name}")
def act(visit: Visiting, name: str) -> Response:
    if name not in FORMS:
        raise RefusedError(404, "There is no such action.")
    fields = {key: text for key in ACTIONS[name].model_fields if (text := visit.text(key))}
    try:
        reply = visit.service.controls.perform(ACTIONS[name].model_validate_strings(fields))
    except (RefusedError, ValidationError) as refusal:
        return visit.page("operator/action.html", 400, str(refusal), form=FORMS[name])
    return visit.done(f"Recorded as event {reply['sequence']:,}.", visit.url())

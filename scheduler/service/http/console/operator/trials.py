"""The pages of agents and trials, and their links and logs."""

from itertools import product
from typing import Annotated, Any, NamedTuple

from fastapi import Depends, Response

from scheduler.engine.evidence import Trace
from scheduler.engine.scale import Scale
from scheduler.results.money import trial_costs
from scheduler.runner.jobs import factors_of
from scheduler.service.access.keys import Holder
from scheduler.service.agents.trial_status import OVER
from scheduler.service.errors import RefusedError
from scheduler.service.http.console.operator.watching import standing
from scheduler.service.http.console.pages import PRIVATE, Visit, Visiting, pages
from scheduler.service.http.console.paging import PageNumber, paged
from scheduler.service.http.console.sessions import ROLES
from scheduler.service.operator.action_log import shown
from scheduler.state.study_state import StudyState
from scheduler.state.trials import TrialKey

_LOG_BYTES = 20_000

router, private = pages("operator", "viewer"), pages("operator")


class Summary(NamedTuple):
    """Where a trial stands. It has a `trace` once it has been scored, unless it is void."""

    key: TrialKey
    title: str
    rehearsal: bool
    trace: Trace | None
    scale: Scale | None
    rounds: int
    ordered: int
    void: bool
    over: bool


def _begun(visit: Visiting, agent: str, campaign: str, wave: int) -> TrialKey:
    with visit.service.live.reading() as state:
        if (key := TrialKey(agent, campaign, wave)) not in state.holding(key).trials:
            raise RefusedError(404, "There is no such trial, or it has not had a quota yet.")
    return key


Begun = Annotated[TrialKey, Depends(_begun)]


@router.get("/agents")
def agents(visit: Visiting, page: PageNumber = 1) -> Response:
    status = visit.service.overview.progress()
    context = standing(visit, status)
    found = paged(context["verdict"].in_order, page, 25)
    about = {agent["name"]: agent for agent in status["agents"]}
    return visit.page("operator/agents.html", found=found, about=about, status=status, **context)


@router.get("/trials")
def trials(visit: Visiting, agent: str = "", campaign: str = "", page: PageNumber = 1) -> Response:
    with visit.service.live.reading() as state:
        keys = reversed(state.trials_and_rehearsals())
        wanted = (k for k in keys if agent in ("", k.agent) and campaign in ("", k.campaign))
        found, agents = paged(wanted, page, 25), state.plan.agents
        found = found._replace(rows=[_summary(visit, state, key) for key in found.rows])
    return visit.page("operator/trials.html", found=found, agents=agents)


@router.get("/trials/one")
def trial_page(visit: Visiting, key: Begun) -> Response:
    service, campaign = visit.service, visit.service.live.campaigns[key.campaign]
    with service.live.reading() as state:
        trial, own = state.holding(key).trials[key], state.holding(key).campaign(key.campaign)
        context: dict[str, Any] = {
            "it": _summary(visit, state, key),
            "trial": trial,
            "shape": own.shape,
            "orders": [(each, each.results and dict(each.results)) for each in trial.submitted],
            "factors": {
                design: factors_of(campaign, design, own.values)
                for order in trial.submitted
                for design in order.designs
            },
            "cost": next(
                (c for c in trial_costs(state) if (c.agent, c.campaign, c.wave) == key), None
            ),
            "outside": not service.live.setup.is_builtin(state, key),
        }
    logs, tail = service.supervisor.runs.logs(key) if visit.acts else [], ""
    if logs:
        with logs[-1].open("rb") as file:
            file.seek(max(logs[-1].stat().st_size - _LOG_BYTES, 0))
            tail = file.read(_LOG_BYTES).decode(errors="replace")
    return visit.page(
        "operator/trial.html", campaign=campaign, logs=logs, tail=tail, shown=shown, **context
    )


@private.get("/logs")
def whole_log(visit: Visiting, key: Begun, run: int) -> Response:
    """A log may quote its trial's link, so it is for the operator alone."""
    if not 1 <= run <= len(logs := visit.service.supervisor.runs.logs(key)):
        raise RefusedError(404, "This trial has no such log.")
    saved = {"Content-Disposition": f'attachment; filename="{logs[run - 1].name}"'}
    return Response(logs[run - 1].read_bytes(), 200, PRIVATE | saved, "text/plain")


@private.get("/links")
def links(visit: Visiting, agent: str = "", page: PageNumber = 1) -> Response:
    keyring, live = visit.service.keyring, visit.service.live
    with live.reading() as state:
        outside = [
            name for name in state.plan.agents if not live.setup.agent(state, name).in_process
        ]
        if agent and agent not in state.plan.agents:
            raise RefusedError(404, "There is no such agent.")
        waves = {name: state.clock(name).wave for name in live.campaigns}
        last = state.plan.settings.waves
    if not agent:
        staff = {role: keyring.console_link(role) for role in reversed(ROLES)}
        return visit.page("operator/links.html", staff=staff, outside=outside)
    if agent not in outside:
        return visit.page("operator/agent_links.html", agent=agent, token=None)
    first, campaign = min(*waves.values(), last), visit.asked("campaign")
    order = [*range(first, last + 1), *range(first - 1, 0, -1)]  # Those that are over come last.
    keys = (
        TrialKey(agent, name, wave)
        for wave, name in product(order, waves)
        if campaign in ("", name) and visit.asked("wave") in ("", str(wave))
    )
    found = paged(((key, keyring.link(key)) for key in keys), page, 10)
    token = keyring.secret(Holder("agent", agent))
    return visit.page("operator/agent_links.html", agent=agent, token=token, found=found)


def _summary(visit: Visit, study: StudyState, key: TrialKey) -> Summary:
    state, rehearsal = study.holding(key), max(key.wave - study.plan.settings.waves, 0)
    when = f"rehearsal {rehearsal}" if rehearsal else f"wave {key.wave}"
    agent, campaign, wave = state.numbered(key)
    shape, trial = state.campaigns[campaign].shape, state.trials[key]
    over = visit.service.lab_api.standing(state, key).state in OVER
    return Summary(
        key,
        f"{key.agent} on {key.campaign}, {when}",
        bool(rehearsal),
        state.scheduler.evidence.trials(agent, campaign).get(wave),
        shape.scale,
        shape.rounds,
        sum(len(order.designs) for order in trial.orders),
        state.is_void(key),
        over and (trial.scored == trial.funded or study.is_withdrawn(key.agent) or bool(rehearsal)),
    )

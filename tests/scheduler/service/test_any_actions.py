"""Operators and agents that act at random, with real names, against the service's parts."""

import random
from contextlib import suppress

import pytest

import labquota
from scheduler.service.errors import RefusedError
from scheduler.service.operator.actions import ACTIONS
from scheduler.state.trials import TrialKey
from tests.scheduler.service import rig
from tests.small_study import CAMPAIGN, SOUTH

AGENTS = ["ada", "bob", "cy", "dee"]


def any_action(lot, service):
    jobs = [service.overview.job(job["key"]) for job in service.overview.jobs()]
    job = lot.choice(jobs or [{"key": "none", "designs": ["none"]}])
    name = lot.choice(sorted(ACTIONS.keys() - {"stop", "pause"}) + ["resume", "approve"] * 2)
    name = "pause" if lot.random() < 0.02 else name
    outcomes = ["failed", "not-run"] if name == "settle-job" else ["resolved", "failed", "none"]
    choices = {
        "who": "kim",
        "why": "a whim",
        "agent": lot.choice(AGENTS),
        "campaign": lot.choice(["north", "south"]),
        "wave": lot.randint(1, 3),
        "capacity": lot.randint(3, 14),
        "quota": lot.randint(0, 4),
        "by": "1h",
        "job": None if name in ("approve", "decline") else job["key"],
        "design": lot.choice(job["designs"]),
        "values": {"gain": lot.uniform(0, 20)},
        "outcome": lot.choice(outcomes),
    }
    kind = ACTIONS[name]
    return kind(**{field: choices[field] for field in kind.model_fields if field in choices})


def take_any_turn(lot, service):
    for agent in service.overview.status()["agents"]:
        for trial in service.lab_api.open_trials(agent["name"]):
            key = TrialKey(agent["name"], trial["campaign"], trial["wave"])
            card, quota = service.lab_api.cards[key.campaign], service.lab_api.status(key)["quota"]
            service.lab_api.card(key), service.lab_api.jobs(key)
            with suppress(RefusedError):
                if trial["state"] == "deliver":
                    table = "".join(f"{design},{lot.random()}\n" for design in card.inputs)
                    service.lab_api.deliver(key, "score-table", 1, "id,score\n" + table)
                elif lot.random() < 0.1:
                    service.lab_api.forfeit(key)
                elif lot.random() < 0.7:
                    service.lab_api.order(key, tuple(lot.sample(sorted(card.pool), quota)))


TWO_LABS = CAMPAIGN + rig.ON_BENCH + SOUTH + rig.ON_BENCH
ROBOT = '[labs.robot]\nkind = "bench"\ncapacity = 9\nperiod = "0.1s"\n'
ONE_ROBOT = f'{CAMPAIGN}lab = "robot"\n{SOUTH}lab = "robot"\n{ROBOT}'


@pytest.mark.parametrize("campaigns", [TWO_LABS, ONE_ROBOT], ids=["two labs", "one robot"])
@pytest.mark.parametrize(
    ("seed", "policy", "sharing"),
    [(1, "race", '"study"'), (2, "uniform", "false"), (3, "full", '"round"')],
)
def test_the_promises_hold_whatever_is_done(serve, bench, seed, policy, sharing, campaigns):
    (bench / "dry").write_text(" ".join(f"d{x}3" for x in range(10)))
    remote = serve(
        scheduler=f'policy = "{policy}"\nwaves = 3\nbudget = 260\nshare_measurements = {sharing}',
        service=f"approve_rounds = {str(seed == 3).lower()}",
        agents=rig.outside(*AGENTS[:3]),
        campaigns=campaigns,
    )
    lot, service = random.Random(seed), remote.service

    def ended():
        take_any_turn(lot, service)
        with suppress(RefusedError):
            service.controls.perform(any_action(lot, service))
        status = service.overview.status()
        assert [alert for alert in status["alerts"] if alert["kind"] == "failure"] == []
        assert status["spent"] <= 260 and status["budget_left"] >= 0
        return status["state"] == "ended"

    rig.until(ended)
    before = remote.result()
    assert labquota.audit(remote.db).problems == ()
    assert serve(remote.path).result() == before

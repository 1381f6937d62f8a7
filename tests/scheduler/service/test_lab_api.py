import hashlib
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

import labquota
from lab_adapters.remote.lab import RemoteLab
from scheduler.runner.runner import Runner
from scheduler.state import events as ev
from tests.scheduler.service import bench_lab, rig
from tests.scheduler.service.player import PREDICTOR
from tests.small_study import CAMPAIGN


def test_a_trial_from_its_card_to_its_delivery(serve, bench):
    remote = serve()
    ada, bob = remote.trial("ada"), remote.trial("bob")
    assert ada.get("/health") == {"ok": True, "code": 200}
    card = ada.get("/v1/campaign")
    assert (card["api_version"], card["campaign_id"], card["design_id_field"]) == (1, "north", "id")
    assert [(s["stage"], s["batch_size"], s["catalog_size"]) for s in card["stages"]] == [
        (1, 4, 72),
        (2, 4, 72),
    ]
    assert "bench" not in str(card)
    catalog = ada.get("/v1/catalog?stage=2")["designs"]
    assert list(catalog[0]) == ["id", "x", "y", card["deliverable"]["input_field"]]
    assert {type(cell) for row in catalog for cell in row.values()} == {str}
    assert [ada.get(f"/v1/catalog?stage={stage}")["code"] for stage in (0, 3)] == [404, 404]
    assert [float(row["gain"]) > -3 for row in ada.get("/v1/seed")["designs"]] == [True] * 3

    job = ada.take_turn(1)
    assert (job["job_id"], job["status"], job["results"]) == ("job-0001", "queued", None)
    assert ada.get("/v1/status")["active_job"] == "job-0001"
    assert ada.deliver()["code"] == 409
    (bench / "hold").touch()
    bob.take_turn(1)
    rig.until(lambda: ada.get("/v1/experiments/job-0001")["job"]["status"] == "running")
    (bench / "hold").unlink()
    status = ada.get("/v1/quota?wait=50")
    assert (status["state"], status["next_stage"], status["budget"]["spent"]) == ("order", 2, 4)
    results = ada.get("/v1/experiments/job-0001")["job"]["results"]
    assert [list(row) for row in results] == [["id", "gain"]] * 4
    assert [row["id"] for row in results] == job["designs"]
    assert ada.get("/v1/experiments/job-0002")["code"] == 404

    remote.play(2)
    assert ada.reach("deliver")["next_stage"] is None
    assert ada.order(ada.best(1))["code"] == 409
    assert ada.deliver("function (")["code"] == 400
    receipt = ada.deliver(PREDICTOR)
    assert (receipt["status"], receipt["seq"]) == ("received", 1)
    assert receipt["sha256"] == hashlib.sha256(PREDICTOR.encode()).hexdigest()
    assert bob.deliver()["ok"]
    result = remote.result()
    assert [trial["outcome"] for trial in result["trials"]] == [True, True]
    assert (result["ordered"], result["measured"]) == (16, 8)
    assert ada.reach("done")["deliverable_submitted"]


def test_a_bad_order_is_refused_with_its_reason_and_costs_nothing(serve):
    remote = serve(scheduler="waves = 2")
    ada = remote.trial("ada")
    remote.play(1)
    ada.reach("order", next_stage=2)
    measured, fresh = ada.get("/v1/experiments/job-0001")["job"]["designs"], ada.best(5)
    held_out = ada.get("/v1/holdout")["designs"][0]["id"]
    before = remote.status()["events"]
    for body, reason in [
        ({"designs": fresh}, "the quota is 4"),
        ({"designs": []}, "has 0 designs"),
        ({"designs": [fresh[0], fresh[0]]}, "more than once"),
        ({"designs": [fresh[0], measured[0]]}, "more than once"),
        ({"designs": ["d\x00"]}, "not in the catalog"),
        ({"designs": [held_out]}, "not in the catalog"),
        ({"designs": [7]}, "valid string"),
        ({"designs": fresh[:1], "rush": True}, "rush"),
        ({}, "designs"),
        ([], "JSON object"),
    ]:
        reply = ada.post("/v1/experiments", body)
        assert (reply["ok"], reply["code"], reason in reply["error"]) == (False, 400, True), reply
    for content in (b"{", b"\xff\xfe\xfd", b"[" * 100_000, b'{"designs": ["\\ud800"]}'):
        headers = {"Content-Type": "application/json"}
        assert ada.ask("POST", "/v1/experiments", content=content, headers=headers)["code"] == 400
    early = remote.trial("ada", wave=2).post("/v1/experiments?wait=0", {"designs": fresh[:1]})
    assert (early["code"], "no quota now" in early["error"]) == (409, True)
    assert remote.status()["events"] == before
    assert ada.order(fresh[:2])["ok"]
    assert "in flight" in ada.order(fresh[2:3])["error"]


def test_an_order_needs_no_content_type(serve):
    ada = serve().trial("ada")
    ada.reach("order")
    body = f'{{"designs": ["{ada.best(1)[0]}"]}}'
    form = {"Content-Type": "application/x-www-form-urlencoded"}  # As `curl -d` sends it.
    assert ada.ask("POST", "/v1/experiments", content=body, headers=form)["ok"]


def test_the_same_order_at_the_same_instant_makes_one_job(serve):
    remote = serve()
    ada = remote.trial("ada")
    ada.reach("order")
    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(ada.order, [ada.best(4)] * 8))
    assert sorted(reply["replayed"] for reply in replies) == [False] + [True] * 7
    assert {reply["job"]["job_id"] for reply in replies} == {"job-0001"}
    assert len(rig.stored(remote.db, ev.OrderPlaced)) == 1


def test_a_silent_agent_forfeits_its_round_and_stalls_nobody(serve):
    agents = '[[agents]]\nname = "ada"\nbuiltin = "random"\n' + rig.outside("bob")
    remote = serve(scheduler='round_deadline = "0.3s"', agents=agents)
    trials = {trial["agent"]: trial for trial in remote.result()["trials"]}
    assert (trials["ada"]["ordered"], trials["bob"]["ordered"]) == (8, 0)
    assert trials["bob"]["outcome"] is False
    bob = remote.trial("bob")
    assert (bob.order(bob.best(1))["code"], bob.deliver()["code"]) == (409, 409)


def test_an_order_after_the_round_has_closed_is_too_late(serve, bench):
    remote = serve(agents=rig.outside("ada", "bob") + "queue_orders = false\n")
    (bench / "hold").touch()
    bob = remote.trial("bob")
    remote.trial("ada").take_turn(1)
    assert bob.post("/v1/pass", {})["ok"]
    remote.reach("measuring")
    late = bob.order(bob.best(1))
    assert (late["code"], "too late" in late["error"]) == (409, True)


def test_a_trial_without_a_quota_waits_and_is_then_told_to_exit(serve):
    remote = serve(agents=rig.outside("ada", "bob", "cy"), campaigns=rig.NO_LEARNING)
    cy = remote.trial("cy")
    token = next(each["token"] for each in remote.links["agents"] if each["name"] == "ada")
    remote.trial("ada").reach("order")
    (listed,) = remote.bearer(token).get("/v1/agent/trials")["trials"]
    assert listed == {
        "campaign": "north",
        "wave": 1,
        "url": remote.trial("ada").base,
        "state": "order",
        "rehearsal": False,
    }
    assert cy.get("/v1/quota?wait=0.05")["state"] == "waiting"
    assert cy.get("/v1/campaign")["stages"][0]["batch_size"] == 0
    remote.play(1, 2)
    assert cy.get("/v1/quota?wait=50")["state"] == "dropped"
    assert remote.bearer(token).get("/v1/agent/trials")["trials"] == []


def test_a_failed_job_is_retried_and_may_then_be_sent_again(serve, bench):
    (bench / "fail").write_text("r1-j1 r1-j2")
    remote = serve(agents=rig.outside("ada"), campaigns=rig.NO_LEARNING + rig.ON_BENCH)
    ada = remote.trial("ada")
    designs = ada.take_turn(1)["designs"]
    rig.until(lambda: ada.get("/v1/experiments/job-0001")["job"]["status"] == "failed")
    assert ada.reach("order", next_stage=1)["budget"]["spent"] == 0
    assert ada.order(designs)["job"]["job_id"] == "job-0002"
    ada.take_turn(2)
    result = remote.result()
    assert (result["trials"][0]["outcome"], result["measured"]) == (True, 16)
    assert len(set(bench_lab.executions(bench))) == 4


def test_lost_wells_may_be_replaced_and_never_count_against_a_trial(serve, bench):
    campaigns = rig.NO_LEARNING.replace("need = 4", "need = 8") + rig.ON_BENCH
    remote = serve(agents=rig.outside("ada"), campaigns=campaigns)
    ada = remote.trial("ada")
    dry = ada.best(1)
    (bench / "dry").write_text(dry[0])
    ada.take_turn(1)
    ada.reach("order", quota=1)
    job = ada.get("/v1/experiments/job-0001")["job"]
    assert (job["status"], len(job["results"]), "lost 1" in job["error"]) == ("completed", 3, True)
    assert ada.post("/v1/pass", {})["ok"]
    ada.take_turn(2)
    (trial,) = remote.result()["trials"]
    assert (trial["hits"], trial["outcome"]) == (7, None)


def test_wells_that_the_lab_adds_beyond_the_budget_raise_an_alert(serve, monkeypatch):
    poll = RemoteLab.poll
    monkeypatch.setattr(RemoteLab, "poll", lambda *given: replace(poll(*given), extra_wells=9))
    remote = serve(scheduler="budget = 8", agents=rig.outside("ada"))
    remote.trial("ada").take_turn(1)
    assert "5 wells beyond the budget" in remote.alert("over_budget")["message"]
    assert remote.result()["ordered"] == 4


def test_an_agent_may_order_the_next_stage_as_soon_as_it_has_results(serve, monkeypatch):
    graded, release = threading.Event(), Runner._grade
    monkeypatch.setattr(Runner, "_grade", lambda *given: graded.wait(60) and release(*given))
    remote = serve(agents=rig.outside("ada") + "queue_orders = false\n")
    ada = remote.trial("ada")
    ada.take_turn(1)
    ada.reach("waiting", next_stage=2)
    designs = ada.best(4)
    with monkeypatch.context() as impatient:
        impatient.setattr("scheduler.service.http.agent_routes.EARLY_ORDER_SECONDS", 0.05)
        assert ada.order(designs)["code"] == 409
    threading.Timer(0.5, graded.set).start()
    assert ada.order(designs)["job"]["stage"] == 2


def test_a_late_trial_is_not_sent_away_while_its_deadline_can_be_extended(serve, monkeypatch):
    remote = serve(agents=rig.outside("ada"), service='delivery_deadline = "0.01s"')
    ada = remote.trial("ada")
    ada.take_turn(1)
    ada.reach("order", next_stage=2)
    monkeypatch.setattr("scheduler.runner.due.gradable", lambda *_: None)
    ada.take_turn(2)
    ada.reach("waiting", stages_completed=2)
    assert ada.deliver()["error"].startswith("The deadline for delivery has passed")
    assert remote.act("extend-deadline", campaign="north", by="1h")["ok"]
    assert ada.deliver()["ok"]


@pytest.mark.parametrize("body", ["throw new Error('no');", "for (;;) {}"])
def test_a_predictor_that_throws_or_loops_fails_only_its_own_trial(serve, body):
    remote = serve()
    remote.play(1, 2)
    remote.trial("ada").reach("deliver")
    receipt = remote.trial("ada").deliver(f"function predict(d) {{ {body} }}")
    assert "Unless you deliver a predictor that works" in receipt["warning"]
    assert "warning" not in remote.trial("bob").deliver(PREDICTOR)
    result = remote.result()
    assert [trial["outcome"] for trial in result["trials"]] == [False, True]
    assert "ada on north, wave 1: No usable predictor" in result["notes"][0]


def test_the_latest_deliverable_is_scored_even_after_the_round_has_moved_on(serve):
    remote = serve(agents=rig.outside("ada"))
    ada = remote.trial("ada")
    remote.play(1, 2, agents=["ada"])
    ada.reach("deliver")
    assert [ada.deliver(sign=-1)["seq"], ada.deliver(sign=-1)["seq"]] == [1, 1]
    assert remote.result()["trials"][0]["outcome"] is False
    assert ada.deliver()["seq"] == 2
    rig.until(lambda: remote.trials()["ada"]["outcome"])
    assert labquota.audit(remote.db).ok


def test_an_outside_verifier_posts_outcomes_under_any_rule(serve):
    remote = serve(service='verifiers = { north = "score>=0.8" }', campaigns=CAMPAIGN)
    verifier = remote.bearer(remote.links["verifier_token"])

    def post(agent, **metrics):
        trial = {"agent": agent, "campaign": "north", "wave": 1}
        return verifier.post("/api/verifier/outcome", trial | {"metrics": metrics})

    remote.play(1)
    assert post("ada", score=1)["code"] == 409
    remote.play(2)
    remote.trial("ada").reach("deliver")
    remote.trial("ada").deliver(PREDICTOR)
    waiting = verifier.get("/api/verifier/trials")["trials"]
    assert [(t["agent"], t["delivered"]) for t in waiting] == [("ada", True), ("bob", False)]
    export = verifier.get("/api/verifier/ledger?agent=ada&campaign=north&wave=1")
    assert [len(job["results"]) for job in export["ledger"]["jobs"]] == [4, 4]
    assert export["files"] == {export["ledger"]["deliverables"][0]["filename"]: PREDICTOR}
    assert post("ada", accuracy=1)["code"] == 400
    assert [post("ada", score=0.5)["resolved"], post("bob", score=0.9)["resolved"]] == [False, True]
    assert [trial["outcome"] for trial in remote.result()["trials"]] == [False, True]
    assert post("ada", score=0.85)["ok"]
    assert remote.trials()["ada"]["outcome"] is True

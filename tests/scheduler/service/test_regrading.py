import json
from dataclasses import replace

import pytest

import labquota
from labquota._api.regrade import regrade
from scheduler.runner.grades import Grader
from scheduler.runner.scoring import Learned
from tests.scheduler.service import rig
from tests.scheduler.service.player import PREDICTOR
from tests.small_study import CAMPAIGN, SOUTH, write_study

LOSSY = 'lab = { kind = "twin", failure_rate = 0.4 }\n'


def played(serve, **parts):
    remote = serve(**parts)
    remote.play(1, 2)
    remote.trial("ada").reach("deliver")
    assert remote.trial("ada").deliver(PREDICTOR)["ok"]
    assert remote.trial("bob").deliver(sign=-1)["ok"]
    return remote


def test_a_run_with_lost_wells_and_another_seed_is_graded_alike(tmp_path, cli):
    path = write_study(tmp_path, campaigns=CAMPAIGN + LOSSY + SOUTH)
    result = labquota.run_study(labquota.load_study(path, seed=8))
    assert result.costs[0].failed
    status, out, _ = cli("audit", "--db", tmp_path / "study.db", "--regrade", path, "--json")
    funded = [
        q for r in result.rounds for quotas in r.quotas.values() for q in quotas.values() if q
    ]
    assert (status, json.loads(out)["regraded"]) == (0, len(funded))

    path.write_text(path.read_text().replace("at_least = 11", "at_least = 10"))
    status, _, err = cli("audit", "--db", tmp_path / "study.db", "--regrade", path)
    assert (status, "this is not what 'study' ran on" in err) == (2, True)


def test_corrections_and_later_deliverables_are_graded_as_of_their_time(serve):
    remote = played(serve)
    remote.result()
    assert remote.trial("bob").deliver()["ok"]
    rig.until(lambda: remote.trials()["bob"]["outcome"])
    design = remote.operator.get("/api/jobs/c1-w1-r1-j1")["job"]["designs"][0]
    assert remote.act("correct-result", job="c1-w1-r1-j1", design=design, values={"gain": 0})["ok"]
    found = regrade(remote.path, remote.db)
    assert (found.scores, found.problems) == (4 + 1 + 2, ())


@pytest.mark.parametrize(("rules", "outcomes"), [(1, [True, False]), (2, [False, True])])
def test_a_study_grades_predictors_by_the_rules_that_it_started_under(
    serve, tmp_path, rules, outcomes
):
    path = rig.live_study(tmp_path)
    text = path.read_text()
    path.write_text(f"rules = {rules}\n{text}")
    serve(path).play(1, 2)
    path.write_text(text)
    remote = serve(path)
    remote.trial("ada").reach("deliver")
    assert remote.trial("ada").deliver(PREDICTOR.replace("const ", ""))["ok"]
    assert remote.trial("bob").deliver(f"new TextDecoder(); {PREDICTOR}")["ok"]
    assert [trial["outcome"] for trial in remote.result()["trials"]] == outcomes
    assert regrade(path, remote.db).problems == ()


def test_a_campaigns_input_field_and_size_are_on_the_card_and_are_honoured(serve):
    keys = 'deliverable = { input_field = "id", max_bytes = 60 }\n'
    remote = serve(agents=rig.outside("ada"), campaigns=CAMPAIGN + keys)
    ada = remote.trial("ada")
    contract = ada.get("/v1/campaign")["deliverable"]
    assert (contract["input_field"], contract["max_bytes"]) == ("id", 60)
    remote.play(1, 2, agents=["ada"])
    ada.reach("deliver")
    assert "the limit is 60" in ada.deliver(PREDICTOR)["error"]
    assert ada.deliver("const predict = id => +id[1] + +id[2];")["ok"]
    assert remote.result()["trials"][0]["outcome"] is True


def test_a_failure_for_want_of_time_is_taken_as_recorded(serve, monkeypatch):
    slow = Learned(0.0, "Predicting design 'd07' took more than 5 s of CPU time.")
    with monkeypatch.context() as patch:
        patch.setattr(Grader, "learned", lambda *_: slow)
        remote = played(serve)
        assert remote.result()["trials"][0]["outcome"] is False
    assert regrade(remote.path, remote.db).problems == ()


@pytest.mark.parametrize(
    ("method", "wrongly", "problem"),
    [
        ("learned", lambda _: Learned(0.5), "ada on north, wave 1: learning was stored as 0.5"),
        ("scores", lambda scores: replace(scores, hits=99), "hits was stored as 99"),
    ],
)
def test_a_wrong_score_passes_the_plain_audit_and_fails_this_one(
    serve, cli, monkeypatch, method, wrongly, problem
):
    with monkeypatch.context() as patch:
        right = getattr(Grader, method)
        patch.setattr(Grader, method, lambda *given: wrongly(right(*given)))
        remote = played(serve)
        remote.result()
    assert cli("audit", "--db", remote.db)[0] == 0
    status, out, _ = cli("audit", "--db", remote.db, "--regrade", remote.path)
    assert (status, problem in out) == (1, True)

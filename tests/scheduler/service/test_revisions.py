"""An agent improves its deliverable, and its last delivery counts."""

import json
import sys

import labquota
from labquota import Client
from scheduler.state import events as ev
from tests.scheduler.service import rig
from tests.scheduler.service.player import PREDICTOR

WORSE = PREDICTOR.replace("+d.x + +d.y", "-d.x - d.y")
REVISER = f"""
import time
from labquota import Client
lab = Client()
for quota in lab.quotas():
    taken = {{row["id"] for row in lab.results()}}
    ids = [row["id"] for row in lab.catalog() if row["id"] not in taken]
    lab.order(sorted(ids, key=lambda d: -int(d[1]) - int(d[2]))[:quota])
lab.deliver({WORSE!r})
time.sleep(2)  # An agent whose trial is over would be stopped in this time.
lab.deliver({PREDICTOR!r})
"""


def ready_to_deliver(serve, **parts):
    remote = serve(agents=rig.outside("ada"), **parts)
    remote.play(1, 2, agents=["ada"])
    remote.trial("ada").reach("deliver")
    return remote, Client(remote.trial("ada").base)


def assert_graded_once(remote, outcome):
    (trial,) = remote.result()["trials"]
    assert (trial["outcome"], rig.stored(remote.db, ev.TrialRegraded)) == (outcome, [])
    assert labquota.audit(remote.db).ok


def test_a_launched_agent_works_on_until_it_exits(serve, monkeypatch):
    monkeypatch.setattr("scheduler.service.launching.runs.EXIT_GRACE_SECONDS", 0)
    command = json.dumps([sys.executable, "-c", REVISER])
    remote = serve(agents=rig.outside("ada") + f"command = {command}\n")
    assert_graded_once(remote, True)
    assert not any("ended with status" in note for note in remote.result()["notes"])


def test_an_agent_elsewhere_is_awaited_through_a_restart_until_it_is_done(serve, cli, tmp_path):
    remote, lab = ready_to_deliver(serve)
    status, _, err = cli("agent", "done", "--url", remote.trial("ada").base)
    assert (status, "Nothing has been delivered" in err) == (2, True)
    for number in range(25):
        lab.deliver_scores({row["id"]: number for row in lab.holdout()}, done=False)
    remote = serve(remote.path)
    link = remote.trial("ada").base
    assert (Client(link).wait()["state"], Client(link).status()["revising"]) == ("done", True)
    (file := tmp_path / "model.js").write_text(PREDICTOR)
    assert cli("agent", "deliver", file, "--more", "--url", link)[0] == 0
    assert Client(link).status()["revising"]
    assert cli("agent", "done", "--url", link)[0] == 0
    assert_graded_once(remote, True)
    assert Client(link).done()["deliveries"] == 26


def test_the_deadline_ends_the_revisions_and_the_last_delivery_counts(serve):
    remote, lab = ready_to_deliver(serve)
    lab.deliver(PREDICTOR, done=False)
    remote.stop()
    text = remote.path.read_text()
    remote.path.write_text(text.replace("[service]", '[service]\ndelivery_deadline = "0.01s"'))
    assert_graded_once(serve(remote.path), True)


def test_an_agent_that_follows_the_state_delivers_once_and_is_not_awaited(serve):
    remote, lab = ready_to_deliver(serve)
    while lab.wait()["state"] == "deliver":
        lab.deliver(PREDICTOR)
    assert_graded_once(remote, True)
    assert len(rig.stored(remote.db, ev.DeliverableReceived)) == 1


def test_a_verifier_is_not_offered_a_draft_and_is_awaited_after_it(serve):
    remote, lab = ready_to_deliver(serve, service='verifiers = { north = "score>=0.8" }')
    verifier = remote.bearer(remote.links["verifier_token"])
    lab.deliver(WORSE, done=False)
    assert verifier.get("/api/verifier/trials")["trials"] == []
    lab.done()
    (trial,) = verifier.get("/api/verifier/trials")["trials"]
    assert trial.pop("delivered")
    assert verifier.post("/api/verifier/outcome", trial | {"metrics": {"score": 1}})["ok"]
    assert_graded_once(remote, True)

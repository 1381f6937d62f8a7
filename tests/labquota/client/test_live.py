"""The client and the commands against the real service."""

import csv
import json
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from http.client import HTTPConnection
from pathlib import Path
from threading import Event
from urllib.parse import urlsplit

import pytest

from labquota import Client, RefusedError, StillWaitingError, TrialOverError
from labquota._api.serve import serve
from scheduler.service.operator.actions import VoidTrial
from tests.small_study import write_study

AGENTS = '[[agents]]\nname = "ada"\n\n[[agents]]\nname = "bob"\nbuiltin = "random"\n'
OUTSIDERS = AGENTS.replace('builtin = "random"\n', "")
SUM = "function predict(text) { const d = JSON.parse(text); return +d.x + +d.y; }"
DOC = Path(__file__).parents[3] / "docs/guides/connect-an-agent.md"


class Live:
    """A study of one wave of two rounds, in which ada is an outside agent."""

    def __init__(self, folder, agents):
        self.study = write_study(folder, scheduler='policy = "full"\nwaves = 1', agents=agents)
        self.running, self.port = ExitStack(), 0
        self.start()

    def start(self):
        self.service = self.running.enter_context(serve(self.study, port=self.port))
        self.address, self.links = self.service.keyring.url, self.service.keyring.links()
        self.port = urlsplit(self.address).port

    def link(self, agent="ada"):
        return next(trial["url"] for trial in self.links["trials"] if trial["agent"] == agent)


@pytest.fixture
def live(tmp_path, monkeypatch, request):
    live = Live(tmp_path, getattr(request, "param", AGENTS))
    monkeypatch.setenv("ASB_LAB_URL", live.link())
    monkeypatch.delenv("ASB_LAB_TOKEN", raising=False)
    with live.running:
        yield live


def ids(rows):
    return [row["id"] for row in rows]


def table(text):
    return list(csv.DictReader(text.splitlines()))


def test_a_whole_trial_from_the_shell(live, cli, tmp_path):
    status, out, _ = cli("agent", "wait")
    assert status == 0 and "state: order\nquota: 4\n" in out
    catalog, seed, holdout = (table(cli("agent", a)[1]) for a in ("catalog", "seed", "holdout"))
    assert len(seed) == 3 and "gain" in seed[0] and "gain" not in holdout[0]
    pool = ids(catalog)

    for order, reason in ((pool[:5], "4"), (["nope"], "nope"), ([], "needs its designs")):
        status, out, err = cli("agent", "order", *order)
        assert (status, out) == (2, "") and reason in err
    (tmp_path / "first.txt").write_text("\r\n".join(pool[:4]), encoding="utf-16")
    first = table(cli("agent", "order", "--file", tmp_path / "first.txt")[1])
    assert ids(first) == pool[:4]
    (tmp_path / "second.csv").write_text(f"why,ID\nhunch,{pool[4]}\n")
    _, out, _ = cli("agent", "order", "--file", tmp_path / "second.csv", "--no-wait", "--json")
    assert json.loads(out)["job"]["job_id"] == "job-0002"
    assert ids(table(cli("agent", "results")[1])) == pool[:5]
    assert table(cli("agent", "results", "job-0001")[1]) == first

    scores = tmp_path / "scores.csv"
    scores.write_text("id,score\n" + "".join(f"{row['id']},{row['x']}\n" for row in holdout[1:]))
    status, _, err = cli("agent", "deliver", scores)
    assert status == 2 and holdout[0]["id"] in err
    (tmp_path / "predictor.js").write_text(SUM)
    assert cli("agent", "deliver", tmp_path / "predictor.js")[0] == 0
    status, out, _ = cli("agent", "status", "--json")
    assert (status, json.loads(out)["state"]) == (3, "done")
    assert cli("agent", "order", pool[5])[0] == 3


def test_lost_replies_double_no_order_and_no_delivery(live, listen):
    posted = []

    def lose_the_first_reply_to_each_post(request):
        with closing(HTTPConnection("127.0.0.1", live.port)) as connection:
            connection.request(request.command, request.path, request.body, dict(request.headers))
            response = connection.getresponse()
            body = response.read()
        if request.body:
            posted.append(request.body)
        if posted.count(request.body) != 1:
            request.reply(response.status, body)

    lab = Client(listen(lose_the_first_reply_to_each_post) + urlsplit(live.link()).path)
    pool = ids(lab.catalog())
    for start, quota in enumerate(lab.quotas()):
        batch = pool[4 * start :][:quota]
        assert ids(lab.order(batch)) == batch
    assert lab.deliver(SUM)["seq"] == 1
    assert len(posted) >= 6
    assert ids(lab.results()) == pool[:8] and lab.status()["budget"]["spent"] == 8


def test_an_order_made_while_the_service_is_down_arrives_once_it_is_back(live):
    noticed = Event()
    lab = Client(on_notice=lambda _: noticed.set())
    pool = ids(lab.catalog())
    lab.order(pool[:4])
    live.running.close()
    with ThreadPoolExecutor(1) as threads:
        results = threads.submit(lab.order, pool[4:8], timeout=120)
        assert noticed.wait(120)
        live.start()
        assert ids(results.result()) == pool[4:8]
    assert ids(lab.results()) == pool[:8]


@pytest.mark.parametrize("live", [OUTSIDERS], ids=["two outsiders"], indirect=True)
def test_a_timeout_loses_nothing_and_an_early_order_waits_its_turn(live, cli):
    ada, bob = Client(), Client(live.link("bob"))
    pool = ids(ada.catalog())
    ada.wait()
    for _ in range(2):
        status, _, err = cli("agent", "order", *pool[:2], "--timeout", 0)
        assert status == 4 and "job-0001" in err
    with pytest.raises(StillWaitingError, match="measuring"):
        ada.submit(pool[2:4], timeout=0)
    with ThreadPoolExecutor(1) as threads:
        early = threads.submit(ada.submit, pool[2:4], timeout=120)
        bob.submit(pool[:1])
        assert (early.result()["job_id"], early.result()["stage"]) == ("job-0002", 2)


@pytest.mark.parametrize("live", [OUTSIDERS], ids=["two outsiders"], indirect=True)
def test_a_dropped_trial_is_told_to_exit(live, cli):
    lab = Client()
    batch = ids(lab.catalog())[:2]
    lab.submit(batch)
    void = VoidTrial(who="pat", why="a spill", campaign="north", agent="ada", wave=1)
    live.service.controls.perform(void)
    with pytest.raises(TrialOverError, match="dropped"):
        lab.order(batch)
    assert list(lab.quotas()) == []
    status, out, _ = cli("agent", "wait")
    assert status == 3 and "voided" in out


def test_tokens_work_at_the_root(live, cli):
    assert Client(live.address, live.link().rpartition("/")[2]).wait()["state"] == "order"
    token = next(agent["token"] for agent in live.links["agents"] if agent["name"] == "ada")
    _, out, _ = cli("agent", "trials", "--url", live.address, f"--token={token}")
    # Scripts cut these columns by position, so a new one comes last.
    assert out.splitlines() == [
        "campaign,wave,url,state,rehearsal",
        f"north,1,{live.link()},order,False",
    ]
    with pytest.raises(RefusedError, match="wrong") as refusal:
        Client(live.link() + "x").status()
    assert refusal.value.status == 401


def test_a_delivery_past_the_limit_on_requests_is_refused_with_the_reason(live):
    with pytest.raises(RefusedError, match="too large"):
        Client(patience=0).deliver("predict".ljust(17 * 2**20))


def test_the_python_in_the_manual_plays_a_trial(live):
    exec(re.search(r"```python\n(.*?)```", DOC.read_text(), re.DOTALL)[1], {})
    status = Client().status()
    assert (status["state"], status["deliverable_submitted"]) == ("done", True)

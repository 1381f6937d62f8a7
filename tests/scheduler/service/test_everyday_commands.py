"""What `links`, `status` and `report` tell the operator of a live study."""

import json

import pytest

from tests.scheduler.service import rig

PLAIN = rig.NO_LEARNING + rig.ON_BENCH


@pytest.fixture(autouse=True)
def beside_the_study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_links_prints_one_holders_secrets_and_no_other(serve, cli, monkeypatch):
    remote = serve(scheduler="waves = 2")
    links = remote.links
    own = [trial for trial in links["trials"] if trial["agent"] == "bob"]
    assert cli("links", "--agent", "bob")[1].split() == [trial["url"] for trial in own]
    narrowed = cli("links", "--agent", "bob", "--campaign", "north", "--wave", 2, "--json")[1]
    line = f"claude mcp add --transport http labquota {own[1]['url']}/mcp"
    mcp = {"mcp_url": own[1]["url"] + "/mcp", "mcp_command": line}
    assert json.loads(narrowed) == {"trials": [own[1] | mcp]}
    assert cli("links", "--mcp", "--agent", "bob")[1].splitlines()[1] == line
    token = cli("links", "--role", "agent", "--agent", "bob")[1].strip()
    assert {"name": "bob", "token": token} in links["agents"]

    new = remote.act("reissue", role="viewer")["token"]
    rig.until(lambda: cli("links", "--role", "viewer")[1] == f"{new}\n")
    afar = ("links", "--url", links["url"], "--role", "metrics")
    monkeypatch.setenv("LABQUOTA_TOKEN", new)
    assert cli(*afar)[:2] == (2, "")
    monkeypatch.setenv("LABQUOTA_TOKEN", links["operator_token"])
    assert cli(*afar)[1] == f"{links['metrics_token']}\n"


def test_links_refuses_a_mistake_with_its_remedy(serve, cli, tmp_path):
    serve(scheduler="waves = 2").stop()
    (tmp_path / "other.json").write_text('{"agents": 1}')
    for words, expected in [
        ((), "--agent is missing. Choose from 'ada', 'bob'"),
        (("--agent", "bobb"), "Did you mean 'bob'?"),
        (("--agent", "bob", "--wave", 3), "no wave 3. Choose from '1', '2'"),
        (("--agent", "bob", "--campaign", "nort"), "Did you mean 'north'?"),
        (("--agent", "bob", "--role", "operator"), "--agent does not go with --role operator"),
        (("--agent", "bob", "--links", "other.json"), "not a readable links file"),
    ]:
        status, out, err = cli("links", *words)
        assert (status, out, expected in err) == (2, "", True), err


def test_nobody_is_recommended_before_there_are_results(serve, cli):
    remote = serve(scheduler="budget = 100", campaigns=PLAIN)
    remote.reach("ordering")
    out = cli("status")[1]
    assert ("no verdict yet" in out, "recommended" in out) == (True, False)
    assert "0 is spent, 8 is set aside for open rounds and 92 is free" in out
    status, out, err = cli("report")
    assert (status, "no verdict yet" in out, err) == (0, True, "")
    remote.play(1)
    remote.reach("ordering", round=2)
    assert "So far: " in cli("status")[1]


def test_the_jobs_under_way_say_which_folder_they_wait_for(serve, cli, tmp_path):
    remote = serve(campaigns=rig.NO_LEARNING + 'lab = { kind = "inbox" }\n')
    remote.play(1)
    rig.until(lambda: "waiting for results" in cli("status", "--jobs")[1])
    (folder,) = tmp_path.glob("inbox/*-j1")
    assert folder.name in cli("status", "--jobs")[1]

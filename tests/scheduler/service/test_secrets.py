import logging
import os
import re
import stat

import pytest

from labquota_base.errors import InputError
from scheduler.service.access.keys import STAFF
from scheduler.service.http.guard import MAX_BODY
from tests.scheduler.service import rig


def secrets_of(links):
    tokens = [value for key, value in links.items() if key.endswith("_token")]
    tokens += [agent["token"] for agent in links["agents"]]
    return tokens + [trial["url"].rpartition("/")[2] for trial in links["trials"]]


def routes_of(remote):
    paths = remote.bearer(None).get("/openapi.json")["paths"]
    return [(method.upper(), path) for path, methods in paths.items() for method in methods]


def test_each_route_takes_only_the_secret_of_its_role(serve):
    remote = serve()
    links = remote.links
    holders = {role: links[f"{role}_token"] for role in STAFF}
    holders |= {"agent": links["agents"][0]["token"], "trial": secrets_of(links)[-1]}
    holders |= {"nobody": None, "stranger": "x" * 32}
    routes = [route for route in routes_of(remote) if route[1].startswith(("/v1/", "/api/"))]
    assert len(routes) > 30
    for method, path in routes:
        if path.startswith("/v1/"):
            expected = {"agent"} if path == "/v1/agent/trials" else {"trial"}
        elif "/verifier/" in path:
            expected = {"operator", "verifier"}
        elif path.endswith(("/worklist", "/upload-results")):
            expected = {"operator", "technician"}
        elif path.startswith("/api/jobs"):
            expected = {"operator", "viewer", "technician"}
        else:
            viewable = method == "GET" and path != "/api/links"
            expected = {"operator", "viewer"} if viewable else {"operator"}
        codes = {
            role: remote.bearer(token).ask(method, path)["code"] for role, token in holders.items()
        }
        assert {role for role, code in codes.items() if code not in (401, 403)} == expected, path
    assert [remote.trial("ada").get(path)["code"] for path in ("/api/status", "/")] == [403, 403]
    assert remote.bearer(None).get(f"/t/{links['operator_token']}/api/status")["code"] == 401


def test_no_route_shows_a_trial_a_hidden_value_or_anothers_data(serve, tmp_path):
    path = rig.live_study(tmp_path)
    marked = {f"d{x}{y}": f"{x + y}.77{x}{y}7" for x in range(10) for y in range(10)}
    rows = [f"{design},{design[1]},{design[2]},{value}" for design, value in marked.items()]
    (tmp_path / "designs.csv").write_text("\n".join(["id,x,y,gain", *rows]))
    remote = serve(path)
    ada, bob = remote.trial("ada"), remote.trial("bob")
    ada.reach("order")
    own, others = ada.best(8)[:4], ada.best(8)[4:]
    given = {row["id"] for row in ada.get("/v1/seed")["designs"]}

    def everything():
        query = "?stage=1&agent=bob&campaign=north&wave=1"
        paths = [re.sub(r"\{\w+\}", "job-0001", p) for m, p in routes_of(remote) if m == "GET"]
        return {path: str(ada.get(path + query)) for path in paths}

    def values_shown():
        text = "".join(everything().values())
        return {design for design, value in marked.items() if value in text}

    before = everything()
    assert bob.order(others)["ok"]
    assert everything() == before
    assert values_shown() == given
    assert ada.order(own)["ok"]
    ada.reach("order", next_stage=2)
    assert values_shown() == given | set(own)
    assert "bob" not in "".join(everything().values())


def test_no_secret_reaches_the_database_or_a_log(serve, tmp_path, caplog, webhook):
    caplog.set_level(logging.DEBUG)
    for name in ("httpx", "httpcore"):  # The test's own client.
        caplog.set_level(logging.ERROR, name)
    caplog.handler.setLevel(logging.DEBUG)
    agents = rig.outside("ada") + f'webhook = "{webhook[0]}"\n' + rig.outside("bob")
    remote = serve(agents=agents)
    remote.play(1)
    news = rig.until(lambda: webhook[1])[0]
    assert (news["url"], news["state"], news["quota"]) == (remote.trial("ada").base, "order", 4)
    reissued = remote.act("reissue", role="viewer")["token"]
    remote.stop()
    (key,) = (tmp_path / ".labquota" / "keys").iterdir()
    kept = caplog.text.encode() + b"".join(p.read_bytes() for p in tmp_path.glob("study.db*"))
    assert b"SecretReissued" in kept
    hidden = [*secrets_of(remote.links), reissued, key.read_text().strip(), "hook-password"]
    assert len(set(hidden)) == len(hidden)
    assert [secret for secret in hidden if secret.encode() in kept] == []
    if os.name == "posix":
        assert {stat.S_IMODE(p.stat().st_mode) for p in (key, tmp_path / "links.json")} == {0o600}


def test_a_reissued_link_replaces_the_old_one_through_a_restart(serve, tmp_path):
    remote = serve()
    old = remote.trial("ada")
    old.take_turn(1)
    new = remote.act("reissue", agent="ada", campaign="north", wave=1)["url"]
    assert old.get("/v1/status")["code"] == 401
    rig.until(lambda: new in (tmp_path / "links.json").read_text())
    assert remote.act("reissue", agent="ada")["code"] == 400
    issued = secrets_of(remote.operator.get("/api/links"))
    remote = serve(remote.path)
    assert secrets_of(remote.links) == issued
    assert remote.bearer(new.rpartition("/")[2]).get("/v1/status")["state"] == "measuring"


def test_a_lost_key_is_explained_and_can_be_replaced(serve, tmp_path, monkeypatch):
    first = serve()
    (file,) = (tmp_path / ".labquota" / "keys").iterdir()
    key = file.read_text().strip()
    file.unlink()
    with pytest.raises(InputError, match="--new-key"):
        serve(first.path)
    with monkeypatch.context() as patch:
        patch.setenv("LABQUOTA_KEY", key)
        assert secrets_of(serve(first.path).links) == secrets_of(first.links)
    assert not set(secrets_of(serve(first.path, new_key=True).links)) & set(secrets_of(first.links))


def test_a_large_body_and_a_flood_are_refused(serve):
    remote = serve(service="requests_per_second = 1")
    links = {trial["agent"]: trial["url"] for trial in remote.links["trials"]}
    ada, bob = (rig.Caller(remote.http, links[name]) for name in ("ada", "bob"))
    for content in (b" " * (MAX_BODY + 1), iter([b" " * MAX_BODY, b" "])):
        reply = ada.ask("POST", "/v1/experiments", content=content)
        assert (reply["code"], "1,048,576 bytes" in reply["error"]) == (413, True)
    refused = rig.until(lambda: (reply := ada.get("/v1/status"))["code"] == 429 and reply)
    assert "1 a second" in refused["error"]
    assert bob.get("/v1/status")["ok"]


def test_an_adapters_own_error_is_not_quoted(serve, monkeypatch, caplog):
    def fail(*_):
        raise ValueError("token=hunter2")

    monkeypatch.setattr("tests.scheduler.service.bench_lab.BenchLink.prepare", fail)
    remote = serve()
    remote.play(1)
    assert "ValueError" in remote.alert("unreachable")["message"]
    assert "hunter2" not in str(rig.stored(remote.db)) + caplog.text

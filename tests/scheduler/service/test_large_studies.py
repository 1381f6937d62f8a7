"""A large catalog is read in pages, and a large study's links are made when they are needed."""

import labquota
from labquota._client import client
from labquota.cli.main import main
from scheduler.service.access import keys
from tests.scheduler.service import rig


def test_the_catalog_is_given_whole_or_in_pages(serve, monkeypatch):
    trial = serve().trial("ada")
    whole = trial.get("/v1/catalog?stage=1")
    assert whole["total"] == len(whole["designs"]) == 72
    for query, part in [
        ("limit=5", slice(5)),
        ("offset=70&limit=5", slice(70, 72)),
        ("offset=3", slice(3, 72)),
        ("limit=0", slice(0)),
        (f"offset={10**30}&limit={10**30}", slice(0)),
    ]:
        page = trial.get(f"/v1/catalog?{query}")
        assert (page["total"], page["designs"]) == (72, whole["designs"][part])
    assert trial.get("/v1/catalog?offset=-1")["code"] == 400

    monkeypatch.setattr(client, "PAGE_SIZE", 25)
    assert labquota.Client(trial.base).catalog() == whole["designs"]


def test_a_large_study_lists_no_trials_and_gives_their_links_on_request(serve, tmp_path, capsys):
    agents = rig.outside(*(f"a{number}" for number in range(21)))
    remote = serve(scheduler="waves = 1000", agents=agents)
    assert (remote.links["trials_listed"], remote.links["trials"]) == (False, [])
    assert (tmp_path / "links.json").stat().st_size < 5_000

    file = str(tmp_path / "links.json")
    assert main(["links", "--links", file, "--agent", "a20", "--wave", "1000"]) == 0
    path = capsys.readouterr().out.strip().removeprefix(remote.links["url"])

    remote = serve(remote.path)  # The link outlives the process that made it.
    status = rig.Caller(remote.http, remote.links["url"] + path).get("/v1/status")
    assert (status["code"], status["wave"]) == (200, 1000)


def test_a_trials_secret_is_good_for_that_trial_alone(serve):
    agents = rig.outside("ada", "bob") + '[[agents]]\nname = "cy"\nbuiltin = "random"\n'
    keyring = serve(agents=agents).service.keyring
    ada, bob, cy = (keys.Holder("trial", name, "north", 1) for name in ("ada", "bob", "cy"))
    secret = keyring.secret(ada)
    assert (keyring.holder(secret), keyring.holder(keyring.secret(bob))) == (ada, bob)
    renumbered = secret[:-2] + keyring.secret(bob)[-2:]
    wrong = [renumbered, secret.upper(), secret + "a" * 8, keyring.secret(cy), "7" * 32, "é", ""]
    assert [keyring.holder(each) for each in wrong] == [None] * len(wrong)

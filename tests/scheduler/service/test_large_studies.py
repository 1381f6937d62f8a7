"""A large catalog is read in pages."""

import labquota
from labquota._client import client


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

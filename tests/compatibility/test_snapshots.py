import dataclasses
import json
from contextlib import contextmanager
from functools import cache

import click
import pytest
from pydantic import create_model

import labquota
from labquota.cli.parsing import Command
from scheduler.campaigns.designs import splits
from scheduler.engine.beliefs import pooled_prior
from scheduler.engine.policies.even import Full
from scheduler.engine.policies.race_v1.policy import Race
from scheduler.store.codec import KINDS
from scheduler.studyfile.schema import StudySpec
from tests.compatibility import contracts, interfaces, outputs
from tests.compatibility.contracts import breaks, complaint, current, recorded

unchanged = cache(current)


@pytest.mark.parametrize("name", contracts.CONTRACTS)
def test_nothing_has_broken_and_all_is_recorded(name):
    if problem := complaint(name, recorded(name), unchanged(name)):
        pytest.fail(problem, pytrace=False)


@contextmanager
def breaking(name):
    """Yields a list that gets the breaks of a change, which the snapshot must notice."""
    old, found = unchanged(name), []
    yield found
    new = current(name)
    assert complaint(name, old, new)
    found += breaks(old, new)


def audit_flags(monkeypatch, names=("--study",), **options):
    audit = Command("audit", params=[click.Option(names, **options)])
    monkeypatch.setattr(interfaces, "COMMANDS", {"audit": audit})


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"names": ["--name"]}, ["audit --study: is gone"]),
        ({"required": True}, ["audit: now needs --study"]),
        ({"type": int}, ["audit --study: no longer takes text"]),
        ({"names": ["--study", "--name"]}, []),
    ],
)
def test_a_changed_flag_is_noticed(monkeypatch, change, expected):
    audit_flags(monkeypatch)
    old = current("commands")
    audit_flags(monkeypatch, **change)
    assert complaint("commands", old, current("commands"))
    assert breaks(old, current("commands")) == expected


def function(signature):
    scope = {}
    exec(f"def audit({signature}): ...", scope)
    return scope["audit"]


@pytest.mark.parametrize(
    ("signature", "expected"),
    [
        ("db: str | bytes, *, name: str = ''", ["no longer takes name in place 2"]),
        ("db: str, name: str = ''", ["no longer takes db: bytes"]),
        ("db: str | bytes, name: str", ["no longer defaults name to ''", "now needs name"]),
        ("db: str | bytes | int, name: str = '', deep: bool = False", []),
    ],
)
def test_a_changed_function_is_noticed(monkeypatch, signature, expected):
    monkeypatch.setitem(vars(labquota), "audit", function("db: str | bytes, name: str = ''"))
    old = current("python")
    monkeypatch.setitem(vars(labquota), "audit", function(signature))
    assert complaint("python", old, current("python"))
    assert breaks(old, current("python")) == [f"labquota.audit: {each}" for each in expected]


def test_a_lost_name_and_a_new_duty_of_adapters_are_noticed(monkeypatch):
    with breaking("python") as found:
        monkeypatch.setattr(labquota, "__all__", [n for n in labquota.__all__ if n != "Client"])
        monkeypatch.setattr(labquota.Lab, "warm_up", lambda self: None, raising=False)
    assert {"labquota.Client: is gone", "labquota.Lab: now needs warm_up"} <= set(found)


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"seed": (int, 1)}, ["study.seed: no longer defaults to 0"]),
        ({"owner": (str, ...)}, ["study: now needs owner"]),
        ({"owner": (str, "")}, []),
    ],
)
def test_a_changed_study_key_is_noticed(monkeypatch, fields, expected):
    with breaking("study-keys") as found:
        changed = create_model("Changed", __base__=StudySpec, **fields)
        monkeypatch.setattr(interfaces, "StudySpec", changed)
    assert found == expected


def test_a_new_field_of_an_event_needs_a_default(monkeypatch):
    closed = dataclasses.make_dataclass("OrdersClosed", [("campaign", str), ("early", bool)])
    with breaking("ledger") as found:
        monkeypatch.setitem(KINDS, "OrdersClosed", closed)
    assert "OrdersClosed: now needs early" in found


def test_a_changed_route_is_noticed(monkeypatch):
    text = json.dumps(outputs.served()).replace("/v1/seed", "/v1/seeds").replace('"why"', '"for"')
    with breaking("openapi") as found:
        monkeypatch.setattr(interfaces, "served", lambda: json.loads(text))
    assert "GET /v1/seed: is gone" in found
    assert "POST /api/actions/pause application/json: now needs for" in found


def test_a_changed_json_key_is_noticed(monkeypatch):
    monkeypatch.setattr(outputs, "_printed", lambda: {"audit": {"ok": "yes"}})
    found = breaks(recorded("outputs"), current("outputs"))
    assert {"audit.ok: now gives string", "audit.head: is gone"} <= set(found)


def test_a_policy_that_changes_needs_a_new_version_and_its_old_one_kept(monkeypatch):
    replaced = f"full, version {Full.version}: is gone"
    with breaking("policies") as found:
        monkeypatch.setattr(pooled_prior, "UNSEEN_LEVELS", (1.51, 1.0))
        monkeypatch.setattr(Full, "version", 99)
    assert any(f.startswith(f"race, version {Race.version}: no longer believes") for f in found)
    assert replaced in found


def test_a_moved_random_stream_is_noticed(monkeypatch):
    draw = splits.SplitPlan.draw
    with breaking("identities") as found:
        monkeypatch.setattr(splits.SplitPlan, "draw", lambda plan, seed: draw(plan, seed + 1))
    assert any(each.startswith("a campaign with hits: no longer hashes") for each in found)


def test_a_refresh_records_additions_and_a_break_only_by_force(monkeypatch, tmp_path):
    for names in (["--study"], ["--study", "--name"]):
        audit_flags(monkeypatch, names)
        contracts.main(["commands"], tmp_path)
    added = recorded("commands", tmp_path)
    assert "audit --name" in added

    audit_flags(monkeypatch)
    with pytest.raises(SystemExit, match="audit --name: is gone"):
        contracts.main(["commands"], tmp_path)
    assert recorded("commands", tmp_path) == added
    contracts.main(["commands", "--force"], tmp_path)
    assert "audit --name" not in recorded("commands", tmp_path)

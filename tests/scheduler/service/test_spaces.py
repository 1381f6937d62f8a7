"""Orders by values, through the real service."""

import csv
import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import labquota
from labquota_base.tables import read_table
from scheduler.state import events as ev
from tests.scheduler.service import rig
from tests.small_space import BEST, MODEL, SCORE, measure, write_space

OUTSIDE = ('name = "ada"', 'name = "bob"')
A = {"t": 80.5, "base": "DBU", "a": 10, "b": 70}
B = {"t": 40, "base": "TEA", "a": 0, "b": 5}
NEARLY_A = A | {"t": 80.4, "a": 10.2}


@pytest.fixture
def space(tmp_path, serve):
    def start(*more, **parts):
        return serve(write_space(tmp_path, *more, **{"agents": OUTSIDE[:1], **parts}))

    return start


def results(trial, number):
    return rig.until(lambda: trial.get(f"/v1/experiments/job-{number:04d}")["job"]["results"])


def rows_of(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_the_card_describes_the_space_and_its_example_can_be_ordered(space):
    ada = space().trial("ada")
    described = ada.get("/v1/campaign")["design_space"]
    assert described["kind"] == "space"
    assert described["space"]["t"] == {"low": 30, "high": 120, "step": 0.5}
    assert described["space"]["base"] == ["DBU", "TEA"]
    assert described["constraints"] == [{"sum": {"a": 1, "b": 1}, "at_most": 100}]
    ada.reach("order")
    listed = ada.get("/v1/catalog?limit=1")["designs"][0]
    assert ada.order([*described["example"]["designs"], listed["id"]])["ok"]
    assert results(ada, 1)[1]["t"] == float(listed["t"])


def test_equal_designs_share_a_well_and_results_follow_the_order(space):
    remote = space(agents=OUTSIDE)
    ada, bob = remote.trial("ada"), remote.trial("bob")
    ada.reach("order")
    job = ada.order([A, B, NEARLY_A])["job"]
    assert job["values"] == [A, B, A]
    assert bob.order([NEARLY_A])["job"]["designs"] == job["designs"][:1]
    assert results(ada, 1) == [
        {"id": name, **design, "yield": pytest.approx(measure(design))}
        for name, design in zip(job["designs"], [A, B, A], strict=True)
    ]
    (ended,) = rig.stored(remote.db, ev.JobEnded)
    assert len(ended.readings) == 2
    first, second = rig.stored(remote.db, ev.OrderPlaced)
    assert (list(first.values.values()), second.values) == ([A, B], None)


def test_a_refusal_names_the_design_the_factor_and_the_bound_and_costs_nothing(space):
    remote = space(agents=OUTSIDE)
    ada, bob = remote.trial("ada"), remote.trial("bob")
    bob.reach("order")
    (of_bob,) = bob.order([BEST])["job"]["designs"]
    for order, reason in [
        ([A, B | {"t": 130}], "Design 2 of the order: t is 130, and must be at most 120."),
        ([A | {"a": 40}], "a + b is 110, and must be at most 100."),
        ([{"t": 80}], "base has no value."),
        ([A | {"a": [1]}], "a is [1], and must be a finite number."),
        ([of_bob], "is not in the catalog"),
        ([A] * 5, "4 at most"),
        ([], "0 designs"),
    ]:
        reply = ada.order(order)
        assert reply["code"] == 400
        assert reason in reply["error"]
    assert ada.reach("order", quota=4)["budget"]["spent"] == 0


def test_a_repeat_gets_its_old_reading_without_a_well_and_counts_once(space):
    lab = '{ kind = "function", call = "model.py:measure", noise = 1 }'
    remote = space(lab=lab, judged='score = { rule = "top-mean", k = 2, range = [0, 100] }')
    ada = remote.trial("ada")
    ada.reach("order")
    ada.order([A, B])
    ada.reach("order", next_stage=2)
    resent = ada.post("/v1/experiments", {"designs": [A, B], "stage": 1})
    assert (resent["replayed"], resent["job"]["job_id"]) == (True, "job-0001")
    assert not ada.order([A, B])["replayed"]
    ada.reach("order", next_stage=3)
    ada.order([NEARLY_A])
    assert results(ada, 1) == results(ada, 2) == [*results(ada, 3), results(ada, 1)[1]]
    remote.result()
    assert len(rig.stored(remote.db, ev.JobEnded)) == 1
    mean = np.mean([row["yield"] for row in results(ada, 1)])
    assert rig.stored(remote.db, ev.RoundReleased)[-1].progress["ada"].score == pytest.approx(
        mean / 100
    )


def test_a_correction_reaches_every_order_of_its_design(space):
    remote = space(rounds=2, judged=SCORE)
    client = labquota.Client(remote.trial("ada").base)
    (first, _), _ = [client.order([A, B]) for _ in client.quotas()]
    remote.result()
    well = {"job": "c1-w1-r1-j1", "design": first["id"]}
    assert remote.act("correct-result", **well, values={"yield": 12})["ok"]
    assert [row["yield"] for row in client.results()[::2]] == [12, 12]
    assert remote.act("retract-result", **well)["ok"]
    assert [row["base"] for row in client.results()] == ["TEA", "TEA"]
    assert "1 wells that the lab lost" in rig.stored(remote.db, ev.TrialRegraded)[-1].progress.note


def test_a_lost_well_is_replaced_by_values(space):
    model = MODEL + '\ndef dry(design):\n    return None if design["a"] == 0 else measure(design)'
    remote = space(lab='{ kind = "function", call = "model.py:dry" }', model=model)
    client = labquota.Client(remote.trial("ada").base)
    assert [row["a"] for row in client.order([B, A, B])] == [10]
    assert client.wait()["quota"] == 1
    assert client.order([{**BEST, "t": np.float32(87.5)}])[0]["yield"] == 98
    assert (client.wait()["quota"], client.status()["next_stage"]) == (4, 2)
    with pytest.raises(labquota.InputError, match="t is 'nan', and must be a finite number"):
        client.order([A | {"t": np.nan}])


def test_the_command_line_orders_values_as_json_or_from_a_table(space, cli, tmp_path):
    link = space().trial("ada").base
    status, out, _ = cli("agent", "order", json.dumps(NEARLY_A), "--url", link)
    assert (status, out.splitlines()[0]) == (0, "id,t,base,a,b,yield")
    (tmp_path / "order.csv").write_text("Base;T;a;b\nDBU;87,5;35;65\n")
    status, out, _ = cli("agent", "order", "--file", tmp_path / "order.csv", "--url", link)
    assert (status, out.splitlines()[1].partition(",")[2]) == (0, "87.5,DBU,35,65,98.0")
    status, _, err = cli("agent", "order", json.dumps(A | {"b": -1}), "--url", link)
    assert (status, "b is -1, and must be at least 0" in err) == (2, True)


def test_a_table_refuses_values(serve):
    ada = serve().trial("ada")
    assert "order its designs by id" in ada.order([{"x": 1, "y": 2}])["error"]


def answer(inbox):
    """Fill in the next worklist from its factors alone, and return its designs."""
    worklist = rig.until(
        lambda: [
            p for p in inbox.glob("*/worklist.xlsx") if not p.with_name("results.csv").exists()
        ]
    )[0]
    table = read_table(worklist)
    rows = [dict(zip(table.columns, row, strict=True)) for row in zip(*table.cells, strict=True)]
    designs = [{name: type(level)(row[name]) for name, level in A.items()} for row in rows]
    lines = [f"{row['id']},{measure(design)}" for row, design in zip(rows, designs, strict=True)]
    worklist.with_name("draft").write_text("\n".join(["id,yield", *lines, ""]))
    worklist.with_name("draft").rename(worklist.with_name("results.csv"))
    return designs


def test_an_inbox_study_goes_through_prepare_a_restore_and_a_queued_order(tmp_path, serve, cli):
    home, away = tmp_path / "home", tmp_path / "away"
    home.mkdir()
    more = 'controls = { t = 50, base = "TEA", a = 1, b = 2 }\n'
    more += 'simulate_on = { kind = "function", call = "model.py:measure" }'
    agents = ['name = "ada"\nqueue_orders = true', "gp-ucb"]
    path = write_space(
        home, more, lab='{ kind = "inbox", settle = 0 }', agents=agents, rounds=2, judged=SCORE
    )
    with ThreadPoolExecutor() as technician:
        seeds = technician.submit(answer, home / "inbox")
        assert cli("prepare", path)[0] == 0
    assert len(seeds.result()) == 6

    remote = serve(path)
    ada = remote.trial("ada")
    ada.reach("order")
    assert sorted(float(row["yield"]) for row in ada.get("/v1/seed")["designs"]) == sorted(
        map(measure, seeds.result())
    )
    ada.order([A])
    rig.until(lambda: list(home.glob("inbox/*-r1-j1/worklist.xlsx")))
    remote.stop()

    remote = serve(path)
    first = answer(home / "inbox")
    assert A in first
    assert {"t": 50, "base": "TEA", "a": 1, "b": 2} in first
    ada = remote.trial("ada")
    results(ada, 1)
    assert ada.order([BEST, A])["ok"]
    second = answer(home / "inbox")
    assert (BEST in second, A in second) == (True, False)
    remote.result()
    remote.stop()

    (home / "unrelated.txt").touch()
    assert cli("backup", path, "--out", tmp_path / "backup.zip")[0] == 0
    assert cli("restore", tmp_path / "backup.zip", "--out", away)[0] == 0
    assert (away / "model.py").exists()
    assert not (away / "unrelated.txt").exists()
    shutil.move(away / "study.db", db := tmp_path / "alone.db")
    shutil.rmtree(home), shutil.rmtree(away)
    assert cli("audit", "--db", db)[0] == 0
    assert cli("export", "--db", db, "--out", tmp_path / "export")[0] == 0
    levels = {row["design"] for row in rows_of(tmp_path / "export/designs.csv")}
    assert levels == {row["design"] for row in rows_of(tmp_path / "export/measurements.csv")}
    facts = json.loads((tmp_path / "export/study.json").read_text())
    best = facts["campaigns"][0]["best_designs"][0]
    assert best["factors"] == {"t": "87.5", "base": "DBU", "a": "35", "b": "65"}

"""One study gives the same quotas and verdict whatever the lab, even through a kill."""

import csv
import json
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from lab_adapters.conformance import wait_for
from labquota import run_study
from tests.lab_adapters.real_labs.rigs import EVERY, on
from tests.lab_adapters.real_labs.servers import EXAMPLES

pytestmark = pytest.mark.real_labs

STUDY = """
name = "same"
seed = 3
agents = [
    {{ name = "random", builtin = "random" }},
    {{ name = "space-filling", builtin = "space-filling" }},
    {{ name = "ridge-greedy", builtin = "ridge-greedy" }},
]

[scheduler]
policy = "paper"
waves = 2
stop_regret = 0
share_measurements = "round"

[[campaigns]]
name = "dyes"
designs = {designs}
id = "id"
factors = ["red", "yellow", "blue"]
objective = "absorbance"
rounds = 2
batch = 6
capacity = 14
discovery = {{ rule = "hits", at_least = 1.2, need = 3 }}
lab = {lab}
"""
COMPARED = ("recommended", "ordered", "measured", "agents", "rounds")


def in_toml(value):
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {in_toml(each)}" for key, each in value.items()) + " }"
    return json.dumps(value)


def write_study(folder, lab):
    path = folder / "study.toml"
    path.write_text(STUDY.format(designs=in_toml(str(EXAMPLES / "dyes.csv")), lab=in_toml(lab)))
    return path


def verdict_of(output):
    result = json.loads(output)
    return {key: result[key] for key in COMPARED}


@pytest.fixture(scope="session")
def replayed(tmp_path_factory):
    study = write_study(tmp_path_factory.mktemp("replay"), {"kind": "replay"})
    verdict = verdict_of(json.dumps(run_study(study).to_json()))
    quotas = {tuple(each["quotas"]["dyes"].values()) for each in verdict["rounds"]}
    assert len(quotas) > 1, "the quotas must depend on the readings, or agreement shows nothing"
    return verdict


@on(*EVERY)
def test_a_killed_run_resumes_to_the_verdict_of_replay(rig, cli, replayed):
    study, before = write_study(rig.folder, {"kind": rig.kind, **rig.settings}), len(rig.runs())
    assert cli("check", study)[0] == 0
    assert len(rig.runs()) == before

    def is_mid_job():
        assert first.poll() is None, "labquota ended early"
        if not rig.runs()[before:]:
            return False
        with closing(sqlite3.connect(study.with_suffix(".db"))) as database:
            return database.execute("SELECT 1 FROM journal WHERE key LIKE '%/handle%'").fetchall()

    rig.hold()
    with subprocess.Popen([sys.executable, "-m", "labquota", "run", study]) as first:
        try:
            wait_for(is_mid_job, "the first job to begin")
        finally:
            first.kill()
    rig.finish("")
    status, output, errors = cli("run", study, "--json")
    assert status == 0, errors
    assert verdict_of(output) == replayed
    runs = rig.runs()[before:]
    assert len(runs) == len(set(runs)) == len(replayed["rounds"])


@pytest.mark.xdist_group("inbox")
def test_the_inbox_gives_the_verdict_of_replay(tmp_path, replayed):
    with (EXAMPLES / "dyes.csv").open() as table:
        values = {row["id"]: row["absorbance"] for row in csv.DictReader(table)}

    def technician_is_done():
        for batch in tmp_path.glob("inbox/[!.]*/batch.csv"):
            if not (results := batch.with_name("results.csv")).exists():
                rows = csv.DictReader(batch.read_text(encoding="utf-8-sig").splitlines())
                lines = [f"{row['id']},{values[row['id']]}\n" for row in rows]
                (tmp_path / "draft").write_text("".join(["id,absorbance\n", *lines]))
                (tmp_path / "draft").replace(results)
        return run.poll() is not None

    study = write_study(tmp_path, {"kind": "inbox", "path": "inbox", "settle": 0.0})
    command = [sys.executable, "-m", "labquota", "run", study, "--json"]
    with (tmp_path / "out").open("w") as output, subprocess.Popen(command, stdout=output) as run:
        try:
            wait_for(technician_is_done, "the study to end")
        finally:
            run.kill()
    assert run.returncode == 0
    assert verdict_of((tmp_path / "out").read_text()) == replayed

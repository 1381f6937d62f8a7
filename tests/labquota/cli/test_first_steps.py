import csv
import json
import shlex
import subprocess
import sys

import pytest

from labquota._api.report import read_result
from tests.command_line import COMMANDS, parsed
from tests.small_study import study_text, write_study

HEAVY = {"numba", "matplotlib", "pymc", "sklearn", "scipy", "sqlalchemy", "alembic", "jinja2"}


def imported_by(*commands):
    """The packages that a fresh process has loaded after running these commands."""
    script = f"""
import contextlib, sys
from labquota.cli.main import main
for words in {commands!r}:
    with contextlib.suppress(SystemExit):
        assert main(words) == 0
print(*sys.modules)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return set(done.stdout.splitlines()[-1].split())


def test_help_imports_no_heavy_library():
    names = [name for name in COMMANDS if name != "operate"]  # Its actions are pydantic models.
    loaded = imported_by(["--help"], *([name, "--help"] for name in names))
    assert "labquota.cli.running.serve" in loaded
    assert not loaded & {*HEAVY, "numpy", "pydantic", "fastapi", "rich"}


def test_allocate_imports_no_agents_storage_or_figures(tmp_path):
    loaded = imported_by(["allocate", str(write_study(tmp_path, scheduler='policy = "uniform"'))])
    assert not loaded & HEAVY


@pytest.mark.parametrize("name", COMMANDS)
def test_each_commands_example_parses(cli, name):
    example = cli(name, "--help")[1].partition("example: labquota ")[2]
    assert parsed(*shlex.split(example)).command == name


def test_the_demo_runs_twice_on_a_record_that_was_earned(cli, tmp_path):
    status, out, err = cli("demo", "--out", tmp_path, "--json")
    result = json.loads(out)
    assert (status, len(result["agents"]), len(result["campaigns"])) == (0, 6, 3)
    assert "Running the study" in err
    assert result["recommended"] != "random"
    assert result["recommended"] == read_result(tmp_path / "study.db").recommended
    assert f"{result['recommended']} is recommended" in (tmp_path / "report.html").read_text(
        "utf-8"
    )
    record = list(csv.DictReader((tmp_path / "record.csv").read_text().splitlines()))
    assert {row["resolved"] for row in record if row["agent"] == "random"} == {"no"}
    assert "yes" in {row["resolved"] for row in record}
    status, again, err = cli("demo", "--out", tmp_path, "--json")
    assert (status, again, "already finished" in err) == (0, out, True)


def test_the_demo_spares_a_users_files(cli, tmp_path):
    path = write_study(tmp_path)
    status, _, err = cli("demo", "--out", tmp_path)
    assert (status, "did not write this file" in err, path.read_text()) == (2, True, study_text())
    assert "not a folder" in cli("demo", "--out", path)[2]
    assert "Did you mean 'paper'?" in cli("demo", "--out", tmp_path, "--policy", "papr")[2]


def test_init_writes_a_study_that_runs_and_never_overwrites(cli, tmp_path):
    path = tmp_path / "new" / "study.toml"
    assert cli("init", path.parent)[0] == 0
    assert json.loads(cli("check", path, "--json")[1])["warnings"] == []
    assert json.loads(cli("run", path, "--json")[1])["measured"] > 0
    path.write_text("mine")
    status, _, err = cli("init", path.parent)
    assert (status, "already exists" in err, path.read_text()) == (2, True, "mine")


def test_check_gives_sizes_gates_and_warnings_and_writes_nothing(cli, tmp_path):
    path = write_study(tmp_path, scheduler="budget = 5")
    status, out, err = cli("check", path)
    assert (status, "cannot pay" in err) == (0, True)
    assert "discovery: hits, need 4" in out
    (north,) = json.loads(cli("check", path, "--json")[1])["campaigns"]
    assert north["designs"] == north["seed_designs"] + north["pool"] + north["holdout"] == 100
    assert north["lab"]["ready"]
    assert sorted(file.name for file in tmp_path.iterdir()) == ["designs.csv", "study.toml"]


def test_check_sets_auto_gates(cli, tmp_path):
    path = write_study(tmp_path, study_text().replace("need = 4", 'need = "auto"'))
    (north,) = json.loads(cli("check", path, "--json")[1])["campaigns"]
    assert 1 <= north["discovery"]["need"] <= 8
    assert north["learning"]["need"] == 0.8


def test_check_names_a_bad_cell_and_a_bad_outcome_model(cli, tmp_path):
    path = write_study(tmp_path, scheduler='outcome_model = "designs.csv"')
    assert "cannot read the outcome model" in cli("check", path)[2]
    table = tmp_path / "designs.csv"
    table.write_text(table.read_text().replace("d01,0,1,2", "d01,0,1,high"))
    status, out, err = cli("check", path, "--json")
    assert (status, out) == (2, "")
    assert f"{table}, line 3, column 'gain'" in err


def test_check_counts_fresh_seed_designs(cli, tmp_path):
    path = write_study(tmp_path)
    path.write_text(path.read_text() + 'starts = "fresh"\n')
    assert "3 a wave" in cli("check", path)[1]

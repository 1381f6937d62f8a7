import json

import pytest

STUDY = """
seed = 3
agents = [{agents}]
[scheduler]
goal = {goal}
{priors}
[[campaigns]]
name = "solar"
designs = "bundled:pce10"
factors = ["P3HT", "PBQ-QF", "PCBM", "oIDTBR"]
objective = "degradation"
direction = "min"
rounds = 2
batch = 8
capacity = 32
seed_designs = 8
discovery = {{ rule = "standouts", top = 90, need = 4 }}
"""
FIELD = {"linear": "ridge-greedy", "gp": "gp-ucb", "baseline": "random"}


def write(path, goal, agents=FIELD, priors=""):
    listed = ", ".join(
        f'{{ name = "{name}", builtin = "{kind}" }}' for name, kind in agents.items()
    )
    path.write_text(STUDY.format(agents=listed, goal=goal, priors=priors))
    return path


@pytest.mark.parametrize(
    ("goal", "words"),
    [
        ('{ kind = "top", k = 3 }', "leaves nobody out"),
        ('{ kind = "challenge", champion = "linaer" }', "'linear'"),
        ('{ kind = "challenge", champion = "gp", newcomers = ["gp"] }', "cannot challenge itself"),
        ('{ kind = "challenge" }', "champion"),
    ],
)
def test_a_mistake_in_a_goal_names_its_line(cli, tmp_path, goal, words):
    status, _, error = cli("check", write(tmp_path / "study.toml", goal))
    assert status == 2
    assert words in error
    assert "line 5" in error


def test_a_finished_study_is_the_record_of_a_challenge(cli, tmp_path):
    first = write(tmp_path / "first.toml", '{ kind = "top", k = 2 }')
    answer = json.loads(cli("run", first, "--db", tmp_path / "first.db", "--json")[1])["answer"]
    assert (answer["kind"], len(answer["agents"])) == ("top", 2)
    assert cli("export", "--db", tmp_path / "first.db", "--out", tmp_path / "export")[0] == 0

    champion = answer["agents"][0]
    second = write(
        tmp_path / "second.toml",
        f'{{ kind = "challenge", champion = "{champion}", margin = 0.05 }}',
        FIELD | {"new": "space-filling"},
        '[priors]\nresults = ["export"]',
    )
    assert f"Goal: whether new beats {champion} by 0.05" in cli("check", second)[1]
    result = json.loads(cli("run", second, "--db", tmp_path / "second.db", "--json")[1])
    assert result["answer"]["agents"] == [champion]
    assert {"new"} <= {trial["agent"] for trial in result["trials"]} <= {"new", champion}
    assert cli("audit", "--db", tmp_path / "second.db")[0] == 0

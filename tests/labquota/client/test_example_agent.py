import json
import shutil
from pathlib import Path

import numpy as np

from labquota import load_study

EXAMPLES = Path(__file__).parents[3] / "examples" / "agents"


def test_the_example_agent_is_started_finds_hits_and_predicts_better_than_chance(cli, tmp_path):
    for name in ("study.toml", "learner.py"):
        shutil.copy(EXAMPLES / name, tmp_path)
    status, out, _ = cli("run", tmp_path / "study.toml", "--json")
    result = json.loads(out)
    trials = {trial["agent"]: trial for trial in result["trials"]}
    learner, baseline = trials["learner"], trials["baseline"]
    assert (status, result["recommended"], learner["ordered"]) == (0, "learner", 72)
    assert learner["discovery"] >= 1 > baseline["discovery"]
    gate = load_study(tmp_path / "study.toml").campaigns[0].learning
    guesses = np.random.default_rng(0).random((100, len(gate.relevance)))
    assert learner["learning"] >= 1 > np.quantile([gate.score(guess) for guess in guesses], 0.95)
    (log,) = tmp_path.rglob("agent.log")
    assert log.read_text().count("Ordered 24 designs and got 24 results.") == 3

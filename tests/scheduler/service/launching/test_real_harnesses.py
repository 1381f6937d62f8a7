"""The real mini-swe-agent and Harbor, each from its own environment. No model is called."""

import json
import shlex
import sys
from pathlib import Path

import pytest

import labquota
from scheduler.state import events as ev
from tests.scheduler.service import rig
from tests.small_study import CAMPAIGN

pytestmark = pytest.mark.real_labs
ROOT = Path(__file__).parents[4]


@pytest.fixture
def install(programs, monkeypatch, tmp_path):
    monkeypatch.setenv("LITELLM_LOCAL_MODEL_COST_MAP", "True")  # Or it fetches its prices.
    monkeypatch.setenv("HOME", str(tmp_path / "home"))

    def link(package, program):
        path = ROOT / f".venv-{package}" / "bin" / program
        assert path.exists(), "Run .ci/lab-environments first."
        (programs / program).symlink_to(path)

    return link


def step(command, cost=0.25):
    usage = {"prompt_tokens": 100, "completion_tokens": 10}
    extra = {"actions": [{"command": command}], "cost": cost, "response": {"usage": usage}}
    return {"role": "assistant", "content": "Next.", "extra": extra}


def test_mini_swe_agent_plays_a_whole_trial_and_stops_at_its_limit(install, study, tmp_path):
    install("mini-swe-agent", "mini")
    predictor = "function predict(d) { d = JSON.parse(d); return +d.x + +d.y; }"
    commands = [
        "labquota agent catalog | tail -n +2 | sort -t, -k1r | cut -d, -f1 > ids && cat seed.csv",
        "labquota agent order $(sed -n 1,4p ids)",
        "labquota agent order $(sed -n 5,8p ids)",
        f"echo '{predictor}' > predictor.js && labquota agent deliver predictor.js",
        "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT",
    ]
    model = {"model_class": "deterministic", "outputs": list(map(step, commands))}
    (tmp_path / "script.yaml").write_text(json.dumps({"model": model}))
    agent = 'harness = "mini-swe-agent"\nmodel = "scripted"\narguments = ["-c", "script.yaml"]\n'
    path = study(campaigns=CAMPAIGN, ada=agent, bob=agent + "cost_limit = 0.2")
    result = labquota.run_study(path)

    ada, bob = result.trial_costs
    transcript = (tmp_path / ada.transcripts[0]).read_text()
    assert (ada.cost, ada.input_tokens, ada.output_tokens) == (1.25, 500, 50), transcript
    assert "id,x,y" in transcript and "Your trial in the lab" in transcript
    assert [trace.outcome for trace in result.trials] == [True, False], result.notes
    assert bob.cost == 0.25 and any("cost limit" in note for note in result.notes)


def test_harbor_runs_the_job_that_we_write(install, study, tmp_path, monkeypatch):
    install("harbor", "harbor")
    (tmp_path / "stubs").mkdir()
    (tmp_path / "stubs" / "harbor_stubs.py").symlink_to(Path(__file__).with_name("harbor_stubs.py"))
    player = Path(__file__).with_name("stand_in.py")
    monkeypatch.setenv("STUB_COMMAND", shlex.join([sys.executable, str(player), "--model=cut-off"]))
    harness = f'[harnesses.harbor.environment]\nPYTHONPATH = "{tmp_path / "stubs"}"\n'
    agent = 'harness = "harbor"\noptions = { agent = "harbor_stubs:Agent" }\n'
    agent += 'arguments = ["--env", "harbor_stubs:Environment"]\n'
    agents = {"ada": agent + 'model = "stub/good"', "bob": agent + 'model = "stub/limited"'}
    result = labquota.run_study(study(campaigns=rig.NO_LEARNING + harness, **agents))

    ada = result.trial_costs[0]
    logs = tmp_path / ada.transcripts[0]
    assert (ada.cost, ada.input_tokens, ada.cached_tokens) == (0.75, 900, 400), result.notes
    assert "MCP" in (given := (logs / "given.txt").read_text()) and "/mcp'" in given
    assert (logs.parents[3] / "task" / "environment" / "seed.csv").is_file()
    assert [(trace.agent, trace.ordered) for trace in result.trials] == [(0, 4)]
    (voided,) = (event for event in result.events if isinstance(event, ev.TrialVoided))
    assert voided.agent == "bob" and "ApiRateLimitError" in voided.why

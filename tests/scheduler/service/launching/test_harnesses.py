"""Claude Code and Codex are played by a stand-in here, and never reach a provider."""

import csv
import json

import pytest

import labquota
from labquota_base.errors import InputError
from scheduler.state import events as ev
from tests import small_task
from tests.scheduler.service import rig

PRICES = "token_prices = { input = 2, cached = 0.5, output = 10 }"


def claude(model="good"):
    return f'harness = "claude-code"\nmodel = "{model}"\n'


def codex(model="good"):
    return f'harness = "codex"\nmodel = "{model}"\n'


def events(result, kind):
    return [event for event in result.events if isinstance(event, kind)]


def seen(path, agent):
    (file,) = path.parent.glob(f".labquota/trials/*/c1-w1-{agent}-*/run-1/seen.json")
    return json.loads(file.read_text())


def test_each_trials_cost_tokens_and_transcript_are_recorded(study, cli, tmp_path):
    path = study(
        'currency = "EUR"\ndollar = 0.8',
        ada=claude() + "price = 99\ncost_limit = 4\narguments = ['--effort=high']",
        bob=codex() + PRICES,
        cy='builtin = "random"\nprice = 0.5',
        campaigns=rig.NO_LEARNING.replace("capacity = 9", "capacity = 12\ncost = 3"),
    )
    status, out, _ = cli("run", path, "--json")
    result = json.loads(out)
    ada, bob, cy = result["trial_costs"]
    by_tokens = (300 * 2 + 700 * 0.5 + 50 * 10) / 1e6
    assert [each["cost"] for each in (ada, bob, cy)] == pytest.approx([1.0, by_tokens, 0.5])
    assert [each["reported"] for each in (ada, bob, cy)] == [True, True, False]
    for each in (ada, bob):
        tokens = each["input_tokens"], each["cached_tokens"], each["output_tokens"]
        assert tokens == (1000, 700, 50)
        assert "usage" in (tmp_path / each["transcripts"][0]).read_text()
    assert result["money"] == pytest.approx(3 * result["measured"] + 1.5 + by_tokens)
    assert (status, result["currency"], result["trials"][0]["outcome"]) == (0, "EUR", True)
    assert labquota.audit(path.with_suffix(".db")).ok

    given = seen(path, "ada")
    assert given["files"] == ["instructions.md", "seed.csv"]
    assert given["words"][-4:-1] == ["--max-budget-usd=5.0", "--effort=high", "--"]
    assert "labquota agent order" in given["words"][-1] and "--timeout" not in given["words"][-1]

    assert cli("export", "--db", path.with_suffix(".db"), "--out", tmp_path / "out")[0] == 0
    with (tmp_path / "out" / "trial_costs.csv").open(encoding="utf-8-sig") as file:
        assert [float(row["cost"]) for row in csv.DictReader(file)] == [1.0, bob["cost"], 0.5]
    assert cli("report", "--db", path.with_suffix(".db"), "--out", tmp_path / "report.html")[0] == 0
    assert "1.50 EUR" in (tmp_path / "report.html").read_text()
    with labquota.serve(path, links=tmp_path / "links.json"):
        assert "1.50 EUR" in cli("status", "--links", tmp_path / "links.json")[1]


def test_a_providers_failure_gives_no_outcome_and_the_agents_own_does(study):
    agents = {"ada": claude("cut-off"), "bob": codex("cut-off"), "cy": claude("rambles")}
    campaigns = rig.NO_LEARNING.replace("capacity = 9", "capacity = 12")
    path = study(campaigns=campaigns, scheduler="waves = 2", **agents)
    result = labquota.run_study(path)
    voided = {(event.agent, event.wave) for event in events(result, ev.TrialVoided)}
    assert voided == {(agent, wave) for agent in ("ada", "bob") for wave in (1, 2)}
    assert {trace.agent for trace in result.trials} == {2}
    assert [cost.cost for cost in result.trial_costs if cost.agent == "ada"] == [1.25, 1.25]
    assert any("rate limit" in note for note in result.notes)
    assert labquota.audit(path.with_suffix(".db")).ok


def test_an_agent_that_has_not_ordered_is_started_again_a_few_times(study):
    agents = {"ada": claude("down-at-first"), "bob": codex("down"), "cy": claude("bad-flag")}
    campaigns = rig.NO_LEARNING.replace("capacity = 9", "capacity = 12")
    result = labquota.run_study(study(campaigns=campaigns, **agents))
    assert [(trace.agent, trace.outcome) for trace in result.trials] == [(0, True)]
    assert [len(cost.transcripts) for cost in result.trial_costs] == [2, 3, 3]
    assert result.trial_costs[0].cost == 2.5
    assert any("unknown option" in note for note in result.notes)


def test_a_providers_failure_raises_an_alert(serve, study):
    remote = serve(study(ada=claude("down"), bob=""))
    assert "529 Overloaded" in str(remote.alert("provider"))


def test_an_agent_is_stopped_at_its_limits(study):
    path = study(
        ada=claude("hangs") + 'time_limit = "0.5s"\nprice = 7',
        bob=codex("spends") + f"cost_limit = 5\n{PRICES}",
    )
    result = labquota.run_study(path)
    notes = {event.agent: event.note for event in events(result, ev.AgentForfeited)}
    assert "time limit" in notes["ada"] and "cost limit" in notes["bob"]
    assert [trace.outcome for trace in result.trials] == [False, False]
    assert [(cost.cost, cost.reported) for cost in result.trial_costs] == [(7, False), (8, True)]


def test_only_a_funded_trials_agent_starts_and_it_gets_the_tasks_files_and_client(study, tmp_path):
    client = small_task.copy_task(tmp_path) / "environment" / "asb"
    client.mkdir()
    (client / "asb.py").write_text("import os; print('client in', sorted(os.listdir()))")
    harness = '[harnesses.own]\ncommand = ["sh", "-c", "asb; cat instructions.md"]\n'
    campaigns = f"{small_task.CAMPAIGN}capacity = 6\n{harness}"
    path = study(campaigns=campaigns, ada='harness = "own"', bob='harness = "own"')
    path.write_text(path.read_text().replace('policy = "full"', 'policy = "race"'))
    result = labquota.run_study(path)
    (funded,) = (agent for agent, n in result.rounds[0].quotas["dye-screen"].items() if n)
    (folder,) = tmp_path.glob(".labquota/trials/*/c1-w1-*")
    assert folder.name.startswith(f"c1-w1-{funded}-")
    listing, prompt = (folder / "run-1.log").read_text().split("\n", 1)
    assert listing == "client in ['.tools', 'MODEL_FORMAT.md', 'data', 'instructions.md']"
    assert prompt.startswith("Find fluorescent dyes") and "labquota agent" not in prompt


def test_a_study_can_add_a_harness(study, tmp_path):
    (tmp_path / "own.py").write_text(
        "import json, sys\n"
        "settings = json.load(open('settings.json'))\n"
        "json.dump({'spent': settings['rate'], 'got': settings}, open('bill.json', 'w'))\n"
    )
    harness = """
[harnesses.own]
command = ["{python}", "own.py"]
options = { rate = "1" }
files = { "settings.json" = '{"rate": {rate}, "prompt": "{instructions}", "model": "{model}"}' }
reports = ["bill.json"]
transcript = "bill.json"
dollars = "[0].spent"
"""
    agent = """harness = "own"\nmodel = 'a "b" {wave}'\noptions = { rate = 3 }"""
    (cost,) = labquota.run_study(study(campaigns=rig.NO_LEARNING + harness, ada=agent)).trial_costs
    got = json.loads((tmp_path / cost.transcripts[0]).read_text())["got"]
    assert (cost.cost, got["model"]) == (3, 'a "b" {wave}')
    assert got["prompt"].startswith("# Your trial in the lab\n")


def test_a_command_takes_placeholders_and_keeps_its_other_braces(study, tmp_path):
    (tmp_path / "north").touch()  # A value that names a file stays as it is.
    script = "import json, sys; wave = 7; print(json.dumps([f'{wave}', *sys.argv[1:]]))"
    own = ["${wave}", '{"campaign": "{campaign}"}', "{}", "{model}", "{other}"]
    words = ["{campaign}", "--out=w{wave}.csv", "{mcp_url}", "{instructions}", *own]
    labquota.run_study(study(ada=f"command = {json.dumps(['{python}', '-c', script, *words])}"))
    (log,) = tmp_path.glob(".labquota/trials/*/*/agent.log")
    seven, campaign, out, url, instructions, *rest = json.loads(log.read_text())
    assert (seven, campaign, out, rest) == ("7", "north", "--out=w1.csv", own)
    assert "/t/" in url and url.endswith("/mcp") and instructions.startswith("# Your trial")


@pytest.mark.parametrize(
    ("top", "keys", "said"),
    [
        ("", 'harness = "claude"', "claude-code"),
        ("", 'harness = "harbor"', "needs a model"),
        ("", 'harness = "harbor"\nmodel = "m"\noptions = { agnet = "x" }', "agent"),
        ("", 'harness = "harbor"\nmodel = "m"\ncost_limit = 1', "too late"),
        ("", codex() + "cost_limit = 1", "token_prices"),
        ('currency = "EUR"', claude() + "cost_limit = 1", "`dollar`"),
        ("", claude() + 'command = ["x"]', "without builtin"),
        ("", claude() + 'time_limit = "soon"', "length of time"),
        ("", 'command = ["x"]\ncost_limit = 1', "only for an agent with a harness"),
        ("harnesses.own = { dollars = '[' }", "", "JMESPath"),
        ("harnesses.own = { provider_errors = '(' }", "", "provider_errors"),
        ("harnesses.own = { files = { '../x' = '' } }", "", "inside the trial's folder"),
        ("harnesses.own = {}", "", "no harness 'own'|has no command"),
        ("harnesses.own = { extends = 'codx' }", "", "codex"),
    ],
)
def test_a_mistake_is_named(study, top, keys, said):
    with pytest.raises(InputError, match=said):
        labquota.load_study(study(top, ada=keys))


def test_another_model_is_another_agent_and_another_price_is_not(serve, study):
    serve(study(ada=claude("hangs"))).reach("ordering")
    serve(study(ada=claude("hangs") + "price = 2"))
    with pytest.raises(InputError, match="the agent ada changed"):
        serve(study(ada=claude("good")))

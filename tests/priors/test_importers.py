import json
import shutil
from collections import Counter
from pathlib import Path

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from labquota_base.errors import InputError
from priors.record.importers.documents import tabulate
from priors.record.loading import load_records
from priors.record.records import Record
from priors.record.settings import Source

FIXTURES = Path(__file__).parents[1] / "fixtures"
HEADER = "agent,campaign,trial,resolved\n"


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    folder = tmp_path_factory.mktemp("results")

    def save_and_load(*contents, success=None, **settings):
        paths = [folder / f"file-{number}" for number in range(len(contents))]
        for path, content in zip(paths, contents, strict=True):
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_records([Source(path=path, **settings) for path in paths], success=success)

    return save_and_load


def counts(loaded):
    successes, trials = Counter(), Counter()
    for record in loaded.records:
        successes[record.agent, record.campaign] += record.successes
        trials[record.agent, record.campaign] += record.trials
    return {pair: (successes[pair], trials[pair]) for pair in trials}


def account(loaded):
    return "\n".join((*loaded.notes, *loaded.warnings))


def test_typed_results():
    assert counts(load_records([FIXTURES / "inputs/results-typed.csv"])) == {
        ("Éclair", "oer"): (1, 2),
        ("Éclair", "suzuki"): (1, 1),
        ("NA", "oer"): (1, 1),
        ("NA", "suzuki"): (0, 1),
    }


def test_wide_results():
    assert counts(load_records([FIXTURES / "inputs/results-wide.csv"])) == {
        ("alpha", "Nuclease"): (3, 3),
        ("alpha", "Biosensor"): (0, 3),
        ("beta", "Nuclease"): (0, 3),
        ("beta", "Biosensor"): (2, 3),
    }


def test_counts_that_became_dates_are_refused():
    with pytest.raises(InputError, match=r"line 2, column 'Nuclease': '03-Mar'.*date"):
        load_records([FIXTURES / "inputs/results-wide-spoiled.csv"])


@pytest.mark.parametrize(
    "content",
    [
        "agent,campaign,successes,trials\na,x,1,2\nb,x,0,0\nTotal,,1,2\n",
        "Model;Task;Passes;Failures\na;x;1;1\n",
        "agent,campaign,resolved,trials\na,x,1,2\n",
        "agent,campaign,resolved\na,x,1/2\n",
        "agent,x,y,Total\na,1 of 2,-,1/2\nOverall,1/2,,1/2\n",
        ",x\na,1 / 2 (50%)\n",
        "Task,a\nx,1/2\n",
        "agent,campaign,score\na,x,1\na,x,0\n",
        "agent,campaign,reward\na,x,1.0\na,x,0.5\n",
        "Spring results\n\nagent,campaign,pass\na,x,Y\na,x,timeout\na,x,cancelled\nTyped by Kim\n",
        "agent,campaign,status,solved\na,x,done,1\na,x,Timed out,\na,x,running,0\n",
        '{"agent":"a","task":"x","passed":true}\r\n\r\n{"Agent":"a","task":"x","passed":"no"}',
        '```json\n[{"agent":{"name":"a"},"task":"x","successes":1,"trials":2}]\n```\n',
        '{"results":[{"agent":"a","task":"x","successes":1,"trials":2}]}'.encode("utf-16"),
    ],
)
def test_each_layout_is_recognised_from_its_content(load, content):
    assert counts(load(content)) == {("a", "x"): (1, 2)}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("agent,campaign,successes,trials\na,x,3,2\n", "line 2.*more than the 2 trials"),
        ("agent,campaign,successes,trials\na,x,0.5,2\n", "0.5 is not a count"),
        ("agent,campaign,successes\na,x,1\n", "no column 'trials'"),
        ("agent,x,y\na,46056,46057\n", "turned into a date"),
        ("agent,x,y\na,2/3/2026,0/3\n", "turned into a date"),
        ("x,y\n1/3,2/3\n", "no column names the agents"),
        ("agent,campaign,score\na,x,0.4\n", "score>=0.8"),
        ("agent,campain,resolved\na,x,1\n", "--column 'campaign=campain'"),
        ("team,campaign,resolved\na,x,1\n", "no column names the agent"),
        ("agent,campaign,resolved,cost\na,x,1,-2\n", "cost is negative"),
        ("agent,campaign,stage,weight,passed\na,x,coding,1,1\n", "pass mark"),
        (HEADER + "a,x,1,maybe\n", "line 2, column 'resolved'"),
        (HEADER + ",x,1,yes\n", "line 2, column 'agent'"),
        (HEADER + "a,x,1,\n", "no trial with an outcome; left out 1: no outcome"),
        ('{"agent":"a"}\n{"agent":', "line 2: this is not valid JSON"),
        ('{"agent":"a"}\n{"agent":"b"}\n3\n', "line 3: this is not a JSON object"),
        ("[" * 5000, "nested past the limit of 100"),
        ('{"n_total_trials": 4}', "job's folder"),
    ],
)
def test_a_fault_is_refused_with_its_cause(load, content, message):
    with pytest.raises(InputError, match=message):
        load(content)


def test_a_workbook_of_results(tmp_path):
    book = openpyxl.Workbook()
    for row in (["Agent", "Campaign", "Resolved"], ["a", "x", True]):
        book.active.append(row)
    book.save(tmp_path / "results.xlsx")
    assert counts(load_records([tmp_path / "results.xlsx"])) == {("a", "x"): (1, 1)}


def test_columns_can_be_named(load):
    columns = {"agent": "Team", "campaign": "Assay", "resolved": "OK?"}
    assert counts(load("Team,Assay,OK?,agent\na,x,ja,z\n", columns=columns)) == {("a", "x"): (1, 1)}


def test_a_fault_in_a_mapped_column_is_placed_by_the_files_heading(load):
    columns = {"agent": "Team", "resolved": "OK?"}
    for row, heading in [("b,x,maybe", "OK?"), (",x,no", "Team")]:
        with pytest.raises(InputError) as caught:
            load(f"Team,campaign,OK?\na,x,yes\n{row}\n", columns=columns)
        assert caught.value.place == f"line 3, column {heading!r}"


@pytest.mark.parametrize("success", [None, "gates:discovery=0.5,learning=0.5"])
def test_a_finished_study_is_the_next_ones_prior(tmp_path, success):
    rows = "a,x,1,true,1.5,1.25\na,x,2,,0.9,0.9\na,y,1,false,0.25,1.0\n"
    (tmp_path / "trials.csv").write_text(HEADER.replace("\n", ",discovery,learning\n") + rows)
    loaded = load_records([tmp_path], success=success)
    scale = 2 if success else 1
    found = [(record.successes, record.discovery, record.learning) for record in loaded.records]
    assert found == [(1, 1.5 * scale, 1.25 * scale), (0, 0.25 * scale, scale)]
    assert "left out 1: no outcome" in account(loaded)


def test_the_autonomous_science_bench_table(load):
    table = (
        "job,trial,task,agent,model,effort,reward,exception,infra_error,verifier_error,cost_usd,hits\n"
        "j,t1,oer,cli,m,high,1,,False,,2.5,60\n"
        "j,t2,oer,cli,m,high,0,,False,no predictor,1,50\n"
        "j,t3,oer,cli,m,high,,AgentTimeoutError,False,,1,\n"
        "j,t4,oer,cli,m,high,0,ApiRateLimitError,True,,1,\n"
        "j,t5,oer,cli,m,high,0,CancelledError,False,,1,\n"
        "j,t6,oer,cli,m,,1,,,,1,70\n"
    )
    loaded = load(table)
    assert counts(loaded) == {("cli / m / high", "oer"): (1, 3), ("cli / m", "oer"): (1, 1)}
    assert loaded.records[0].cost == 2.5
    for line in ("Science Bench", "1: infrastructure", "1: cancelled", "1 as failed: timed out"):
        assert line in account(loaded)
    assert counts(load(table, success="gates:hits=50"))["cli / m / high", "oer"] == (2, 3)
    with pytest.raises(InputError, match=r"needs a column 'hit'\. Did you mean 'hits'"):
        load(table, success="gates:hit=50")


def test_rubric_items_are_gathered_into_trials(load):
    items = [("coding", 3, True), ("execution", 1, False)]
    rows = "".join(f"a,x,{trial},{s},{w},{p}\n" for s, w, p in items for trial in (1, 2))
    nested = [dict(zip(("stage", "weight", "passed"), item, strict=True)) for item in items]
    lines = (json.dumps({"agent": "a", "task": "x", "rubric": nested}) + "\n") * 2
    for content in ("agent,task,trial,stage,importance,passed\n" + rows, lines):
        records = load(content, success="rubric:pass=0.7").records
        assert [(record.successes, record.score) for record in records] == [(1, 0.75)] * 2


def test_a_trial_given_twice_counts_once(load):
    first = HEADER + "a,x,1,yes\na,x,2,no\n"
    assert counts(load(first + "a,x,1,yes\n")) == {("a", "x"): (1, 2)}
    assert counts(load(first, first.replace(",", ";"))) == {("a", "x"): (1, 2)}
    assert counts(load("agent,x\na,1/2\n", "agent,x\na,1 of 2\n")) == {("a", "x"): (1, 2)}
    grown = load(first, first + "a,x,3,yes\n")
    assert counts(grown) == {("a", "x"): (2, 3)}
    assert "left out 2: given twice, first in file-0" in account(grown)


def test_trials_that_only_share_a_number_all_count(load):
    first, second = "a,x,1,yes\na,x,2,no\n", "a,x,1,yes\na,x,2,yes\n"
    assert counts(load(HEADER + first, HEADER + second)) == {("a", "x"): (3, 4)}
    clash = load(HEADER + "a,x,1,yes\na,x,1,no\n")
    assert counts(clash) == {("a", "x"): (1, 2)}
    assert "line 3 has the trial id of line 2" in clash.warnings[0]


def harbor_trial(job, name, reward=None, exception=None, metrics=None, **fields):
    folder = job / f"oer__{name:0<7}"
    (folder / "verifier").mkdir(parents=True)
    result = {
        "id": name,
        "task_name": "oer",
        "trial_name": folder.name,
        "agent_info": {"name": "cli", "model_info": {"name": "m"}},
        "verifier_result": None if reward is None else {"rewards": {"reward": reward}},
        "exception_info": exception and {"exception_type": exception},
        "finished_at": "2026-01-01T00:00:00Z",
    }
    (folder / "result.json").write_text(json.dumps(result | fields))
    if metrics:
        (folder / "verifier" / "metrics.json").write_text(json.dumps(metrics))
    return folder


def test_a_harbor_jobs_folder(tmp_path):
    job = tmp_path / "jobs" / "monday"
    steps = [{"agent_result": {"cost_usd": cost}} for cost in (1, 2)]
    passed = harbor_trial(job, "a", 1, step_results=steps)
    shutil.copytree(passed, passed / "agent" / "own-files")
    shutil.copytree(passed, tmp_path / "jobs" / "copy" / passed.name)
    (job / "result.json").write_text('{"n_total_trials": 9}')
    harbor_trial(job, "b", exception="AgentTimeoutError")
    harbor_trial(job, "c", 0, "NonZeroAgentExitCodeError", agent_result={"n_input_tokens": 9})
    harbor_trial(job, "d", 0, "ApiRateLimitError")
    harbor_trial(job, "e", 0, "SomethingNew", reward_valid=False)
    harbor_trial(job, "f", exception="VerifierTimeoutError")
    harbor_trial(job, "g", exception="CancelledError")
    harbor_trial(job, "h", 0)
    harbor_trial(job, "i", 1, config={"source_trial": {"trial_id": "h"}})
    (harbor_trial(job, "j") / "result.json").rename(job / "oer__j000000" / "config.json")
    (harbor_trial(job, "k") / "result.json").write_text('{"trial_name": "cut sh')
    loaded = load_records([tmp_path / "jobs"])
    assert counts(loaded) == {("cli / m", "oer"): (2, 4)}
    assert [record.cost for record in loaded.records if record.cost] == [3]
    for line in ("3: infra", "1: cancelled", "1: unfinished", "1: unreadable", "2: given twice"):
        assert f"left out {line}" in account(loaded)


def test_harbor_metrics_give_the_gates_and_can_be_regraded(tmp_path):
    gates = {"hits": False, "ndcg_at_100": True}
    metrics = {"hits": 50, "ndcg_at_100": 0.6, "gate_results": gates, "passed": False}
    harbor_trial(tmp_path, "a", 0, metrics=metrics)
    (record,) = load_records([tmp_path]).records
    assert (record.successes, dict(record.marks)) == (0, {"discovery": False, "learning": True})
    (record,) = load_records([tmp_path], success="gates:hits=40").records
    assert (record.successes, record.discovery) == (1, 1.25)


def test_a_harbor_trial_that_is_also_in_a_table_counts_once(tmp_path):
    name = harbor_trial(tmp_path / "jobs", "a", 1).name
    table = tmp_path / "trials.csv"
    table.write_text(f"job,trial,task,agent,model,reward\nj,{name},oer,cli,maker/m,1\n")
    assert len(load_records([tmp_path / "jobs", table]).records) == 1


@pytest.mark.shared
def test_real_harbor_trials(shared):
    loaded = load_records([shared / "data/harbor"])
    assert {record.campaign: record.successes for record in loaded.records} == {
        "3d-scan-calc": 1,
        "seismic-phase-picking": 0,
        "harbour_word_count_task": 1,
    }
    assert "left out 1: infrastructure error" in account(loaded)


@pytest.mark.parametrize("name", ["sums.json", pytest.param("sums.eval", marks=pytest.mark.extras)])
def test_a_log_that_inspect_wrote(name):
    try:
        loaded = load_records([FIXTURES / "inspect" / name] * 2)
    except InputError as error:
        assert "labquota[inspect]" in error.remedy
        pytest.skip("needs the inspect extra")
    assert counts(loaded) == {("mockllm/model", "sums"): (2, 6)}
    assert "counted 2 as failed: timed out" in account(loaded)


def test_a_folder_of_inspect_logs_leaves_out_samples_that_broke(tmp_path):
    log = json.loads((FIXTURES / "inspect/sums.json").read_text(encoding="utf-8"))
    for sample in log["samples"]:
        if sample["id"] == "wrong":
            sample["error"] = {"message": "ConnectionError('the sandbox went away')"}
    (tmp_path / "log.json").write_text(json.dumps(log))
    (tmp_path / "listing.json").write_text("{}")
    loaded = load_records([tmp_path])
    assert counts(loaded) == {("mockllm/model", "sums"): (2, 4)}
    assert "left out 2: infrastructure error" in account(loaded)


def test_a_folder_without_results_is_refused(tmp_path):
    with pytest.raises(InputError, match="no Harbor trials"):
        load_records([tmp_path])


@given(
    st.lists(
        st.builds(
            Record,
            st.sampled_from(["007", "NA", "None", "mean", "É, b"]),
            st.sampled_from(["1E3", "all", "x;y"]),
            st.integers(0, 1),
            score=st.floats(0, 0.99),
        ),
        min_size=1,
    )
)
def test_a_table_and_json_lines_give_back_the_same_records(load, records):
    rows = [
        {"agent": r.agent, "campaign": r.campaign, "resolved": bool(r.successes), "score": r.score}
        for r in records
    ]
    table = ["\t".join(rows[0]), *("\t".join(map(str, row.values())) for row in rows)]
    for lines in (table, map(json.dumps, rows)):
        assert list(load("\n".join(lines)).records) == records


JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.floats() | st.sampled_from(["", "a", "1/2", "yes"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.just("name"), inner),
    max_leaves=3,
)
KEYS = ["resolved", "reward", "successes", "trials", "rubric", "trial_name", "agent_info", "eval"]


@given(st.lists(st.dictionaries(st.sampled_from(KEYS), JSON_VALUES), min_size=1, max_size=3))
def test_any_json_gives_records_or_a_message(load, rows):
    lines = (json.dumps({"agent": "a", "task": "x"} | row) for row in rows)
    try:
        records = load("\n".join(lines)).records
    except InputError as error:
        assert error.file and error.remedy
    else:
        assert all(0 <= record.successes <= record.trials for record in records)


def test_json_rows_keep_their_cells_whatever_keys_their_neighbours_have(tmp_path):
    rows = [{"a": 1, "b": [1]}] * 600 + [{"B": True, "b": 2, "c": None}, {}, {"c": 1.0, "a": " x"}]
    table = tabulate(tmp_path, enumerate(rows, 1))
    assert (table.columns, list(table.lines)) == (("a", "b", "c"), [*range(1, 604)])
    assert [column[599:] for column in table.cells] == [
        ["1", "", "", "x"],
        ["", "True", "", ""],
        ["", "", "", "1.0"],
    ]

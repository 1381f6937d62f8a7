"""Logs of Inspect and Harbor, and results that are nested or name no agent."""

import json
import shutil

import pytest

from labquota_base.errors import InputError
from priors.record.loading import load_records
from priors.record.settings import Source
from tests.priors.test_importers import FIXTURES, account, counts, harbor_trial

LOGS = FIXTURES / "inputs" / "logs"


def totals(loaded):
    return tuple(map(sum, zip(*counts(loaded).values(), strict=True)))


def saved(folder, document, name="results.json"):
    (folder / name).write_text(json.dumps(document))
    return folder / name


@pytest.fixture(params=["as given", "sorted and indented", "utf-16", "utf-8-sig"])
def logs(request, tmp_path):
    """The inputs, as they came and as other programs save them again."""
    for path in shutil.copytree(LOGS, tmp_path / "logs").rglob("*.json"):
        if request.param == "sorted and indented":
            path.write_text(json.dumps(json.loads(path.read_text()), sort_keys=True, indent=8))
        elif request.param != "as given":
            path.write_text(path.read_text(), encoding=request.param, newline="\r\n")
    return tmp_path / "logs"


def test_each_input_gives_its_result(logs):
    expected = {
        "inspect-listing": (1, 4),
        "inspect-shared-keys.json": (1, 4),
        "inspect-first-unscored.json": (1, 3),
        "inspect-headline.json": (1, 4),
        "inspect-invalidated.json": (1, 2),
        "inspect-retried": (1, 4),
        "harbor-provider-timeout": (1, 1),
        "harbor-step-error": (1, 1),
        "harbor-late-pass": (2, 2),
        "harbor-crash": (1, 3),
        "05-harbor-timeout-passed": (2, 4),
        "16-nested-results.json": (3, 4),
    }
    assert {name: totals(load_records([logs / name])) for name in expected} == expected
    assert counts(load_records([logs / "inspect-task-args"])) == {
        ("mockllm/alpha", "assay (level=easy)"): (4, 4),
        ("mockllm/alpha", "assay (level=hard)"): (1, 4),
    }


@pytest.mark.parametrize("form", ["json", pytest.param("eval", marks=pytest.mark.extras)])
@pytest.mark.parametrize(
    ("case", "expected"),
    [
        ("listing", {"assay": (1, 3)}),
        ("shared-keys", {"assay": (1, 3)}),
        ("first-unscored", {"assay": (1, 2)}),
        ("headline", {"assay": (1, 3)}),
        ("invalidated", {"assay": (1, 2)}),
        ("retried", {"assay": (2, 3)}),
        ("task-args", {"assay (level=easy)": (3, 3), "assay (level=hard)": (1, 3)}),
    ],
)
def test_logs_that_inspect_wrote(form, case, expected):
    folder = FIXTURES / "inspect" / form / case
    try:
        loaded = load_records([folder])
    except InputError as error:
        assert "labquota[inspect]" in error.remedy
        pytest.skip("needs the inspect extra")
    assert {campaign: pair for (_, campaign), pair in counts(loaded).items()} == expected
    assert counts(load_records(sorted(folder.glob("*_assay_*")))) == counts(loaded)


def test_a_rule_may_name_either_of_two_scores_with_one_key():
    for rule, expected in [("lenient.ok>=1", (4, 4)), ("strict.ok>=1", (1, 4)), ("ok>=1", (1, 4))]:
        assert totals(load_records([LOGS / "inspect-shared-keys.json"], success=rule)) == expected


def test_the_headline_holds_beside_a_score_that_is_named_like_an_outcome(tmp_path):
    log = json.loads((LOGS / "inspect-headline.json").read_text().replace("style", "passed"))
    assert totals(load_records([saved(tmp_path, log)])) == (1, 4)


def test_two_versions_of_one_run_count_once_with_a_warning(tmp_path):
    text = (LOGS / "inspect-headline.json").read_text()
    rescored = saved(tmp_path, json.loads(text.replace('"I"', '"C"')))
    loaded = load_records([LOGS / "inspect-headline.json", rescored])
    assert totals(loaded) == (1, 4)
    assert "other results for the same run" in loaded.warnings[0]


@pytest.mark.parametrize("has_verdict", [True, False])
def test_trials_that_harbor_wrote(tmp_path, has_verdict):
    for path in shutil.copytree(FIXTURES / "harbor" / "job", tmp_path / "job").rglob("*.json"):
        if not has_verdict:  # As in older versions of Harbor.
            path.write_text(path.read_text().replace('"reward_valid"', '"unused"'))
    loaded = load_records([tmp_path])
    assert {record.campaign: record.successes for record in loaded.records} == {
        **dict.fromkeys(("passed", "late"), 1),
        **dict.fromkeys(("slow", "step-slow", "billed", "overloaded"), 0),
    }
    for line in ("left out 3: infra", "2 as failed: timed out", "2 as failed: crashed"):
        assert line in account(loaded)


def test_the_errors_of_a_step_that_void_its_trial_are_harbors(tmp_path):
    valid = json.loads((FIXTURES / "harbor" / "valid-rewards.json").read_text())
    for name in valid:
        step = {"exception_info": {"exception_type": name}, "agent_result": {"cost_usd": 1}}
        harbor_trial(tmp_path, name, 0, step_results=[step], task_name=name)
    counted = {record.campaign for record in load_records([tmp_path]).records}
    assert counted == {name for name in valid if valid[name]}


def test_a_crash_after_a_completed_stage_counts(tmp_path):
    harbor_trial(tmp_path, "a", None, "RuntimeError", {"campaign": {"stages_completed": 1}})
    assert totals(load_records([tmp_path])) == (0, 1)


def test_a_source_names_the_agent_or_campaign_that_its_file_lacks(tmp_path):
    loaded = load_records([Source(path=LOGS / "15-no-agent-column.csv", agent="alpha")])
    assert counts(loaded) == {("alpha", "oer"): (1, 2), ("alpha", "suzuki"): (2, 2)}
    bare = Source(path=saved(tmp_path, [{"passed": 1}, {"passed": 0}]), agent="a", campaign="x")
    assert counts(load_records([bare])) == {("a", "x"): (1, 2)}


@pytest.mark.parametrize("text", ["model,task,passed\na,x,1/2\n", ",x\na,1/2\n", "task,a\nx,1/2\n"])
def test_a_files_own_names_are_never_replaced(tmp_path, text):
    (tmp_path / "results.csv").write_text(text)
    loaded = load_records([Source(path=tmp_path / "results.csv", agent="b", campaign="y")])
    assert counts(loaded) == {("a", "x"): (1, 2)}
    assert "so 'b' is not used" in account(loaded)


RUNS = [{"resolved": True}, {"resolved": False}]
ON_X = [run | {"task": "x"} for run in RUNS]


@pytest.mark.parametrize(
    "document",
    [
        {"agent": "a", "results": ON_X},
        {"campaign": "spring", "results": [{"agent": "a", "runs": ON_X}]},
        {"config": {"agent": {"name": "a"}}, "output": {"episodes": ON_X}},
        [{"Task": "x", "entrants": [{"agent": "a", "attempts": RUNS}]}],
        [{"agent": "a", "score": 0.5, "total": 2, "runs": ON_X}, {"agent": "b", "runs": []}],
        {"tasks": [{"task": "x", "about": "?"}], "board": [{"model": "a", "runs": ON_X}]},
        {"agents": {"a": {"tasks": {"x": RUNS}}}},
        [run | {"agent": "a", "tests": [{"passed": True}] * 3} for run in ON_X],
    ],
)
def test_a_nested_trial_inherits_the_names_around_it(tmp_path, document):
    assert counts(load_records([saved(tmp_path, document)])) == {("a", "x"): (1, 2)}


def test_nested_lines_with_the_users_own_keys(tmp_path):
    lines = [{"team": "a", "cost": 9, "runs": [{"task": "x", "hits": n}]} for n in (3, 1)]
    (path := tmp_path / "results.jsonl").write_text("\n".join(map(json.dumps, lines)))
    loaded = load_records([Source(path=path, columns={"agent": "team"})], success="hits>=2")
    assert counts(loaded) == {("a", "x"): (1, 2)}
    assert [record.cost for record in loaded.records] == [None, None]


@pytest.mark.parametrize(
    ("document", "message"),
    [
        ({"a": ON_X, "b": ON_X}, "several lists hold results: 'a', 'b'"),
        ([{"agent": "a", "dev": ON_X, "test": ON_X}], "entry 1: several lists"),
        ([{"name": "a", "runs": ON_X}], "no column names the agent"),
        ([{"agent": "a", "runs": [*ON_X, {"task": "x", "resolved": "?!"}]}], "1, runs entry 3"),
    ],
)
def test_nesting_that_leaves_a_doubt_is_refused(tmp_path, document, message):
    with pytest.raises(InputError, match=message):
        load_records([saved(tmp_path, document)])

import json
import os

import psutil
import pytest

from labquota._api.check import check_study
from scheduler.campaigns.tasks.task import read_task
from scheduler.grading import task_verifier
from scheduler.grading.errors import GraderError
from scheduler.grading.task_verifier import run_verifier
from tests import small_task as small
from tests.scheduler.service.rig import until
from tests.small_task import VERIFIER, rewrite

GATES = 'GATES = {"discovery_hits": 4, "ndcg_at_4": 0.6}\n'
REPORT = "open(os.environ['ASB_VERIFY_LOGS_DIR'] + '/metrics.json', 'w').write({})"


@pytest.fixture
def task(tmp_path):
    (tmp_path / "study.toml").write_text(small.CAMPAIGN)
    return small.copy_task(tmp_path)


def report_of(task, code):
    (task / VERIFIER).write_text(f"import json, os\n{GATES}{code}")
    return run_verifier(read_task(task), {}, "")


def test_it_runs_with_limits_as_a_plain_user_who_has_deno_and_no_secrets(task, monkeypatch):
    monkeypatch.setenv("PROVIDER_API_KEY", "secret")
    code = """
import decimal, resource, subprocess
facts = dict(
    passed=True, discovery_hits=0, ndcg_at_4=0, ids=[*os.getresuid(), *os.getresgid()],
    variables=list(os.environ), memory=resource.getrlimit(resource.RLIMIT_DATA),
    deno=subprocess.check_output(["deno", "eval", "console.log(6 * 7)"], text=True),
)
"""
    report = report_of(task, code + REPORT.format("json.dumps(facts)"))
    assert "error" not in report
    assert 0 not in report["ids"][: 6 if os.geteuid() == 0 else 3]
    assert "PROVIDER_API_KEY" not in report["variables"]
    assert 0 < max(report["memory"]) <= task_verifier.MEMORY_BYTES
    assert "42" in report["deno"]


@pytest.mark.parametrize(
    ("code", "said"),
    [
        ("import no_such_package", "No module named 'no_such_package'"),
        (REPORT.format("'{'"), "not JSON"),
        (REPORT.format("'{}'"), "whether the trial passed"),
        (REPORT.format(repr('{"passed": true, "discovery_hits": 4}')), "no number for ndcg_at_4"),
    ],
)
def test_a_verifier_without_a_usable_report_gives_an_error(task, code, said):
    assert said in report_of(task, code)["error"]


@pytest.mark.parametrize(("error", "runs"), [("model execution failed", 2), ("wrong ledger", 1)])
def test_it_is_run_again_if_a_busy_machine_could_explain_its_error(task, monkeypatch, error, runs):
    reports = [{"passed": False, "error": error}, {"passed": True}]
    unused = iter(reports)
    monkeypatch.setattr(task_verifier, "_attempt", lambda *_: next(unused))
    assert report_of(task, "") == reports[runs - 1]


def test_a_verifier_that_hangs_is_ended_with_what_it_started(task):
    rewrite(task / "task.toml", "timeout_sec = 120", "timeout_sec = 1")
    seconds = f"600.{os.getpid()}"
    report = report_of(task, f"import subprocess\nsubprocess.run(['sleep', '{seconds}'])")
    assert report["error"] == "it did not finish in 2 s"
    until(
        lambda: all(
            seconds not in (p.info["cmdline"] or ()) for p in psutil.process_iter(["cmdline"])
        )
    )


def test_check_tries_the_verifier(task, cli):
    status, out, _ = cli("check", task.with_name("study.toml"))
    assert status == 0
    assert "verifier: ready" in out and "held-out designs are hidden" in out


def test_check_fails_without_deno(task, cli, monkeypatch):
    def find_deno():
        raise GraderError("There is no Deno.")

    monkeypatch.setattr(task_verifier, "find_deno", find_deno)
    status, out, _ = cli("check", task.with_name("study.toml"), "--json")
    verifier = json.loads(out)["campaigns"][0]["verifier"]
    assert status == 1 and not verifier["ready"] and "There is no Deno" in verifier["message"]


@pytest.mark.parametrize(
    ("old", "new", "score"),
    [("rank + 2", "rank + 3", "learning"), ('& set(TRUTH["pool_hits"])', "", "discovery")],
)
def test_check_notices_a_verifier_that_means_something_else_by_a_metric(task, old, new, score):
    rewrite(task / VERIFIER, old, new)
    facts = check_study(task.with_name("study.toml"))
    assert not facts["ok"] and f"a trial's {score}" in facts["campaigns"][0]["verifier"]["message"]

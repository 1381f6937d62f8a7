"""Probes, metrics, the log and the shutdown."""

import json
import logging
import os
import signal
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families

import labquota
from labquota.cli.running.logs import service_log
from scheduler.service.http import health
from scheduler.service.operator.overview import Overview
from scheduler.state import events as ev
from tests.postgres import postgres_server
from tests.scheduler.service import bench_lab, rig

PLAIN = rig.NO_LEARNING + rig.ON_BENCH

posix = pytest.mark.skipif(os.name != "posix", reason="sends signals")


def probes(remote):
    return [remote.bearer(None).get(path)["code"] for path in ("/healthz", "/readyz")]


def scrape(remote, token=None):
    headers = {"Authorization": f"Bearer {token or remote.links['metrics_token']}"}
    return remote.http.get(remote.links["url"] + "/metrics", headers=headers)


def samples(remote):
    return {
        (sample.name.removeprefix("labquota_"), *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(scrape(remote).text)
        for sample in family.samples
    }


def lines_of(remote):
    return [json.loads(line) for line in remote.log.read_text().splitlines()]


def with_variables(variables):
    os.environ.update(variables)


def test_metrics_follow_the_study_and_name_routes_by_template(serve, bench):
    remote = serve(scheduler="budget = 100", campaigns=PLAIN)
    remote.play(1)
    remote.reach("ordering", round=2)
    (bench / "forget").touch()
    remote.play(2)
    remote.alert("unknown")
    ada = remote.trial("ada")
    assert [ada.get(path)["code"] for path in ("/v1/experiments/odd", "/v1/odd")] == [404, 404]
    found, status = samples(remote), remote.status()
    expected = {
        ("ordered_total", "north"): 16,
        ("measured_total", "north"): status["measured"],
        ("budget",): 100,
        ("budget_left",): status["budget_left"],
        ("jobs", "ended"): 1,
        ("jobs", "unknown"): 1,
        ("jobs", "running"): 0,
        ("alerts", "unknown"): 1,
        ("alerts", "failure"): 0,
        ("study_state", "running"): 1,
        ("leader",): 1,
        ("database_up",): 1,
        ("http_requests_total", "POST", "/v1/experiments", "200"): 4,
        ("http_request_duration_seconds_count", "POST", "/v1/experiments"): 4,
        ("http_requests_total", "GET", "/v1/experiments/{job_id}", "404"): 1,
        ("http_requests_total", "GET", "none", "404"): 1,
    }
    assert {key: found.get(key) for key in expected} == expected
    tick = ("last_tick_timestamp_seconds",)
    rig.until(lambda: time.time() > samples(remote)[tick] > found[tick] + 0.1)
    text = scrape(remote).text
    assert [word for word in (ada.base[-32:], "odd", '"ada"', "/t/") if word in text] == []


def test_metrics_are_closed_to_agents_and_their_token_opens_nothing_else(serve):
    remote = serve()
    links, ada = remote.links, remote.trial("ada")
    tokens = {name: links[f"{name}_token"] for name in ("operator", "viewer", "verifier")}
    tokens |= {"agent": links["agents"][0]["token"], "trial": ada.base[-32:], "stranger": "x"}
    opened = {name for name, token in tokens.items() if scrape(remote, token).is_success}
    assert (opened, ada.get("/metrics")["code"]) == ({"operator", "viewer"}, 403)
    watcher = remote.bearer(links["metrics_token"])
    assert [watcher.get(path)["code"] for path in ("/api/status", "/v1/status")] == [403, 403]
    new = remote.act("reissue", role="metrics")["token"]
    assert [scrape(remote, token).status_code for token in (None, new)] == [401, 200]


def test_liveness_notices_a_dead_scheduler_and_probes_are_never_throttled(serve, monkeypatch):
    remote = serve(service="requests_per_second = 1")
    rig.until(lambda: probes(remote) == [200, 200])
    assert [probes(remote) for _ in range(8)] == [[200, 200]] * 8
    monkeypatch.setattr(health, "STUCK_AFTER_SECONDS", 0.6)
    remote.service.background.scheduler.pause()
    rig.until(lambda: probes(remote) == [503, 503])
    remote.service.background.scheduler.resume()
    rig.until(lambda: probes(remote) == [200, 200])


@pytest.mark.extras
def test_without_its_database_it_is_alive_but_not_ready(spawn, tmp_path):
    with postgres_server() as server:
        variables = {"LABQUOTA_LOG_FORMAT": "json", "LABQUOTA_LOG_LEVEL": "debug"}
        remote = spawn(rig.live_study(tmp_path), server.url(), with_variables, variables)
        rig.until(lambda: probes(remote) == [200, 200])
        server.stop()
        try:
            assert (probes(remote), samples(remote)["database_up",]) == ([200, 503], 0)
            rig.until(lambda: samples(remote)["alerts", "failure"])
        finally:
            server.start()
        rig.until(lambda: probes(remote) == [200, 200] and samples(remote)["leader",])
        remote.process.terminate()
        remote.process.join()
    assert (remote.process.exitcode, "hunter2" in remote.log.read_text()) == (0, False)
    assert any(line.get("kind") == "failure" for line in lines_of(remote))


def careless_libraries(key, folder):
    """In the service's process: every way to the log, with secrets in it."""
    with_variables({"LABQUOTA_LOG_FORMAT": "json", "LABQUOTA_KEY": key})
    with_variables({"LABQUOTA_LOG_LEVEL": "debug"})
    warnings.simplefilter("always")

    def interventions(_):
        link = json.loads(next(folder.glob("*.json")).read_text())["trials"][0]["url"]

        def fail():
            raise ValueError(f"{link}\n{key} postgresql://app:hunter2@db/lab")

        logging.getLogger("apscheduler.scheduler").warning("late", extra={"job": [link]})
        warnings.warn(link, stacklevel=1)
        thread = threading.Thread(target=fail)
        thread.start()
        thread.join()
        fail()

    Overview.interventions = interventions


@posix
def test_the_json_log_has_the_whole_story_and_no_secret(spawn, tmp_path):
    key = 'a "quoted" key \\ that JSON has to escape'
    path = rig.live_study(tmp_path, campaigns=PLAIN, service="approve_rounds = true")
    remote = spawn(path, tmp_path / "study.db", careless_libraries, key, tmp_path)
    headers = {"Authorization": f"Bearer {remote.links['viewer_token']}", "Connection": "close"}
    assert remote.http.get(remote.links["url"] + "/api/actions", headers=headers).status_code == 500
    for stage in (1, 2):
        remote.play(stage)
        rig.until(lambda n=stage: remote.log.read_text().count('"kind": "approval"') == n)
        assert remote.act("approve", campaign="north")["ok"]
    rig.until(lambda: "StudyEnded" in remote.log.read_text())
    remote.process.terminate()
    remote.process.join()
    lines, text = lines_of(remote), remote.log.read_text()
    assert all({"time", "level", "logger", "message"} <= line.keys() for line in lines)
    events = {line.get("event"): line for line in lines}
    assert events.keys() >= {"started", "RoundOpened", "alert", "RoundApproved", "JobEnded"}
    assert (events["JobSent"]["job"], events["RoundOpened"]["round"]) == ("c1-w1-r2-j1", 2)
    assert [line["event"] for line in lines[-2:]] == ["stopping", "stopped"]
    failed = {line["logger"] for line in lines if "ValueError" in line.get("exception", "")}
    assert failed == {"uvicorn.error", "labquota"}
    assert {line["logger"] for line in lines} >= {"apscheduler.scheduler", "py.warnings"}
    secrets = [trial["url"][-32:] for trial in remote.links["trials"]]
    secrets += [remote.links["operator_token"], "has to escape", "hunter2"]
    assert [secret for secret in secrets if secret in text] == []


def test_a_failed_start_is_a_line_of_the_json_log(cli, tmp_path):
    status, _, err = cli("serve", tmp_path / "none.toml", "--log-format", "json")
    assert (status, json.loads(err)["event"], "none.toml" in err) == (2, "failed", True)


def slow_to_start(bench):
    """In the service's process: a lab that takes a job only when the test says so."""

    def milestone(name):
        if name == "before the lab starts":
            (bench / "asked").touch()
            rig.until((bench / "answer").exists)

    bench_lab.milestone = milestone


@posix
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_releases_long_polls_and_lets_a_submission_finish(spawn, tmp_path, bench, number):
    path, db = rig.live_study(tmp_path, campaigns=PLAIN), tmp_path / "study.db"
    remote = spawn(path, db, slow_to_start, bench)
    ada = remote.trial("ada")
    remote.play(1)
    rig.until((bench / "asked").exists)
    with ThreadPoolExecutor(1) as pool:
        poll = pool.submit(ada.get, "/v1/quota?wait=55")
        time.sleep(0.3)
        os.kill(remote.process.pid, number)
        assert poll.result(timeout=45)["state"] == "measuring"
    assert (probes(remote), ada.get("/v1/quota?wait=55")["code"]) == ([200, 503], 503)
    assert remote.act("capacity", campaign="north", capacity=10)["ok"]
    remote.process.join(2.5 if number == signal.SIGTERM else 0)  # Longer than other work gets.
    assert remote.process.is_alive()
    (bench / "answer").touch()
    remote.process.join()
    assert (remote.process.exitcode, "Traceback" in remote.log.read_text()) == (0, False)
    assert not db.with_name("study.db-wal").exists()
    remote = spawn(path, db)
    remote.play(2)
    assert (remote.result()["ordered"], len(bench_lab.executions(bench))) == (16, 2)
    assert "unknown" not in [seen.state for seen in rig.stored(db, ev.JobSeen)]
    assert (remote.campaign()["capacity"], labquota.audit(db).ok) == (10, True)


@posix
@pytest.mark.parametrize(("seconds", "signals", "status"), [("0.1", 1, 0), ("600", 2, -15)])
def test_a_lab_that_hangs_cannot_keep_it_from_stopping(
    spawn, tmp_path, bench, seconds, signals, status
):
    path = rig.live_study(tmp_path, campaigns=PLAIN)
    remote = spawn(path, tmp_path / "study.db", hanging, bench, seconds)
    remote.play(1)
    rig.until((bench / "asked").exists)
    for _ in range(signals):
        remote.process.terminate()
        rig.until(lambda: "Stopping on SIGTERM" in remote.log.read_text())
    remote.process.join(50)
    assert remote.process.exitcode == status


def hanging(bench, seconds):
    with_variables({"LABQUOTA_SHUTDOWN_SECONDS": seconds})
    slow_to_start(bench)


def test_a_token_that_starts_a_line_of_a_message_is_hidden(capsys):
    with service_log("text", "info"):
        logging.getLogger("labquota").info("It replied:\n%s", "a2" * 16)
    assert capsys.readouterr().err.endswith("It replied:\\n[hidden]\n")


def test_a_service_that_can_store_nothing_is_not_ready(spawn, tmp_path):
    remote = spawn(rig.live_study(tmp_path), tmp_path / "study.db")
    rig.until(lambda: probes(remote) == [200, 200])
    process = psutil.Process(remote.process.pid)
    limits = process.rlimit(psutil.RLIMIT_FSIZE)
    process.rlimit(psutil.RLIMIT_FSIZE, (1, limits[1]))  # Writes now fail as on a full disk.
    rig.until(lambda: probes(remote) == [200, 503])
    process.rlimit(psutil.RLIMIT_FSIZE, limits)
    rig.until(lambda: probes(remote) == [200, 200])

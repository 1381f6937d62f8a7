"""`prepare` and `run` have no status to look at, so they say when a job needs a person."""

import pytest

from lab_adapters.lab import JobReport, JobState
from lab_adapters.replay import ReplayLab
from scheduler.runner import foreground
from tests.small_study import write_study
from tests.technician import write_bare_study


@pytest.mark.parametrize("command", ["prepare", "run"])
def test_a_stalled_job_and_then_an_unknown_one_reach_the_log_and_the_webhook(
    cli, tmp_path, monkeypatch, caplog, webhook, command
):
    url, received = webhook
    reports = iter([JobReport(JobState.RUNNING, message="warming up")] * 5)

    def answer(*_):
        return next(reports, JobReport(JobState.UNKNOWN, message="it forgot"))

    for lab in ("lab_adapters.inbox.InboxLab", f"{ReplayLab.__module__}.ReplayLab"):
        monkeypatch.setattr(f"{lab}.submit", answer)
        monkeypatch.setattr(f"{lab}.poll", answer)
    monkeypatch.setattr(foreground, "POLL_SECONDS", 0.01)
    path = write_bare_study(tmp_path) if command == "prepare" else write_study(tmp_path)
    service = f'[service]\nstalled_after = "0.015s"\nalert_webhook = "{url}"\n'
    path.write_text(path.read_text() + service)
    status, _, err = cli(command, path)
    assert (status, err.count("warming up") >= 1) == (1, True)
    assert caplog.text.count("has been at the lab for more than 0.015s (warming up)") == 1
    assert [(each["study"], each["kind"], each["campaign"]) for each in received] == [
        ("study", "stalled", "north"),
        ("study", "unknown", "north"),
    ]

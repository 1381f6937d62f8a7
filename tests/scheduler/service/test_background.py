import threading
from datetime import datetime, timedelta

import pytest

from scheduler.runner.work import Work
from scheduler.service import background
from scheduler.service.background import Background
from tests.scheduler.service import rig


@pytest.fixture
def running():
    """A `Background`, the work that is due, and a list that grows with each tick."""
    due, ticks = [], []
    work = Background(lambda: (ticks.append(None), work.keep_running(due)))
    work.start()
    yield work, due, ticks
    work.stop(0)


@pytest.mark.parametrize("hours", [-1, 24 * 365])
def test_ticks_and_polls_go_on_when_the_wall_clock_is_set(running, monkeypatch, hours):
    class Shifted(datetime):
        @classmethod
        def now(cls, tz=None):
            return datetime.now(tz) + timedelta(hours=hours)

    _, due, ticks = running
    polls = []
    due.append(Work("polling", lambda: polls.append(None), 0.05))
    rig.until(lambda: polls)
    for module in ("apscheduler.schedulers.base", "apscheduler.triggers.interval"):
        monkeypatch.setattr(f"{module}.datetime", Shifted)
    monkeypatch.setattr(background, "datetime", Shifted)
    ticked, polled = len(ticks), len(polls)
    rig.until(lambda: len(ticks) > ticked + 2 and len(polls) > polled + 2)


def test_work_that_hangs_runs_once_and_holds_up_no_other(running):
    _, due, _ = running
    release, starts, polls = threading.Event(), [], []
    due.append(Work("hanging", lambda: (starts.append(None), release.wait(60)), 0.01))
    due.append(Work("polling", lambda: polls.append(None), 0.01))
    rig.until(lambda: len(polls) > 10 and starts)
    assert len(starts) == 1
    release.set()


def test_a_failure_is_shown_and_retried_for_as_long_as_the_work_is_due(running, monkeypatch):
    monkeypatch.setattr(background, "RETRY_SECONDS", 0.02)
    work, due, _ = running
    attempts = []
    due.append(Work("dividing", lambda: (attempts.append(None), 1 / 0)))
    rig.until(lambda: len(attempts) > 2)
    assert work.failures == {"dividing": "ZeroDivisionError was raised"}
    due.clear()
    rig.until(lambda: not work.failures)

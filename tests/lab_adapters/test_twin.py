"""The twin predicts what the table lacks, says so, and rehearses a lab's faults."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from lab_adapters.conformance import PhysicalLabConformance
from lab_adapters.journal import MemoryJournal
from lab_adapters.lab import Job, JobState, Reading, WellStatus
from lab_adapters.registry import LabContext, make_lab
from lab_adapters.twin import Surrogate
from lab_adapters.twin import lab as twin_lab
from labquota_base.errors import InputError

FEATURES = np.random.default_rng(0).random((200, 2))
TRUTH = 10 * FEATURES[:, :1] + 3 * FEATURES[:, 1:] ** 2
HALF = np.where(np.arange(200)[:, None] < 100, TRUTH, np.nan)
IDS = tuple(map(str, range(200)))
JOB = Job("key", "screen", IDS, {}, ("y",), wave=1, step="first")


def twin(values=TRUTH, journal=None, study_seed=0, **settings):
    rows = {design: row for row, design in enumerate(IDS)}
    journal = journal or MemoryJournal()
    context = LabContext(None, rows, ("y",), values, journal, features=FEATURES, seed=study_seed)
    return make_lab("twin", settings, context)


def errors(lab, job=JOB):
    return np.array([each.values["y"] for each in lab.submit(job).readings]) - TRUTH[:, 0]


class CountingJournal(MemoryJournal):
    """A twin runs a job by drawing its readings, and a draw counts once it is stored."""

    def __init__(self):
        super().__init__()
        self.runs = Counter()

    def put_if_absent(self, key, entry):
        stored = super().put_if_absent(key, entry)
        if stored and "report" in entry:
            self.runs[key.rpartition("/")[2]] += 1
        return stored


class TwinHarness:
    def __init__(self, delay):
        self.job = Job("", "screen", ("1", "2", "stray"), {}, ("y",))
        self.expected = {d: Reading(WellStatus.MEASURED, {"y": TRUTH[int(d), 0]}) for d in "12"}
        self.expected["stray"] = Reading(WellStatus.FAILED)
        self.journal, self.delay = CountingJournal(), delay

    def open(self):
        return twin(
            np.where(np.arange(200)[:, None] < 9, TRUTH, np.nan), self.journal, **self.delay
        )

    def finish(self, key):
        """A twin's job ends by itself."""

    def executions(self, key):
        return self.journal.runs[key] if key else self.journal.runs.total()


class TestTwin(PhysicalLabConformance):
    @pytest.fixture
    def harness(self):
        return TwinHarness({"delay": 0.03})


def test_recorded_values_are_exact_and_predictions_are_marked():
    lab = twin(HALF)
    off = errors(lab)
    assert [each.predicted for each in lab.poll("key").readings] == [False] * 100 + [True] * 100
    assert not off[:100].any()
    (accuracy,) = lab.surrogate.accuracy
    assert 0.5 < accuracy.rmse / np.sqrt(np.mean(off[100:] ** 2)) < 2
    assert accuracy.r2 > 0.95
    assert f"cross-validated error {accuracy.rmse:.3g}" in lab.health().message


def test_a_twin_of_pure_noise_admits_it_and_its_stand_in_is_as_rough():
    noise = np.where(np.isnan(HALF), np.nan, np.random.default_rng(1).normal(size=HALF.shape))
    surrogate = Surrogate(FEATURES, noise, ["y"])
    assert surrogate.accuracy[0].r2 < 0.1
    scattered = surrogate.scattered(seed=0)
    assert (scattered[:100] == noise[:100]).all()
    assert surrogate.completed[100:].std() < 0.8 * noise[:100].std() < scattered[100:].std()


def test_noise_follows_the_seed_and_the_step_and_not_the_key():
    first = errors(twin(noise=2))
    assert first.std() == pytest.approx(2, rel=0.15)
    assert (first == errors(twin(noise={"y": 2}), replace(JOB, key="another run"))).all()
    assert (first != errors(twin(noise=2), replace(JOB, step="second"))).all()
    assert (first != errors(twin(noise=2, study_seed=1))).all()
    assert (first == errors(twin(noise=2, study_seed=1, seed=0))).all()


def test_drift_grows_with_the_wave():
    assert not errors(twin(drift=-0.5)).any()
    assert errors(twin(drift=-0.5), replace(JOB, wave=4)) == pytest.approx(-1.5)


def test_wells_fail_at_their_rate():
    failed = [each for each in twin(failure_rate=0.25).submit(JOB).readings if not each.values]
    assert 30 < len(failed) < 70
    assert {each.status for each in failed} == {WellStatus.FAILED}


def test_a_job_takes_its_delay(monkeypatch):
    lab, states = twin(delay=60), []
    for now in (1000, 1059, 1060):
        monkeypatch.setattr(twin_lab.time, "time", lambda now=now: now)
        states.append(lab.submit(JOB).state)
    assert states == [JobState.RUNNING, JobState.RUNNING, JobState.COMPLETED]


def test_too_few_values_and_bad_settings_are_explained():
    health = twin(np.full_like(TRUTH, np.nan)).health()
    assert not health.ready
    assert "labquota prepare" in health.message
    with pytest.raises(InputError, match="failure_rate"):
        twin(failure_rate=5)
    with pytest.raises(InputError, match="Did you mean 'y'"):
        twin(noise={"Y": 1})

import numpy as np
import pytest

from lab_adapters.lab import Job, JobState, WellStatus
from lab_adapters.replay import ReplayLab
from labquota_base.errors import LabquotaError


@pytest.fixture
def lab():
    values = np.array([[1.0, 2.0], [0.0, -4.0], [5.0, np.nan]])
    return ReplayLab({"a": 0, "b": 1, "gap": 2}, ("lead", "zinc"), values)


def job(*designs):
    return Job("key", "campaign", designs, {}, ("lead", "zinc"))


def test_each_well_gets_its_recorded_values_in_order(lab):
    report = lab.submit(job("b", "a", "b"))
    a, b = {"lead": 1.0, "zinc": 2.0}, {"lead": 0.0, "zinc": -4.0}
    assert report.state is JobState.COMPLETED
    assert [reading.values for reading in report.readings] == [b, a, b]


def test_a_design_without_every_value_fails_alone(lab):
    readings = lab.submit(job("gap", "a", "stranger")).readings
    assert [r.status for r in readings] == [
        WellStatus.FAILED,
        WellStatus.MEASURED,
        WellStatus.FAILED,
    ]
    assert not readings[0].values


def test_a_key_names_one_job(lab):
    report = lab.submit(job("a"))
    assert lab.submit(job("a")) == lab.poll("key") == lab.cancel("key") == report
    with pytest.raises(LabquotaError, match="other designs"):
        lab.submit(job("b"))
    assert lab.poll("key") == report


def test_a_key_never_seen_is_unknown_and_not_a_refund(lab):
    assert lab.poll("other").state is lab.cancel("other").state is JobState.UNKNOWN

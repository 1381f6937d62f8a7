"""Whatever an adapter returns, the ledger opens and audits, and no agent is blamed."""

import json
import math
import tempfile
from decimal import Decimal
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import labquota
from lab_adapters.lab import Job, JobReport, JobState, Reading, WellStatus
from lab_adapters.replay import ReplayLab
from scheduler.runner.foreground import UnknownJobError
from scheduler.runner.readings import checked
from scheduler.state import events as ev
from scheduler.store import codec
from scheduler.store.database import Database
from scheduler.store.ledger import Ledger
from tests.small_study import CAMPAIGN, write_study

JOB = Job("k", "north", ("a", "b"), {}, ("gain",))
GOOD = Reading(WellStatus.MEASURED, {"gain": 1.0})
# Every real reading is a hit, so a trial can fail only if a bad value is held against it.
EASY = CAMPAIGN.split("holdout")[0] + 'discovery = { rule = "hits", at_least = -5, need = 8 }\n'
ONE_WAVE = 'policy = "full"\nwaves = 1'

NOT_NUMBERS = [None, "OVRFLW", "1.5", math.nan, math.inf, -math.inf, np.float32("nan"), True]
NOT_NUMBERS += [1j, 10**400, Decimal("NaN"), b"1", [1.0], {"x": 1}, np.array([1.0, 2.0]), "\ud800"]
junk = st.sampled_from(NOT_NUMBERS) | st.text(max_size=3)
numbers = st.sampled_from([3, 2.5, np.float32(7), np.int64(4), Decimal("1.25")])
wells = st.one_of(
    st.builds(lambda value: Reading(WellStatus.MEASURED, {"gain": value}), numbers | junk),
    st.builds(
        Reading,
        st.sampled_from([*WellStatus, "measured", "fine", None]),
        st.dictionaries(st.sampled_from(["gain", "gian", 7]), numbers | junk) | junk,
        junk,
    ),
    junk,
)


def measured(value, name="gain"):
    return JobReport(JobState.COMPLETED, (GOOD, Reading(WellStatus.MEASURED, {name: value})))


@pytest.mark.parametrize("value", NOT_NUMBERS, ids=range(len(NOT_NUMBERS)))
def test_a_value_that_is_no_finite_number_fails_only_its_own_well(value):
    good, bad = checked(measured(value), JOB).readings
    assert (good, bad.status, bad.values) == (GOOD, WellStatus.FAILED, {})
    assert bad.note.startswith("the lab gave")


@pytest.mark.parametrize("value", [np.float32(2.5), np.float16(2.5), Decimal("2.5")])
def test_numbers_of_other_types_are_numbers(value):
    assert json.dumps(checked(measured(value), JOB).readings[1].values) == '{"gain": 2.5}'


def test_a_measurement_that_is_misnamed_throughout_holds_the_job():
    wrong = Reading(WellStatus.MEASURED, {"gian": 1.0})
    report = checked(JobReport(JobState.COMPLETED, (wrong, wrong)), JOB)
    assert report.state is JobState.UNKNOWN
    assert report.message == "no well has a value for 'gain'; the lab gave 'gian'"


@settings(max_examples=40)
@given(
    st.lists(wells, min_size=1, max_size=9), st.just("") | junk, st.sampled_from([0] * 5 + [None])
)
def test_no_answer_spoils_the_ledger_or_fails_an_agent(answers, message, extra):
    def submit(_, job):
        readings = [answers[place % len(answers)] for place in range(len(job.designs))]
        return JobReport(JobState.COMPLETED, readings, message, extra_wells=extra)

    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        patch.setattr(ReplayLab, "submit", submit)
        path = write_study(Path(folder), scheduler=ONE_WAVE, campaigns=EASY)
        try:
            labquota.run_study(path)
        except UnknownJobError as held:
            assert "no well has a value" in str(held) or "extra wells" in str(held)
        assert labquota.audit(path.with_suffix(".db")).ok
        result = labquota.read_result(path.with_suffix(".db"))
    assert False not in [trial.outcome for trial in result.trials]
    ends = [event for event in result.events if isinstance(event, ev.JobEnded)]
    assert all(math.isfinite(v) for end in ends for r in end.readings for v in r.values.values())


@pytest.mark.filterwarnings("ignore:Pydantic serializer")
def test_an_event_that_could_not_be_read_back_is_not_stored(tmp_path):
    started = labquota.run_study(write_study(tmp_path, scheduler=ONE_WAVE)).events[0]
    with Database(tmp_path / "other.db", writable=True) as database:
        with pytest.raises(ValueError, match="valid number"):
            Ledger.create(database, started).append(
                ev.JobEnded("north", "k", measured("x").readings)
            )
        assert len(Ledger.read(database).entries) == 1


@pytest.mark.parametrize("value", [None, "OVRFLW", math.nan, math.inf])
def test_a_ledger_that_release_0_1_spoilt_opens_and_goes_on(tmp_path, monkeypatch, value):
    path = write_study(tmp_path, scheduler=ONE_WAVE, campaigns=EASY)
    events = labquota.run_study(path, tmp_path / "sound.db").events
    first_end = next(n for n, event in enumerate(events) if isinstance(event, ev.JobEnded))
    encode = codec.encode

    def as_release_0_1_could(event):
        kind, payload = encode(event)
        fields = json.loads(payload)
        for reading in fields.get("readings", ()):
            reading["values"]["gain"] = value
        return kind, json.dumps(fields)

    db = tmp_path / "study.db"
    with Database(db, writable=True) as database, monkeypatch.context() as patch:
        patch.setattr(codec, "encode", as_release_0_1_could)
        ledger = Ledger.create(database, events[0])
        for event in events[1 : first_end + 1]:
            ledger.append(event)
    result = labquota.run_study(path)
    assert result.ending
    assert {trial.outcome for trial in result.trials} == {None}
    assert labquota.audit(db).ok
    labquota.write_report(result, tmp_path / "report.html")
    labquota.export_study(db, tmp_path / "export")

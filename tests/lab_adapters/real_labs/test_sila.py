"""What is particular to SiLA 2: the mapping and the record of keys."""

import pytest

from lab_adapters.conformance import check_completed_once, new_job, wait_for
from lab_adapters.lab import JobState, LabUnreachableError
from tests.lab_adapters.real_labs.rigs import COMMANDS, KEYED, check_works, on
from tests.lab_adapters.real_labs.test_faults import check_unknown_for_good

pytestmark = pytest.mark.real_labs


@on(*COMMANDS)
def test_a_mapping_that_does_not_fit_the_command_starts_nothing(rig):
    before = rig.executions("")
    for changes, message in [
        ({"feature": "PlateAsay"}, "no feature 'PlateAsay'. Did you mean 'PlateAssay'?"),
        ({"command": "RunPlates"}, "no command 'RunPlates'. Did you mean 'RunPlate'?"),
        ({"constants": {"Asay": "x"}}, "no parameter 'Asay'. Did you mean 'Assay'?"),
        ({"constants": {}}, "needs the parameter 'Assay'"),
        ({"response": "Value"}, "no response 'Value'. Did you mean 'Values'?"),
        ({"busy_errors": ["Bussy"]}, "no defined error 'Bussy'. Did you mean 'Busy'?"),
        ({"feature": "BatchMeasurement", "command": "Submit"}, "is not observable"),
    ]:
        lab = rig.open(**changes)
        assert message in lab.health().message
        with pytest.raises(LabUnreachableError):
            lab.submit(new_job(rig))
    refused = rig.open(parameters={"PlateName": "key"}, constants={"Samples": 3, "Assay": "x"})
    assert refused.submit(new_job(rig)).state is JobState.NOT_RUN
    assert rig.executions("") == before


@on(*COMMANDS)
def test_a_response_for_each_readout(rig):
    feature = "org.labquota/examples/PlateAssay/v1"
    check_works(rig, feature=feature, responses={"absorbance": "Values"})


@on(*KEYED)
def test_the_server_runs_a_key_once_even_if_the_journal_is_lost(rig):
    job = rig.begin(rig.open())
    rig.folder /= "elsewhere"
    lab = rig.open()
    lab.submit(job)
    check_completed_once(rig, lab, job)


def strand(rig, job, monkeypatch, *, arrives):
    """Leave a job as a kill would, after its claim and before its reply."""
    lab = rig.open()
    start = lab._link.start

    def start_and_die(order, ticket):
        if arrives:
            start(order, ticket)
        raise KeyboardInterrupt

    monkeypatch.setattr(lab._link, "start", start_and_die)
    with pytest.raises(KeyboardInterrupt):
        lab.submit(job)


@on(*KEYED)
def test_a_start_that_never_arrived_can_be_withdrawn_and_refunded(rig, monkeypatch):
    job = new_job(rig)
    strand(rig, job, monkeypatch, arrives=False)
    assert rig.open().cancel(job.key).state is JobState.NOT_RUN
    rig.folder /= "elsewhere"  # A sender that knows nothing of the cancel.
    assert rig.open().submit(job).state is JobState.NOT_RUN
    assert rig.executions(job.key) == 0


@on(*KEYED)
def test_a_restart_keeps_a_queued_job(rig):
    lab, queued = rig.open(), new_job(rig)
    rig.begin(lab)
    assert lab.submit(queued).state is JobState.QUEUED
    rig.servers[0].kill()
    rig.servers[0].start()
    check_completed_once(rig, lab, queued)


@on(*KEYED)
def test_a_server_that_lost_its_record_is_not_sent_the_job_again(rig, monkeypatch):
    job = new_job(rig)
    strand(rig, job, monkeypatch, arrives=True)
    wait_for(lambda: rig.executions(job.key), "the job to begin")
    rig.servers[0].kill()
    for file in rig.bench.glob("jobs.db*"):
        file.unlink()
    rig.servers[0].start()
    check_unknown_for_good(rig, job, executions=1)

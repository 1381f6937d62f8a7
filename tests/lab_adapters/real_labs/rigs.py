"""Each way of reaching a lab, as a harness for the conformance suite and the fault tests."""

from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx
import numpy as np
import pytest

from lab_adapters.conformance import check_completed_once, new_job, wait_for
from lab_adapters.lab import Job, JobState, Reading, WellStatus
from lab_adapters.registry import LabContext, make_lab
from tests.lab_adapters.real_labs.relay import Relay
from tests.lab_adapters.real_labs.servers import EXAMPLES, ExampleServer, free_port

MADSCI = ("node", "workcell")
KEYED = ("sila2-keyed", "unitelabs-keyed")
COMMANDS = ("sila2-command", "unitelabs-command")
EVERY = (*MADSCI, *KEYED, *COMMANDS)

RUN_PLATE = {
    "feature": "PlateAssay",
    "command": "RunPlate",
    "parameters": {"PlateName": "key", "Samples": "designs"},
    "constants": {"Assay": "absorbance"},
    "busy_errors": ["Busy"],
}


def on(*names):
    """Runs a test on these labs. The tests of one lab share a worker, and so its servers."""
    cases = [pytest.param(name, marks=pytest.mark.xdist_group(name)) for name in names]
    return pytest.mark.parametrize("lab_name", cases)


@dataclass
class RunningLab:
    """The servers of one lab. The first is the one that labquota talks to."""

    name: str
    bench: object
    servers: list
    data_port: int = 0


@contextmanager
def running_lab(name, folder, *options):
    bench = folder / "bench"
    table = folder / "dyes.csv"
    table.write_text((EXAMPLES / "dyes.csv").read_text() + "dark,0,0,0,inf\nclear,0,0,0,-inf\n")
    arguments = (table, "--folder", bench, *options)
    with ExitStack() as stack:
        if name in MADSCI:
            server = ExampleServer("madsci", "madsci_node.py", folder, *arguments)
        else:
            script = "sila2_server.py" if "sila2" in name else "sila_unitelabs_server.py"
            server = ExampleServer("sila", script, folder, *arguments)
        lab = RunningLab(name, bench, [stack.enter_context(server)])
        if name == "workcell":
            lab.data_port = free_port()
            ports = ("--data-port", lab.data_port, "--location-port", free_port())
            node = ("--node", f"http://127.0.0.1:{server.port}")
            script = Path(__file__).with_name("settable_workcell.py")
            manager = ExampleServer("madsci", script, folder, *node, *ports)
            lab.servers.insert(0, stack.enter_context(manager))
        yield lab


class Rig:
    """A lab, reached through a relay, with a journal of its own."""

    def __init__(self, lab, folder):
        self.name, self.servers, self.bench, self.folder = lab.name, lab.servers, lab.bench, folder
        self.kind = "madsci" if lab.name in MADSCI else "sila"
        self.relay = Relay(lab.servers[0].port)
        self.settings = {"timeout": 120.0, **self._address(lab)}
        self.expected = {
            "mix-1": Reading(WellStatus.MEASURED, {"absorbance": 0.8333}),
            "not in stock": Reading(WellStatus.FAILED),
            "mix-4": Reading(WellStatus.MEASURED, {"absorbance": 1.7083}),
        }
        factors = {design: {"red": "10"} for design in self.expected}
        self.job = Job("", "dyes", tuple(self.expected), factors, ("absorbance",))

    def _address(self, lab):
        if self.kind == "sila":
            address = {"host": "127.0.0.1", "port": self.relay.port, "tls": False}
            return address | RUN_PLATE if self.name in COMMANDS else address
        address = {"url": f"http://127.0.0.1:{self.relay.port}"}
        if self.name == "workcell":
            address["data_url"] = f"http://127.0.0.1:{lab.data_port}"
            address["workflow"] = str(EXAMPLES / "measure.workflow.yaml")
        return address

    def open(self, **changes):
        context = LabContext(self.folder, {}, self.job.readouts, np.empty((0, 1)))
        return make_lab(self.kind, self.settings | changes, context)

    def hold(self, key=""):
        (self.bench / f"hold-{key}".rstrip("-")).touch()

    def finish(self, key):
        for name in ("hold", f"hold-{key}"):
            (self.bench / name).unlink(missing_ok=True)

    def runs(self):
        log = self.bench / "runs.log"
        return log.read_text().splitlines() if log.exists() else []

    def executions(self, key):
        return self.runs().count(key) if key else len(self.runs())

    def start_marker(self, job):
        """Bytes that only the request that starts a job holds."""
        if self.name in MADSCI:
            return b"/start " if self.name == "node" else b"POST /workflow "
        return b'"wells"' if self.name in KEYED else job.key.encode()

    def begin(self, lab):
        """A job that has begun on the bench, and is held there."""
        job = new_job(self)
        self.hold(job.key)
        lab.submit(job)
        wait_for(
            lambda: lab.poll(job.key).state is JobState.RUNNING and self.executions(job.key),
            "the job to begin",
        )
        return job

    def http(self, method, path, server=0, **content):
        """A request to a MADSci server that goes round the adapter, as an operator's would."""
        url = f"http://127.0.0.1:{self.servers[server].port}{path}"
        return httpx.request(method, url, timeout=120, trust_env=False, **content).json()

    def node_as_the_workcell_sees_it(self):
        return self.http("GET", "/nodes")["bench"]["status"]

    def wait_until_ready(self):
        lab = self.open()
        wait_for(lambda: lab.health().ready, "the lab to be ready")

    def close(self):
        self.relay.close()
        for hold in self.bench.glob("hold*"):
            hold.unlink()


def check_works(rig, **changes):
    lab, job = rig.open(**changes), new_job(rig)
    lab.submit(job)
    check_completed_once(rig, lab, job)

"""Starts the example servers, each in its lab system's own environment."""

import os
import random
import socket
import subprocess
from pathlib import Path

import pytest

from lab_adapters.conformance import wait_for

ROOT = Path(__file__).resolve().parents[3]
EXAMPLES = ROOT / "examples" / "labs"


def python_of(environment):
    python = ROOT / f".venv-{environment}" / "bin" / "python"
    if not python.exists():
        pytest.skip("needs the environments that .ci/lab-environments builds")
    return python


def _candidate_ports():
    # Below the ports that the system hands to clients, so that a restarted server gets its own
    # back; and in a band for each worker, so that two cannot pick the same.
    band = 20_000 + 1000 * (int(os.environ.get("PYTEST_XDIST_WORKER", "gw0")[2:]) % 12)
    yield from random.sample(range(band, band + 1000), 1000)


_CANDIDATES = _candidate_ports()


def free_port():
    for port in _CANDIDATES:
        try:
            socket.create_server(("127.0.0.1", port)).close()
        except OSError:
            continue
        return port
    raise AssertionError("no port is free")


class ExampleServer:
    """One of the scripts in examples/labs, running in a folder of its own."""

    def __init__(self, environment, script, folder, *arguments):
        self.port = free_port()
        self._command = [python_of(environment), EXAMPLES / script, "--port", self.port, *arguments]
        self._folder = folder / Path(script).stem
        (self._folder / ".madsci").mkdir(parents=True)  # Or MADSci looks for one further up.
        self._process = None

    def start(self):
        log = self._folder / "server.log"
        with log.open("ab") as output:
            self._process = subprocess.Popen(
                list(map(str, self._command)),
                cwd=self._folder,
                env={"HOME": str(self._folder), "PATH": os.defpath},  # No outside settings.
                stdout=output,
                stderr=output,
            )

        def is_listening():
            assert self._process.poll() is None, log.read_text()[-3000:]
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", self.port)) == 0

        wait_for(is_listening, f"{self._folder.name} to listen")

    def kill(self):
        if self._process:
            self._process.kill()
            self._process.wait()

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.kill()
            raise
        return self

    def __exit__(self, *_):
        self.kill()

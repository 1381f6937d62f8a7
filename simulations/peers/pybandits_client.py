"""The best-arm bandit of pybandits. It runs in its own environment, as its pins conflict."""

import atexit
import json
import os
import subprocess
import threading
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from labquota_base.errors import InputError, LabquotaError
from scheduler.engine.beliefs.per_agent import PerAgentBelief
from scheduler.engine.policies.rivals import WholeTrials
from scheduler.engine.policy import RoundView

PYTHON_VARIABLE = "LABQUOTA_PYBANDITS_PYTHON"
BESIDE_THE_CHECKOUT = Path(__file__).parents[2] / ".venv-pybandits" / "bin" / "python"
_ONE_AT_A_TIME = threading.Lock()


@dataclass(eq=False)
class Pybandits(WholeTrials):
    """Asks for a pick for each free slot. An agent picked twice for a campaign runs once."""

    chosen = "picked by the bandit"
    passed_over = "not picked by the bandit"

    def __post_init__(self) -> None:
        self._python = Path(os.environ.get(PYTHON_VARIABLE, BESIDE_THE_CHECKOUT))
        if not self._python.is_file():
            remedy = f"Run `make peers`, or set {PYTHON_VARIABLE} to a Python that has pybandits."
            raise InputError("this policy needs pybandits in an environment of its own", remedy)
        self._picks: list[int] = []
        self._seen = -1

    def choose(self, view: RoundView, wanted: int) -> Iterable[int]:
        if self._seen != len(view.evidence.finished) or len(self._picks) < wanted:
            self._seen = len(view.evidence.finished)
            self._picks = self._ask(view, wanted * len(view.opening))
        picks, self._picks = self._picks[:wanted], self._picks[wanted:]
        return picks

    def _ask(self, view: RoundView, picks: int) -> list[int]:
        assert isinstance(view.belief, PerAgentBelief)
        resolved, trials = view.belief.counts()
        counts = [
            (round(s), round(n - s))
            for s, n in zip(resolved.tolist(), trials.tolist(), strict=True)
        ]
        request = {"counts": counts, "picks": picks, "seed": int(view.rng.integers(2**31))}
        with _ONE_AT_A_TIME:
            server = _server(self._python)
            assert server.stdin and server.stdout
            print(json.dumps(request), file=server.stdin, flush=True)
            reply = server.stdout.readline()
        if not reply:
            _server.cache_clear()
            raise LabquotaError(f"pybandits stopped under {self._python}; its error is above.")
        return [int(agent) for agent in json.loads(reply)]


@cache
def _server(python: Path) -> "subprocess.Popen[str]":
    script = Path(__file__).with_name("pybandits_server.py")
    # Isolated, so that the files beside the script cannot shadow its packages.
    command = [str(python), "-I", str(script)]
    server = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    atexit.register(server.communicate)
    return server

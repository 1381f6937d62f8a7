"""A lab in a folder that, like a real one, runs whatever it is sent and removes no duplicate.

A test steers it with files: `hold` keeps jobs running, `away` makes it unreachable, `forget` makes
it deny its jobs, `fail` fails the jobs whose keys end in one of its words, and `dry` lists
designs whose wells give nothing.
"""

import json
import math
import uuid

from lab_adapters.lab import JobState, LabUnreachableError
from lab_adapters.remote.credentials import Credentials
from lab_adapters.remote.lab import RemoteLab
from lab_adapters.remote.link import Link, Sighting
from lab_adapters.remote.settings import RemoteSettings
from tests.small_space import measure
from tests.technician import gain

KIND, FACTORY = "bench", f"{__name__}:make"


def make(settings, context):
    link = BenchLink(context.folder / settings.get("path", "bench"), context)
    return RemoteLab(KIND, link, RemoteSettings(patience=0.0), context.journal, Credentials())


def executions(folder):
    """The key of each job that was run, as often as it was."""
    return sorted(path.name.rpartition(".")[0] for path in folder.glob("runs/*"))


def milestone(name):
    """Called before and after a job starts. The kill test replaces it."""


class BenchLink(Link):
    repeatable = False

    def __init__(self, folder, context):
        self._folder, self._context = folder, context

    def describe(self):
        return "a bench"

    def prepare(self, order):
        self._answer()
        return ""

    def start(self, order, ticket):
        milestone("before the lab starts")
        dry = self._words("dry")
        values = [None if well["design"] in dry else self._read(well) for well in order["wells"]]
        handle = f"{order['key']}.{uuid.uuid4().hex}"
        (self._folder / "runs").mkdir(parents=True, exist_ok=True)
        draft = self._folder / handle
        draft.write_text(json.dumps(values))
        draft.rename(self._folder / "runs" / handle)
        milestone("after the lab starts")
        return handle

    def find(self, order, ticket):
        self._answer()
        return next((path.name for path in self._folder.glob(f"runs/{order['key']}.*")), None)

    def look(self, handle):
        self._answer()
        if (self._folder / "forget").exists():
            return Sighting(JobState.UNKNOWN, "it has no such job")
        stopped = (self._folder / f"stopped-{handle}").exists()
        if stopped or handle.rpartition(".")[0].endswith(tuple(self._words("fail"))):
            return Sighting(JobState.FAILED, "the arm stopped")
        if (self._folder / "hold").exists():
            return Sighting(JobState.RUNNING)
        values = json.loads((self._folder / "runs" / handle).read_text())
        return Sighting(JobState.COMPLETED, result=values)

    def stop(self, handle):
        (self._folder / f"stopped-{handle}").touch()
        return True

    def _read(self, well):
        """A well of the small space is read from its factors, and any other as the table is."""
        if "base" in (factors := well["factors"]):
            return measure({name: v if name == "base" else float(v) for name, v in factors.items()})
        value = float(self._context.values[self._context.rows[well["design"]], 0])
        return gain(well["design"]) if math.isnan(value) else value

    def _answer(self):
        if (self._folder / "away").exists():
            raise LabUnreachableError("no answer")

    def _words(self, name):
        path = self._folder / name
        return path.read_text().split() if path.exists() else []

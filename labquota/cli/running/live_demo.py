"""The live demo: a robot that takes its time, and a plate reader for whoever plays technician."""

import random
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, fields
from pathlib import Path
from string import ascii_uppercase

from lab_adapters.inbox import InboxLab
from lab_adapters.inbox.layout import PLATE_SHAPES, Layout, Position
from lab_adapters.journal import Journal
from lab_adapters.lab import Health, Job, JobReport, JobState, Lab
from labquota._api.files import template
from labquota._api.serve import serve
from labquota.cli.output import respond
from labquota.cli.running.signals import StopSignals
from labquota_base.errors import explaining_os_errors
from labquota_base.files import write_file
from scheduler.service.service import Service
from scheduler.studyfile.study import Study, load_study

READER = "reader"
ROBOT_SECONDS = 6.0


@dataclass
class _SlowRobot:
    """Keeps another lab's answers back for a while, so that a person can watch."""

    lab: Lab
    began: dict[str, float] = field(default_factory=dict)

    def submit(self, job: Job) -> JobReport:
        self.began.setdefault(job.key, time.monotonic())
        self.lab.submit(job)
        return self.poll(job.key)

    def poll(self, key: str) -> JobReport:
        if time.monotonic() - self.began[key] < ROBOT_SECONDS:
            return JobReport(JobState.RUNNING, message="the simulated robot is measuring")
        return self.lab.poll(key)

    def cancel(self, key: str) -> JobReport:
        return self.lab.cancel(key)

    def health(self) -> Health:
        return self.lab.health()


class _WatchedStudy(Study):
    def labs(self, journal: Journal | None = None) -> tuple[Lab, ...]:
        labs = super().labs(journal)
        return tuple(lab if isinstance(lab, InboxLab) else _SlowRobot(lab) for lab in labs)


def show_live_demo(out: Path, port: int, policy: str | None) -> None:
    """Serve the demo and print its links, until a signal comes."""
    with live_demo(out, port, policy) as service, StopSignals() as stop:
        stop.interrupts, folder = False, service.live.study.path.parent
        links = {role: service.keyring.console_link(role) for role in ("operator", "technician")}
        respond(
            links | {"links": str(folder / "links.json"), "reader": str(folder / READER)},
            "A simulated robot measures the solar cells. The couplings wait for you.\n",
            f"Watch the rounds:     {links['operator']}",
            f"Play the technician:  {links['technician']}\n",
            f"Open a job, mark it as started, and upload its file from {folder / READER}.",
            "Ctrl-C stops the demo.",
        )
        sys.stdout.flush()
        while not stop.wait(0.2):
            read_plates(service)


@contextmanager
def live_demo(out: Path, port: int = 0, policy: str | None = None) -> Iterator[Service]:
    """Serve a new study, from a new folder under `out`."""
    with explaining_os_errors("make a folder here", "Choose another with --out.", out):
        out.mkdir(parents=True, exist_ok=True)
        folder = Path(tempfile.mkdtemp(prefix="live-", dir=out))
    write_file(folder / "study.toml", template("live-demo.toml"))
    loaded = load_study(folder / "study.toml", policy=policy)
    study = _WatchedStudy(**{each.name: getattr(loaded, each.name) for each in fields(loaded)})
    with serve(study, port=port, links=folder / "links.json") as service:
        yield service


def read_plates(service: Service) -> None:
    """Save a reader's file for each job at the bench: a blank read, and the table's yields."""
    with service.live.reading() as state:
        jobs = [job for job in map(state.job, service.live.campaigns) if job and job.sent_at]
    for job in jobs:
        path = service.live.study.path.parent / READER / f"{job.key}.txt"
        if not path.exists() and (it := service.bench.job(job.key)).inbox:
            campaign, rng = service.live.campaigns[job.campaign], random.Random(job.key)
            true = [campaign.recorded_values[campaign.rows[each], 0] for each in it.layout.batch]
            blank = _grid("Blank", it.layout, [abs(rng.gauss(2, 0.6)) for _ in true])
            product = _grid("Product", it.layout, [each + rng.gauss(0, 1.5) for each in true])
            write_file(path, f"Simulated plate reader\n\n{blank}\n{product}")


def _grid(label: str, layout: Layout, values: list[float]) -> str:
    (height, width), texts = PLATE_SHAPES[96], (f"{value:.1f}" for value in values)
    wells, columns = dict(zip(layout.positions, texts, strict=True)), range(1, width + 1)
    rows = [
        [row, *(wells.get(Position(1, row, column), "") for column in columns)]
        for row in ascii_uppercase[:height]
    ]
    return "".join("\t".join(row) + "\n" for row in [[label], ["", *map(str, columns)], *rows])

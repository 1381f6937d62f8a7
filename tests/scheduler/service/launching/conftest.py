import os
import sys
from pathlib import Path

import pytest

from tests.scheduler.service import rig


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr("scheduler.service.launching.runs.RESTART_PAUSES", (0, 0))
    monkeypatch.setattr("scheduler.service.launching.runs.CHECK_EVERY_SECONDS", 0)


@pytest.fixture(autouse=True)
def programs(tmp_path_factory, monkeypatch):
    """A folder at the head of PATH, with stand-ins that keep the real programs from being run."""
    folder = tmp_path_factory.mktemp("programs")
    source = Path(__file__).with_name("stand_in.py").read_text()
    for name in ("claude", "codex"):
        (folder / name).write_text(f"#!{sys.executable}\n{source}")
        (folder / name).chmod(0o700)
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")
    return folder


@pytest.fixture
def study(tmp_path):
    """Writes a study with these agents, each given by its keys, and returns its path."""

    def write(top="", campaigns=rig.NO_LEARNING, scheduler="", service="", **agents):
        tables = "".join(f"{rig.outside(name)}{keys}\n" for name, keys in agents.items())
        path = rig.live_study(tmp_path, scheduler, service, tables, campaigns)
        path.write_text(f"{top}\n{path.read_text()}")
        return path

    return write

"""Keeps a study's files from the agents that it launches, with bubblewrap."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Literal

from lab_adapters.bundled import bundled_path
from lab_adapters.campaign_folder import card_at
from scheduler.campaigns.prepared import FOLDER as PREPARED
from scheduler.campaigns.rules import Rules
from scheduler.campaigns.spec import BUNDLED
from scheduler.studyfile.launching import Launch
from scheduler.studyfile.study import Study

# "folder" shows an agent only its folder and the installed programs. "secrets" shows it all but
# the study's data, so that a command still finds and writes its own files beside the study.
Level = Literal["folder", "secrets"]

_ALWAYS = ("--unshare-user", "--cap-drop", "ALL")
_OWN_PROCESSES = ("--unshare-pid", "--unshare-ipc", "--proc", "/proc", "--dev", "/dev")
_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/sys", "/nix/store")
_PACKAGES = ("labquota", "labquota_base", "scheduler", "simulations", "priors", "lab_adapters")
_MARKS_OF_INSTALLATION = ("pyvenv.cfg", "conda-meta", "lib/node_modules", "shims")


@cache
def bubblewrap() -> str | None:
    """The bubblewrap program, if it is installed and this system lets it work."""
    if program := shutil.which("bwrap"):
        trial = [program, *_ALWAYS, "--ro-bind", "/", "/", *_OWN_PROCESSES, "true"]
        if subprocess.run(trial, capture_output=True, check=False).returncode == 0:
            return program
    return None


def level_of(launch: Launch, study: Study) -> Level | None:
    """How far an agent is to be confined, where bubblewrap works."""
    agent = launch.agent
    if agent.confine is not None:
        return "folder" if agent.confine else None
    if agent.harness:
        return None if launch.harness.containers else "folder"
    return "secrets" if study.rules > Rules.TABLE_ORDER else None


def data_of(study: Study) -> Iterator[Path]:
    """The files and folders that hold a study's hidden values, keys, results and trials.

    It makes an inbox that has had no job yet, since only what exists can be hidden.
    """
    folder = study.path.parent
    names = [".labquota", "links.json", PREPARED]
    for campaign in study.campaigns:
        spec = campaign.spec
        if campaign.task:
            yield campaign.task.folder
        elif spec.designs.startswith(BUNDLED):
            yield bundled_path(spec.designs.removeprefix(BUNDLED))
        elif spec.designs:
            path = folder / Path(spec.designs).expanduser()
            yield card.parent if (card := card_at(path)) else path
        names += [name for name in (spec.holdout, spec.controls) if isinstance(name, str)]
        lab = study.lab_specs[campaign.name]
        if lab.inbox:
            inbox = folder / Path(lab.inbox).expanduser()
            with suppress(OSError):
                inbox.mkdir(parents=inbox.is_relative_to(folder), exist_ok=True)
            yield inbox
        for key, value in (*lab.adapter_settings.items(), *(spec.simulate_on or {}).items()):
            if key in ("path", "table", "call") or key.endswith("_file"):
                names.append(str(value).rpartition(":")[0] if key == "call" else str(value))
    yield from (folder / Path(name).expanduser() for name in names if name)


def confined(
    command: Sequence[str],
    level: Level,
    folder: Path,
    search_path: str,
    hidden: Iterable[Path],
    shown: Iterable[Path],
    study_folder: Path,
) -> list[str]:
    """The command that runs another under bubblewrap.

    Args:
        folder: The agent's own.
        hidden: What it may not see, even inside a folder that it may.
        shown: What it may read, even inside a folder that is hidden.
    """
    shown = {
        form
        for path in shown
        if path.exists()
        for form in (Path(os.path.normpath(path)), path.resolve())
    }
    masked = {path.resolve() for path in hidden if path.exists()} - shown
    if level == "secrets":
        start = ["--dev-bind", "/", "/"]
        shown = {path for path in shown if masked.intersection(path.parents)}
    else:
        start = [*_OWN_PROCESSES, "--tmpfs", "/tmp", "--dir", str(Path.home())]
        start += ["--bind", str(folder), "/app"]
        shown |= {path for path in _programs(command[0], search_path) if path.exists()}
        shown = {path for path in shown if not path.is_relative_to(folder)} - masked
        masked |= {study_folder.resolve()} - shown
    # Each mount is made over those of its parents, and only if it changes what is seen.
    seen = {Path("/"): level == "secrets"}
    for path in sorted(shown | masked, key=lambda path: (len(path.parts), path)):
        around = next((seen[parent] for parent in path.parents if parent in seen), None)
        if around is not None and around != (path in shown):
            seen[path] = not around
            if path in shown:
                start += ["--ro-bind", str(path), str(path)]
            else:
                start += ["--tmpfs"] if path.is_dir() else ["--ro-bind", os.devnull]
                start.append(str(path))
    own = ["--bind", str(folder), str(folder), "--chdir", str(folder)]
    return [str(bubblewrap()), *_ALWAYS, *start, *own, "--", *command]


def _programs(program: str, search_path: str) -> Iterator[Path]:
    """What an agent needs to run its own program, labquota's client and those on its PATH."""
    yield from map(Path, (*_SYSTEM, sys.prefix, sys.base_prefix, program))
    yield Path("/etc/resolv.conf").resolve()
    for name in _PACKAGES:
        if (package := find_spec(name)) and package.origin:
            yield Path(package.origin).parent
    # A version manager's shims work only with all of its files, so others are found instead.
    entries = [Path(entry) for entry in search_path.split(os.pathsep) if Path(entry).is_absolute()]
    entries = [entry for entry in entries if entry.name != "shims" and entry != Path.home()]
    yield from entries
    hop, real = Path(program), Path(program).resolve()
    while hop.is_symlink():
        yield (hop := hop.parent / hop.readlink())
    yield real
    for place in (*(entry.parent for entry in entries), *real.parents):
        if place != Path.home() and any((place / mark).exists() for mark in _MARKS_OF_INSTALLATION):
            yield place
            with suppress(OSError):  # A virtual environment needs the Python that it was made from.
                for line in (place / "pyvenv.cfg").read_text("utf-8").splitlines():
                    if line.startswith("home = "):
                        base = Path(line.removeprefix("home = ")).parent
                        yield from (base, base.resolve())

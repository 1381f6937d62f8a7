"""An `[[agents]]` table that runs in this process, as a built-in agent or a user's own code."""

import hashlib
import json
import sys
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache, cached_property
from importlib.metadata import packages_distributions, version
from pathlib import Path
from typing import Any, Self

import numpy as np

from labquota_base.errors import InputError
from labquota_base.plugins import load_named, named_file
from scheduler.campaigns.agent import Agent, Attempt, Brief
from scheduler.studyfile.schema import AgentSpec
from scheduler.studyfile.study import Study
from simulations.agents.optimisers.ask_and_tell import AskAndTell, Factory
from simulations.agents.registry import (
    LIBRARIES,
    OPTIMISERS,
    agent_key,
    agent_version,
    builtin_agent,
)

_packages_by_module = cache(packages_distributions)


class StudyAgent:
    """An `Agent` that keeps the code which it first loaded, and can be sent to worker processes.

    Attributes:
        name: Its `builtin` or `python`, which seeds its banked runs whatever a study calls it.
        version: Text that changes with its code, its packages and its options.
    """

    def __init__(self, spec: AgentSpec, folder: Path = Path()) -> None:
        self.spec, self._folder = spec, folder.absolute()
        self.name = spec.builtin or spec.python or spec.name
        if spec.python:
            _ = self._own
        self.version = self._version()

    @classmethod
    def of(cls, agent: str | Self) -> Self:
        """The agent itself, or the built-in one of that name."""
        return cls(AgentSpec(name=agent, builtin=agent)) if isinstance(agent, str) else agent

    @property
    def key(self) -> str:
        """Text that changes whenever its banked runs might."""
        if self.spec.builtin and not self.spec.options:
            return agent_key(self.name)
        return f"{self.spec.version}, {self.version}, {LIBRARIES}"

    def start(self, brief: Brief, rng: np.random.Generator) -> Attempt:
        return self._agent().start(brief, rng)

    def check(self, briefs: Iterable[Brief]) -> None:
        """Make it once for each campaign, so that a wrong option is refused before any trial."""
        if self.spec.python or self.spec.options or self.name not in OPTIMISERS:
            with self.explaining_faults():
                if isinstance(agent := self._agent(), Factory):
                    for brief in briefs:
                        AskAndTell(brief, np.random.default_rng(0)).make(agent.make, agent.options)

    @contextmanager
    def explaining_faults(self) -> Iterator[None]:
        """Turn an exception into an InputError that names the line of the user's file."""
        try:
            yield
        except InputError as error:
            raise (error if error.file else error.at(None, f"A run of {self.name}")) from None
        except (Exception, SystemExit) as error:
            frames = traceback.extract_tb(error.__traceback__)
            own = [f for f in frames if self._file and Path(f.filename) == self._file.resolve()]
            line = f" on line {own[-1].lineno}" if own else ""
            problem = f"{self.name} raised {error!r}{line}"
            raise InputError(problem, "Correct its code or its `options`.") from error

    @property
    def _file(self) -> Path | None:
        return named_file(self.spec.python, self._folder) if self.spec.python else None

    def _agent(self) -> Agent:
        return self._own if self.spec.python else builtin_agent(self.name, **self.spec.options)

    @cached_property
    def _own(self) -> Factory:
        agent = Factory(load_named(self.name, self._folder), self.spec.options)
        if getattr(self, "version", None) not in (None, self._version()):
            raise InputError(f"{self.name} has changed since it was loaded", "Start again.")
        return agent

    def _version(self) -> str:
        options = self.spec.options
        parts = [self._code() if self.spec.python else agent_version(self.name, **options)]
        if options:
            text = json.dumps(options, sort_keys=True, default=str)
            parts.append(f"options {_hash(text.encode())}")
        return ", ".join(parts)

    def _code(self) -> str:
        """The class, a hash of its file, and the version of any package that it is in."""
        source, _, name = self.name.rpartition(":")
        if self._file:
            return f"{name} {_hash(self._file.read_bytes())}"
        module = sys.modules.get(getattr(getattr(sys.modules[source], name), "__module__", source))
        file = getattr(module, "__file__", None)
        packages = sorted({*_packages_by_module().get(source.partition(".")[0], ())})
        code = f"{self.name} {_hash(Path(file).read_bytes() if file else b'')}"
        return ", ".join([code, *(f"{package} {version(package)}" for package in packages)])

    def __getstate__(self) -> dict[str, Any]:
        # A class from a file cannot be pickled by name, so a worker loads it again.
        return {name: value for name, value in vars(self).items() if name != "_own"}


def agents_of(study: Study) -> dict[str, StudyAgent]:
    """The study's agents that run in this process, by name."""
    agents = {}
    for number, spec in enumerate(study.agents):
        if spec.in_process:
            with study.document.blaming("agents", number, "python" if spec.python else "builtin"):
                agents[spec.name] = StudyAgent(spec, study.path.parent)
    return agents


def _hash(content: bytes) -> str:
    """A short hash that is the same under either kind of line ending."""
    return hashlib.sha256(b"\n".join(content.splitlines())).hexdigest()[:12]

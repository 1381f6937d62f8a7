"""Finds labs, agents and policies by name, in labquota, in another package or in a user's file."""

import hashlib
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from types import ModuleType
from typing import Any

from labquota_base.errors import InputError, suggest


@dataclass(frozen=True)
class Plugins:
    """One group of entry points. Another package cannot replace a built-in name.

    Attributes:
        kind: What a message calls one of them, as in "there is no KIND 'name'".
        built_in: labquota's own, as "module:attribute", so that each is imported only when used.
    """

    group: str
    kind: str
    built_in: Mapping[str, str] = field(default_factory=dict)

    def names(self) -> list[str]:
        """The built-in names, and then those of other packages."""
        return [*self.built_in, *sorted(entry_points(group=self.group).names - {*self.built_in})]

    def get(self, name: str) -> EntryPoint | None:
        """The entry point of this name, if there is one."""
        if name in self.built_in:
            return EntryPoint(name, self.built_in[name], self.group)
        return next(iter(entry_points(group=self.group, name=name)), None)

    def find(self, name: str, known: Iterable[str] | None = None) -> EntryPoint:
        """The entry point of this name, or an InputError that suggests one of the known names."""
        if point := self.get(name):
            return point
        raise InputError(f"there is no {self.kind} {name!r}", suggest(name, known or self.names()))

    def load(self, name: str) -> Any:
        """Import what a name stands for."""
        return self.find(name).load()


def load_named(reference: str, folder: Path) -> Any:
    """What `file.py:name` or `module:name` stands for. A file's path starts from `folder`."""
    source, _, name = reference.rpartition(":")
    if not source or not name.isidentifier():
        raise InputError(f"{reference!r} does not name any code", 'Write it as "file.py:name".')
    path = named_file(reference, folder)
    if path and not path.is_file():
        raise InputError(f"there is no file {path}", "Paths are relative to the study file.")
    try:
        module = _run_file(path.resolve(), path.read_bytes()) if path else import_module(source)
    except (Exception, SystemExit) as error:
        raise InputError(f"loading {source} raised {error!r}", "Correct or install it.") from error
    if not hasattr(module, name):
        known = [each for each, value in vars(module).items() if callable(value)]
        raise InputError(f"{source} has no {name!r}", suggest(name, known) if known else "Add it.")
    return getattr(module, name)


def source_hash(reference: str, folder: Path) -> str:
    """A hash of the file or module that a reference names, but not of what that imports."""
    load_named(reference, folder)
    path = named_file(reference, folder) or sys.modules[reference.rpartition(":")[0]].__file__
    return hashlib.sha256(Path(path).read_bytes() if path else b"").hexdigest()[:12]


def named_file(reference: str, folder: Path) -> Path | None:
    """The file of a reference `file.py:name`, or None for `module:name`."""
    source = reference.rpartition(":")[0]
    return folder / Path(source).expanduser() if source.endswith(".py") else None


@cache
def _run_file(path: Path, content: bytes) -> ModuleType:
    """Run a file once for each content. Like a script, it may import the files beside it."""
    module = ModuleType(f"{path.stem}_{hashlib.sha256(bytes(path) + content).hexdigest()[:12]}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module  # Dataclasses look their module up.
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    exec(compile(content, path, "exec"), vars(module))
    return module

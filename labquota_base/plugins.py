"""Finds labs, agents and policies by name, in labquota or in another package's entry points."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from importlib.metadata import EntryPoint, entry_points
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

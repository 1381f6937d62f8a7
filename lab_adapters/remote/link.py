"""The few steps in which one lab system differs from another."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol

from lab_adapters.lab import JobState
from labquota_base.errors import LabquotaError

Order = Mapping[str, Any]


class BusyError(LabquotaError):
    """It is certain that this attempt has run nothing and never will. Another may succeed."""


class HeldError(BusyError):
    """The lab takes no job until a person mends it."""


class JobRefusedError(LabquotaError):
    """It is certain that this attempt has run nothing and never will. Another would do the same."""


@dataclass(frozen=True)
class Sighting:
    """What a lab says of a job. `result` is the JSON value that a completed one gave."""

    state: JobState
    message: str = ""
    result: Any = None
    held: bool = False


class Link(Protocol):
    """A connection to one lab system. A method that gets no answer raises LabUnreachableError.

    A ticket is what the lab hands out before a start; a handle is its name for a started job.
    """

    repeatable: bool  # Whether the lab itself ignores a second start with the same ticket.

    def describe(self) -> str:
        """Check that the lab offers what the settings name, and say how it is."""

    def prepare(self, order: Order) -> str:
        """Do all that can be done without starting, and return a ticket."""

    def start(self, order: Order, ticket: str) -> str | None:
        """Send the job, once, and return its handle if the reply shows it."""

    def find(self, order: Order, ticket: str) -> str | None:
        """The handle of a job whose start went unanswered, if the lab shows it."""

    def withdraw(self, order: Order, ticket: str) -> None:
        """Have the lab refuse a start that may still be on its way. Most labs cannot."""
        return

    def look(self, handle: str) -> Sighting:
        """Ask about a job."""

    def stop(self, handle: str) -> bool:
        """Ask for a job to stop, if no other would suffer. False means: ask again later."""

"""The one interface to every lab, shaped for labs that take days and forget things.

No call blocks for the length of an experiment. A job is known by the caller's key, which the
caller stores before it submits.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Protocol

from labquota_base.errors import LabquotaError


class WellStatus(StrEnum):
    """What became of one design in a job."""

    MEASURED = "measured"
    ABOVE_RANGE = "above_range"
    BELOW_RANGE = "below_range"
    FAILED = "failed"


class JobState(StrEnum):
    """What a lab knows of a job."""

    QUEUED = "queued"
    RUNNING = "running"
    CANCELLING = "cancelling"
    COMPLETED = "completed"  # Every design has a reading, though some may have failed.
    FAILED = "failed"  # It ran, or may have used reagents, and gave nothing.
    NOT_RUN = "not_run"  # The lab confirms that nothing ran and nothing will: the only refund.
    UNKNOWN = "unknown"  # Nobody can tell whether it ran. Never send it again.


ENDED = (JobState.COMPLETED, JobState.FAILED, JobState.NOT_RUN)


@dataclass(frozen=True, slots=True)
class Reading:
    """One well. Out of range, its values are the bounds, if any are known; failed, it has none.

    Attributes:
        predicted: Whether a model gave the values, and no instrument.
        above, below: The readouts that are out of range. If neither names any, all are.
    """

    status: WellStatus
    values: Mapping[str, float] = field(default_factory=dict)
    note: str = ""
    predicted: bool = False
    above: tuple[str, ...] = ()
    below: tuple[str, ...] = ()

    def side(self, readout: str) -> int:
        """1 if the truth is above the readout's value, -1 if it is below, and 0 if it is equal."""
        if self.above or self.below:
            return (readout in self.above) - (readout in self.below)
        return (self.status is WellStatus.ABOVE_RANGE) - (self.status is WellStatus.BELOW_RANGE)


@dataclass(frozen=True)
class Job:
    """Designs to measure.

    Attributes:
        key: The idempotency key, unique to this job.
        designs: An id for each well. Without sharing, an id may come more than once.
        factors: Each design's factors, by id and column.
        readouts: What to measure.
        wave: The wave that it belongs to; 0 before the first.
        step: Its place in the study. Unlike the key, it is the same in every run of that study.
    """

    key: str
    campaign: str
    designs: tuple[str, ...]
    factors: Mapping[str, Mapping[str, str]]
    readouts: tuple[str, ...]
    wave: int = 0
    step: str = ""


@dataclass(frozen=True)
class JobReport:
    """A job's state and, once completed, a reading for each of its wells in order.

    Attributes:
        held: Whether it cannot go on until a person mends what `message` names.
        extra_wells: Wells that the lab measured beyond those asked for. They are charged too.
    """

    state: JobState
    readings: tuple[Reading, ...] = ()
    message: str = ""
    held: bool = False
    extra_wells: int = 0


@dataclass(frozen=True)
class Health:
    """Whether a lab could take a job now."""

    ready: bool
    message: str = ""


class LabUnreachableError(LabquotaError):
    """The lab did not answer. That says nothing of the job: ask again with the same key."""


class KeyTakenError(LabquotaError):
    """A key was submitted again with other designs."""

    def __str__(self) -> str:
        return f"The key {self.args[0]!r} already belongs to a job of other designs."


def no_such_job(key: str) -> JobReport:
    """The report on a key that was never submitted. A lab cannot vouch that it never ran."""
    return JobReport(JobState.UNKNOWN, message=f"no job has the key {key!r}")


class Lab(Protocol):
    """A place where designs are measured."""

    def submit(self, job: Job) -> JobReport:
        """Start a job, at most once for its key.

        A repeat reports on the first submission, or says `UNKNOWN` if that cannot be found out.
        """

    def poll(self, key: str) -> JobReport:
        """Report on a job. A key that the lab does not know is `UNKNOWN`, not `NOT_RUN`."""

    def cancel(self, key: str) -> JobReport:
        """Ask for a job to stop, and report on it. The hardware may finish all the same."""

    def health(self) -> Health:
        """Reach the lab without starting anything."""

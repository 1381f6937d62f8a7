"""The types for writing and testing a lab adapter. See docs/guides/write-a-lab-adapter.md."""

from lab_adapters.conformance import Harness, LabConformance, PhysicalLabConformance
from lab_adapters.journal import FileJournal, Journal, MemoryJournal
from lab_adapters.lab import (
    Health,
    Job,
    JobReport,
    JobState,
    Lab,
    LabUnreachableError,
    Reading,
    WellStatus,
)
from lab_adapters.registry import LabContext
from lab_adapters.remote.credentials import Credentials
from lab_adapters.remote.lab import RemoteLab
from lab_adapters.remote.link import BusyError, HeldError, JobRefusedError, Link, Sighting
from lab_adapters.remote.settings import RemoteSettings
from lab_adapters.settings import LabSettings

__all__ = [
    "BusyError",
    "Credentials",
    "FileJournal",
    "Harness",
    "Health",
    "HeldError",
    "Job",
    "JobRefusedError",
    "JobReport",
    "JobState",
    "Journal",
    "Lab",
    "LabConformance",
    "LabContext",
    "LabSettings",
    "LabUnreachableError",
    "Link",
    "MemoryJournal",
    "PhysicalLabConformance",
    "Reading",
    "RemoteLab",
    "RemoteSettings",
    "Sighting",
    "WellStatus",
]

"""Everything that people have done to a study, in words that can be searched."""

import threading
from collections.abc import Iterator
from dataclasses import asdict
from datetime import datetime
from typing import NamedTuple

from lab_adapters.lab import Reading
from scheduler.reports.formats import duration, words
from scheduler.runner.live import LiveStudy
from scheduler.state import events as ev
from scheduler.state.wells import usable_wells

_NAMES = {"key": "job", "filename": "file", "sha256": "SHA-256"}
_UNSHOWN = ("who", "why", "recalls", "old", "reading", "readings", "well", "seconds", "outcome")
_OUTCOMES = {True: "now resolved", False: "now failed", None: "now without an outcome"}


class Logged(NamedTuple):
    """One action. `text` is all of it, for searching."""

    sequence: int
    at: datetime
    what: str
    details: str
    who: str
    why: str
    text: str


def shown(reading: Reading, readout: str, digits: int = 12) -> str:
    """A reading's value, with a sign if it is only a bound."""
    if readout not in reading.values:
        return "none"
    return f"{('', '> ', '< ')[reading.side(readout)]}{reading.values[readout]:.{digits}g}"


class ActionLog:
    """Follows the ledger, so that each event is read once."""

    def __init__(self, live: LiveStudy) -> None:
        self._live, self._lock = live, threading.Lock()
        self._read = 0
        self._actions: list[Logged] = []
        self._readings: dict[str, list[Reading]] = {}

    def search(self, text: str) -> Iterator[Logged]:
        """The actions that have every word of a text, newest first."""
        with self._lock:
            for sequence, at, event in self._live.entries(self._read):
                self._read = sequence
                if isinstance(event, ev.JobEnded | ev.JobSettled):
                    self._readings[event.key] = list(event.readings)
                if isinstance(event, ev.Intervention):
                    said = words(type(event).__name__), self._details(event), event.who, event.why
                    whole = " ".join([at.date().isoformat(), *said]).casefold()
                    self._actions.append(Logged(sequence, at, *said, whole))
        wanted = text.casefold().split()
        return (each for each in self._actions[::-1] if all(word in each.text for word in wanted))

    def _details(self, event: ev.Intervention) -> str:
        details = [
            f"{_NAMES.get(name, name.replace('_', ' '))}{'' if value is True else f' {value}'}"
            for name, value in asdict(event).items()
            if name not in _UNSHOWN and (value or name == "quota")
        ]
        match event:
            case ev.ReadingCorrected():
                readings = self._readings[event.key]
                details += _changes(readings[event.well], event.reading)
                readings[event.well] = event.reading
            case ev.SetupCorrected():
                details += _changes(event.old, event.reading)
            case ev.JobSettled():
                details.append(f"{usable_wells(event.readings)} readings")
            case ev.DeadlineExtended():
                details.append(f"by {duration(event.seconds)}")
            case ev.OutcomeCorrected():
                details.append(_OUTCOMES[event.outcome])
        return ", ".join(details)


def _changes(old: Reading, new: Reading) -> list[str]:
    pairs = {name: (shown(old, name), shown(new, name)) for name in {**old.values, **new.values}}
    return [f"{name} from {was} to {now}" for name, (was, now) in pairs.items() if was != now]

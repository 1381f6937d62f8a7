"""Turns SIGTERM and Ctrl-C into a request to stop, so that they cut no work short."""

import signal
import time
from typing import Any, Self

_NAMES = ("SIGINT", "SIGTERM", "SIGBREAK")  # The last is Windows' own.


class StopSignals:
    """Catches the first signal while its block lasts. A second ends the process at once.

    Attributes:
        received: The signal's name, once one has come.
        interrupts: While it is set, the signal also raises KeyboardInterrupt.
    """

    def __init__(self) -> None:
        self.received: str | None = None
        self.interrupts = True
        self._earlier: dict[int, Any] = {}

    def __enter__(self) -> Self:
        for number in (getattr(signal, name) for name in _NAMES if hasattr(signal, name)):
            self._earlier[number] = signal.signal(number, self._hear)
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._earlier.items():
            signal.signal(number, handler)

    def wait(self, seconds: float) -> bool:
        """Sleep, and say whether a signal has come. An Event could deadlock with its handler."""
        until = time.monotonic() + seconds
        while not self.received and time.monotonic() < until:
            time.sleep(0.05)
        return self.received is not None

    def _hear(self, number: int, _: object) -> None:
        self.received = signal.Signals(number).name
        for each in self._earlier:
            signal.signal(each, signal.SIG_DFL)
        if self.interrupts:
            raise KeyboardInterrupt

"""Limits how many launched agents work at once."""

import threading

from scheduler.state.trials import TrialKey


class Places:
    """Gives out places in the order in which they were asked for. Any thread may call it."""

    def __init__(self, most: int | None) -> None:
        self._most = most
        self._taken: set[TrialKey] = set()
        self._queue: list[TrialKey] = []
        self._lock = threading.Lock()

    @property
    def are_limited(self) -> bool:
        return self._most is not None

    @property
    def are_short(self) -> bool:
        """Whether an agent waits for a place that none of the free ones will give it."""
        return self._most is not None and len(self._taken) + len(self._queue) > self._most

    def take(self, key: TrialKey) -> bool:
        """Whether a trial has a place now. If not, it joins the queue and must ask again."""
        with self._lock:
            if self._most is None or key in self._taken:
                return True
            if key not in self._queue:
                self._queue.append(key)
            if len(self._taken) + self._queue.index(key) >= self._most:
                return False
            self._queue.remove(key)
            self._taken.add(key)
            return True

    def occupy(self, key: TrialKey) -> None:
        """Count an agent that was already at work when this process took over."""
        with self._lock:
            self._taken.add(key)

    def leave(self, key: TrialKey) -> None:
        """Give up a place, or the wait for one."""
        with self._lock:
            self._taken.discard(key)
            self._queue = [other for other in self._queue if other != key]

"""A piece of slow work, which `run` does in its own thread and `serve` gives to another."""

from collections.abc import Callable
from typing import NamedTuple


class Work(NamedTuple):
    """Something to do. No two pieces of the same name run at once.

    Attributes:
        name: Completes the sentence "Failed while ...".
        every: For work that is repeated for as long as it is due, the seconds between repeats.
    """

    name: str
    do: Callable[[], object]
    every: float | None = None

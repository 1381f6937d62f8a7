"""Wakes long-polls when the study moves. They wait on the event loop, and hold no thread."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from starlette.concurrency import run_in_threadpool

from scheduler.runner.live import LiveStudy

Answer = TypeVar("Answer")


class LongPolls:
    """Rings, from any thread, whenever the study's `turns` has changed."""

    def __init__(self, live: LiveStudy) -> None:
        self.silenced = False
        self._live = live
        self._rung_for = live.turns
        self._loop: asyncio.AbstractEventLoop | None = None
        self._ring = asyncio.Event()
        live.listeners.append(self._hear)

    async def wait(self, turns: int, seconds: float) -> None:
        """Return once the study is no longer at `turns`, or when the time is up."""
        self._loop = asyncio.get_running_loop()
        if self._live.turns == turns and not self.silenced:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._ring.wait(), seconds)

    async def until(
        self, ask: Callable[[], Answer], is_ready: Callable[[Answer], bool], seconds: float
    ) -> Answer:
        """Ask whenever the study moves, until the answer is ready or the time is up."""
        deadline = time.monotonic() + seconds
        while True:
            turns = self._live.turns
            answer = await run_in_threadpool(ask)
            if is_ready(answer) or (left := deadline - time.monotonic()) <= 0 or self.silenced:
                return answer
            await self.wait(turns, left)

    def silence(self) -> None:
        """End every wait, now and from now on, so that the server can shut down."""
        self.silenced = True
        self._wake()

    def _hear(self) -> None:
        if (turns := self._live.turns) != self._rung_for:
            self._rung_for = turns
            self._wake()

    def _wake(self) -> None:
        if self._loop:
            with suppress(RuntimeError):  # The loop has closed.
                self._loop.call_soon_threadsafe(self._wake_waiters)

    def _wake_waiters(self) -> None:
        ring, self._ring = self._ring, asyncio.Event()
        ring.set()

"""An event loop that jumps to its next timer instead of waiting for it."""

import asyncio
import selectors
from typing import Any


class _Selector(selectors.SelectSelector):
    now_s = 0.0

    def select(self, timeout: float | None = None) -> list[Any]:
        assert timeout is not None, "every task is waiting, and no timer is set"
        self.now_s += timeout and max(timeout, 1e-7)  # A smaller step can be lost to rounding.
        return []


class VirtualLoop(asyncio.SelectorEventLoop):
    def __init__(self, start_s: float = 0.0) -> None:
        self._timekeeper = _Selector()
        self._timekeeper.now_s = start_s
        super().__init__(self._timekeeper)

    def time(self) -> float:
        return self._timekeeper.now_s

"""Runs a test in virtual time."""

import asyncio
import functools
import selectors
from typing import Any

from cranesched.kube.clock import Clock

_EPOCH_NS = 1_750_000_000 * 10**9


class _Selector(selectors.SelectSelector):
    now_s = 0.0

    def select(self, timeout: float | None = None) -> list[Any]:
        assert timeout is not None, "every task is waiting, and no timer is set"
        self.now_s += timeout and max(timeout, 1e-7)  # A smaller step can be lost to rounding.
        return []


class VirtualLoop(asyncio.SelectorEventLoop):
    """An event loop that jumps to its next timer instead of waiting for it."""

    def __init__(self, start_s: float = 0.0) -> None:
        self._timekeeper = _Selector()
        self._timekeeper.now_s = start_s
        super().__init__(self._timekeeper)

    def time(self) -> float:
        return self._timekeeper.now_s


class VirtualClock(Clock):
    """Reads the loop's time."""

    def __init__(self, epoch_ns=_EPOCH_NS):
        self._epoch_ns = epoch_ns

    def now_s(self):
        return asyncio.get_running_loop().time()

    def unix_ns(self):
        return self._epoch_ns + int(self.now_s() * 1e9)


def in_virtual_time(test):
    """Tasks that the test leaves running are cancelled, and one that failed fails the test."""

    async def supervised(*args, **kwargs):
        failures = []
        asyncio.get_running_loop().set_exception_handler(lambda _, context: failures.append(context))
        await test(*args, **kwargs)
        assert not failures

    @functools.wraps(test)
    def run(*args, **kwargs):
        with asyncio.Runner(loop_factory=VirtualLoop) as runner:
            runner.run(supervised(*args, **kwargs))

    return run

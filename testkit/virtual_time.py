"""Runs a test in virtual time."""

import asyncio
import functools

from cranesched.kube.clock import Clock
from testkit.simulation.loop import VirtualLoop

_EPOCH_NS = 1_750_000_000 * 10**9


class VirtualClock(Clock):
    def now_s(self):
        return asyncio.get_running_loop().time()

    def unix_ns(self):
        return _EPOCH_NS + int(self.now_s() * 1e9)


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

"""An event loop that jumps to its next timer instead of waiting for it."""

import asyncio
import functools
import selectors

from cranesched.kube.clock import Clock

_EPOCH_NS = 1_750_000_000 * 10**9


class _Selector(selectors.SelectSelector):
    now_s = 0.0

    def select(self, timeout=None):
        assert timeout is not None, "every task is waiting, and no timer is set"
        self.now_s += timeout and max(timeout, 1e-7)  # A smaller step can be lost to rounding.
        return []


class _Loop(asyncio.SelectorEventLoop):
    def __init__(self):
        super().__init__(_Selector())

    def time(self):
        return self._selector.now_s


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
        with asyncio.Runner(loop_factory=_Loop) as runner:
            runner.run(supervised(*args, **kwargs))

    return run

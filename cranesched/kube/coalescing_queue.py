"""Writes that nothing waits for. Only the newest one per key is sent, and it is built when its turn comes."""

import asyncio
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

import structlog

from cranesched.kube.transport import NoAnswerError, Request, Response
from cranesched.kube.write_scheduler import WIDTH, WritePriority, WriteScheduler

_Key = TypeVar("_Key", bound=Hashable)

_MAX_RETRY_DELAY_S = 10.0
_log = structlog.get_logger()


class CoalescingQueue(Generic[_Key]):
    """A queue of background writes with at most one for each key."""

    def __init__(
        self,
        writes: WriteScheduler,
        priority: WritePriority,
        *,
        build: Callable[[_Key], Request | None],
        answered: Callable[[_Key, Response], None],
        max_tries: int | None,
    ) -> None:
        """`build` returns None if the write is no longer needed. `answered` gets each final answer."""
        self._writes = writes
        self._priority = priority
        self._build = build
        self._answered = answered
        self._max_tries = max_tries
        # With the number of tries so far.
        self._queued: OrderedDict[_Key, int] = OrderedDict()
        self._sending: set[_Key] = set()
        self._again: set[_Key] = set()
        self._has_work = asyncio.Event()
        self.idle = asyncio.Event()
        self.idle.set()

    def __len__(self) -> int:
        return len(self._queued)

    def put(self, key: _Key, tries: int = 0) -> None:
        if key in self._sending:  # Writes to one object stay in order.
            self._again.add(key)
            return
        self._queued.setdefault(key, tries)
        self._has_work.set()
        self.idle.clear()

    def discard(self, key: _Key) -> None:
        self._queued.pop(key, None)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as workers:
            for _ in range(WIDTH[self._priority]):
                workers.create_task(self._work())

    async def _work(self) -> None:
        while True:
            while not self._queued:
                if not self._sending:
                    self.idle.set()
                self._has_work.clear()
                await self._has_work.wait()
            key, tries = self._queued.popitem(last=False)
            self._sending.add(key)
            try:
                async with self._writes.turn(self._priority):
                    self._again.discard(key)
                    await self._send(key, tries + 1)
            finally:
                self._sending.remove(key)
            if key in self._again:
                self._again.remove(key)
                self.put(key)

    async def _send(self, key: _Key, tries: int) -> None:
        request = self._build(key)
        if request is None:
            return
        try:
            response = await self._writes.send_in_turn(request)
            problem = response.problem if response.status >= 500 or response.status in (401, 429) else None
        except NoAnswerError as error:
            response, problem = Response(0, b""), str(error)
        if problem is None or tries == self._max_tries:
            self._answered(key, response)
            return
        if tries == 1:
            _log.warning("a write failed; trying again", path=request.path, error=problem)
        delay_s = min(0.25 * 2 ** min(tries, 10), _MAX_RETRY_DELAY_S)
        asyncio.get_running_loop().call_later(delay_s, self.put, key, tries)

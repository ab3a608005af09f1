"""Renews the Lease from a thread of its own, for as long as the scheduler makes progress.

On the main loop, one long decision would cost the Lease, and the next leader would meet the same decision. A
thread that renewed regardless would let a stuck process keep the Lease for ever.
"""

import asyncio
import os
import sys
import threading
import traceback
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

import structlog

from cranesched.kube.client import Client
from cranesched.kube.clock import Clock
from cranesched.kube.credentials import Credentials
from cranesched.kube.http import HttpTransport
from cranesched.kube.lease import Elector

# A step that is still going after this long is taken for an endless loop. The liveness probes allow for it.
MAX_STEP_S = 300.0
_HEARTBEAT_S = 0.25
# A main loop that has not noticed the loss of the Lease by then never will.
_EXIT_AFTER_S = 10.0
_FRAMES_LOGGED = 8

_Result = TypeVar("_Result")
_log = structlog.get_logger()


class ProgressMonitor:
    """Judges whether the scheduler is at work, by the main loop's heartbeat and the core's counter."""

    def __init__(self, counter: Callable[[], int], deadline_s: float, now_s: float) -> None:
        # The main loop sets this. All else belongs to the thread that calls `problem`.
        self.heartbeat_at_s = now_s
        self._counter = counter
        self._deadline_s = deadline_s
        self._count, self._counted_at_s = counter(), now_s

    def problem(self, now_s: float) -> str:
        """Why the Lease must not be renewed, or an empty string."""
        if (count := self._counter()) != self._count:
            self._count, self._counted_at_s = count, now_s
        if now_s - max(self.heartbeat_at_s, self._counted_at_s) >= self._deadline_s:
            return f"the scheduler made no progress for {self._deadline_s:g}s"
        if now_s - self.heartbeat_at_s > MAX_STEP_S:
            return f"one step has lasted more than {MAX_STEP_S:g}s"
        return ""


class LeaseThread:
    """A thread with its own event loop and connection. Its methods are called on the main loop."""

    def __init__(self, credentials: Callable[[], Credentials], clock: Clock) -> None:
        self._credentials = credentials
        self._clock = clock
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="lease", daemon=True)

    async def __aenter__(self) -> "LeaseThread":
        async def connect() -> HttpTransport:
            credentials = self._credentials()
            await credentials.access()  # Now, since an exec plugin can take longer than a renewal may.
            return HttpTransport(credentials)

        self._thread.start()
        self._transport = await self._run(connect())
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._run(self._transport.aclose())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def keep(
        self, elector: Elector, counter: Callable[[], int], on_try: Callable[[str, int, float], None]
    ) -> None:
        """As `Elector.keep`. `counter` is read from the thread, and `on_try` is called on the main loop."""
        main_loop, main_thread = asyncio.get_running_loop(), threading.get_ident()
        monitor = ProgressMonitor(counter, elector.renew_deadline_s, self._clock.now_s())

        def report_try(method: str, status: int, duration_s: float) -> None:
            main_loop.call_soon_threadsafe(on_try, method, status, duration_s)

        def problem() -> str:
            if why := monitor.problem(self._clock.now_s()):
                self._loop.call_later(_EXIT_AFTER_S, os._exit, 1)
                _log.error("no longer renewing the Lease", cause=why, at=_location(main_thread))
            return why

        client = Client(self._transport, self._clock)
        client.on_try = report_try
        renewing = self._run(elector.keep(client, problem))
        try:
            while not renewing.done():
                monitor.heartbeat_at_s = self._clock.now_s()
                await asyncio.wait([renewing], timeout=_HEARTBEAT_S)
            renewing.result()
        finally:
            renewing.cancel()

    async def release(self, elector: Elector) -> None:
        """On the thread, so that it follows the last renewal."""
        await self._run(elector.release())

    def _run(self, work: Coroutine[Any, Any, _Result]) -> asyncio.Future[_Result]:
        return asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, self._loop))


def _location(thread_id: int) -> str:
    """The thread's innermost calls, on one line."""
    frames = traceback.extract_stack(sys._current_frames()[thread_id], _FRAMES_LOGGED)
    return " < ".join(
        f"{one.name} ({os.path.basename(one.filename)}:{one.lineno})" for one in reversed(frames)
    )

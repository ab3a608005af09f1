"""Sends a write that is safe to repeat, and says until when it may still land."""

from collections.abc import Callable
from typing import NamedTuple

from cranesched.kube.clock import Clock
from cranesched.kube.transport import WRITE_TIMEOUT_S, NoAnswerError, Request
from cranesched.kube.write_scheduler import WritePriority, WriteScheduler

# By then the server has given up on a write, so it can no longer land.
SETTLED_AFTER_S = WRITE_TIMEOUT_S + 5
_RETRY_DELAYS_S = (0.25, 0.5, 1.0, 2.0)


class WriteResult(NamedTuple):
    """How a retried write ended, and until when a try may still land."""

    problem: str = ""
    # None if no try can land.
    settled_at_s: float | None = None
    is_accepted: bool = False
    # The watch settled the matter between two tries.
    is_overtaken: bool = False


async def deliver(
    writes: WriteScheduler,
    clock: Clock,
    request: Request,
    is_open: Callable[[], bool],
    on_retry: Callable[[str], object] = lambda problem: None,
) -> WriteResult:
    problem, settled_at_s = "", None
    for delay_s in (0.0, *_RETRY_DELAYS_S):
        if delay_s:
            on_retry(problem)
            await clock.sleep(delay_s)
            if not is_open():
                return WriteResult(problem, is_overtaken=True)
        try:
            response = await writes.send(WritePriority.BINDINGS, request)
        except NoAnswerError as error:
            problem = str(error)
            if error.maybe_sent:
                settled_at_s = clock.now_s() + SETTLED_AFTER_S
            continue
        if response.ok:
            return WriteResult(is_accepted=True)
        problem = response.problem
        # etcd's timeouts also come as conflicts, and may yet land.
        if response.status == 409 or response.status >= 500:
            settled_at_s = clock.now_s() + SETTLED_AFTER_S
        if response.status < 500:
            break
    return WriteResult(problem, settled_at_s)

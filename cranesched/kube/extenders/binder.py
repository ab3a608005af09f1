"""Has an extender bind a pod, and checks what came of it."""

import asyncio
from collections.abc import Callable, Mapping

import msgspec

from cranesched.api.pod import Pod
from cranesched.kube.binder import Binder
from cranesched.kube.client import Client, pod_path
from cranesched.kube.extenders.client import ExtenderClient
from cranesched.kube.extenders.endpoint import CallError
from cranesched.kube.retried_write import SETTLED_AFTER_S
from cranesched.kube.transport import MERGE_PATCH, NoAnswerError, Request
from cranesched.kube.write_scheduler import WritePriority, WriteScheduler
from cranesched.scheduler.extenders.requests import Verb

# These do not share the bindings' limit on requests, which an extender that hangs would use up.
_CALLS_AT_ONCE = 64
# The watch usually shows the pod bound within these, which saves a read.
_LOOK_DELAYS_S = (0.005, 0.02, 0.1, 0.25, 0.5, 1.0)


class ExtenderBinder:
    """Binds pods through an extender's bind verb."""

    def __init__(self, extenders: ExtenderClient, client: Client, writes: WriteScheduler) -> None:
        self.is_stopping = False
        self._extenders = extenders
        self._clock = client.clock
        self._writes = writes
        self._binder = Binder(client, writes)
        self._calls = asyncio.Semaphore(_CALLS_AT_ONCE)

    async def bind(
        self, index: int, pod: Pod, annotations: Mapping[str, str], *, is_open: Callable[[], bool]
    ) -> str | None:
        """As `Binder.bind`. The call has no place for annotations, so they are written first."""
        problem = await self._annotate(pod, annotations)
        if not problem and (problem := await self._bind(index, pod, is_open)):
            await self._annotate(pod, dict.fromkeys(annotations))
        return problem and Verb.BIND.failure(index, problem)

    async def _bind(self, index: int, pod: Pod, is_open: Callable[[], bool]) -> str | None:
        try:
            async with self._calls:
                if not is_open():
                    return None
                if self.is_stopping:
                    return "the scheduler stopped first"
                self._writes.time_left_s()  # Raises once the Lease may be another's.
                await self._extenders.bind(index, pod)
        except CallError as error:
            settled_at_s = self._clock.now_s() + SETTLED_AFTER_S * error.may_have_acted
            return await self._binder.unless_bound(pod, str(error), settled_at_s, is_open)
        settled_at_s = self._clock.now_s() + SETTLED_AFTER_S
        for delay_s in _LOOK_DELAYS_S:
            if is_open():
                await self._clock.sleep(delay_s)
        problem = "it reported success, but the pod is on no node"
        return await self._binder.unless_bound(pod, problem, settled_at_s, is_open)

    async def _annotate(self, pod: Pod, annotations: Mapping[str, str | None]) -> str | None:
        if not annotations:
            return None
        patch = msgspec.json.encode({"metadata": {"uid": pod.uid, "annotations": annotations}})
        try:
            response = await self._writes.send(
                WritePriority.BINDINGS, Request("PATCH", pod_path(pod), patch, MERGE_PATCH)
            )
        except NoAnswerError as error:
            return f"annotating the pod: {error}"
        return None if response.ok else f"annotating the pod: {response.problem}"

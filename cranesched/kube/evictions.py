"""Evicts pods. Every write carries the UID, so a new pod of the same name is safe."""

import re
from collections.abc import Callable

import msgspec

from cranesched.api.pod import Pod
from cranesched.kube.client import pod_path
from cranesched.kube.clock import Clock
from cranesched.kube.timestamps import rfc3339
from cranesched.kube.transport import STRATEGIC_MERGE_PATCH, Request, Response, StatusError
from cranesched.kube.write_scheduler import WritePriority, WriteScheduler

# Other refusals share these statuses, such as an admission policy's.
_OTHER_UID = re.compile(r"UID in (the )?precondition|metadata\.uid: Invalid value")


class Evictor:
    """Deletes preemption victims, and evicts the pods that the descheduler moves."""

    def __init__(self, writes: WriteScheduler, clock: Clock) -> None:
        self._writes = writes
        self._clock = clock

    async def evict(self, victim: Pod, scheduler_name: str, *, is_needed: Callable[[], bool]) -> bool:
        """For preemption. Returns whether we deleted it. Raises NoAnswerError or StatusError."""
        condition = {
            "type": "DisruptionTarget",
            "status": "True",
            "reason": "PreemptionByScheduler",
            "message": f"{scheduler_name}: preempting to accommodate a higher priority pod",
            "observedGeneration": victim.generation,
            "lastTransitionTime": rfc3339(self._clock.unix_ns()),
        }
        patch = {"metadata": {"uid": victim.uid}, "status": {"conditions": [condition]}}
        path = pod_path(victim)
        mark = Request(
            "PATCH",
            f"{path}/status?fieldValidation=Ignore",
            msgspec.json.encode(patch),
            STRATEGIC_MERGE_PATCH,
        )
        delete = Request("DELETE", path, msgspec.json.encode({"preconditions": {"uid": victim.uid}}))
        async with self._writes.turn(WritePriority.BINDINGS):
            if not is_needed() or not _went_through(await self._writes.send_in_turn(mark)):
                return False
        return _went_through(await self._writes.send(WritePriority.BINDINGS, delete))

    async def ask_to_leave(self, pod: Pod, *, is_needed: Callable[[], bool]) -> bool:
        """The same through the Eviction API, which answers 429 if a PodDisruptionBudget forbids it."""
        eviction = {
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": {"name": pod.name, "namespace": pod.namespace},
            "deleteOptions": {"preconditions": {"uid": pod.uid}},
        }
        # A repeat would come long after the dry run that showed where the pod fits.
        request = Request(
            "POST", f"{pod_path(pod)}/eviction", msgspec.json.encode(eviction), may_repeat=False
        )
        async with self._writes.turn(WritePriority.BINDINGS):
            return is_needed() and _went_through(await self._writes.send_in_turn(request))


def _went_through(response: Response) -> bool:
    """False if the victim has gone already."""
    is_other_pod = response.status in (409, 422) and _OTHER_UID.search(response.problem)
    if not (response.ok or response.status == 404 or is_other_pod):
        raise StatusError(response)
    return response.ok

"""Keeps the PodScheduled condition of waiting pods current. Autoscalers add nodes on the strength of it."""

from collections.abc import Callable
from typing import Any, NamedTuple

import msgspec
import structlog

from cranesched.api.pod import Pod
from cranesched.framework.messages import message_of
from cranesched.kube.client import pod_path
from cranesched.kube.clock import Clock
from cranesched.kube.coalescing_queue import CoalescingQueue
from cranesched.kube.timestamps import rfc3339
from cranesched.kube.transport import STRATEGIC_MERGE_PATCH, Request, Response
from cranesched.kube.write_scheduler import WritePriority, WriteScheduler
from cranesched.scheduler.decisions import Rejection

_log = structlog.get_logger()


class PodCondition(NamedTuple):
    """The reason and message of a PodScheduled=False condition, and the nomination that goes with it."""

    reason: str
    message: str
    nominated_node_name: str = ""


def condition_for(rejection: Rejection) -> PodCondition:
    diagnosis = rejection.diagnosis
    return PodCondition(diagnosis.condition_reason, message_of(diagnosis), rejection.nominated_node_name)


class ConditionWriter:
    """Patches pods' conditions. Each patch names a version of the pod, so it cannot land after a Binding.

    If the pod has changed, the patch is refused, and the watch event that is on its way brings another try.
    """

    def __init__(
        self, writes: WriteScheduler, clock: Clock, waiting_pod: Callable[[str], Pod | None]
    ) -> None:
        self._clock = clock
        self._waiting_pod = waiting_pod
        # By UID, until the watch shows it.
        self._wanted: dict[str, PodCondition] = {}
        # A nomination has the bindings' priority: it keeps autoscalers and other schedulers off the node.
        self.queues: list[CoalescingQueue[str]] = [
            CoalescingQueue(writes, priority, build=self._request, answered=self._answered, max_tries=None)
            for priority in (WritePriority.CONDITIONS, WritePriority.BINDINGS)
        ]

    def want(self, pod: Pod, wanted: PodCondition) -> None:
        # With an earlier write unconfirmed, the pod as we know it says nothing about the server's.
        if pod.uid in self._wanted or not _shows(pod, wanted):
            self._wanted[pod.uid] = wanted
            self._queue(pod.uid)

    def pod_changed(self, uid: str) -> None:
        if uid in self._wanted:
            pod = self._waiting_pod(uid)
            if pod is None or _shows(pod, self._wanted[uid]):
                self.cancel(uid)
            else:
                self._queue(uid)

    def cancel(self, uid: str) -> None:
        if self._wanted.pop(uid, None):
            for queue in self.queues:
                queue.discard(uid)

    def _queue(self, uid: str) -> None:
        is_nomination = bool(self._wanted[uid].nominated_node_name)
        self.queues[not is_nomination].discard(uid)
        self.queues[is_nomination].put(uid)

    def _request(self, uid: str) -> Request | None:
        pod, wanted = self._waiting_pod(uid), self._wanted.get(uid)
        if pod is None or wanted is None or _shows(pod, wanted):
            return None
        condition: dict[str, Any] = {
            "type": "PodScheduled",
            "status": "False",
            "reason": wanted.reason,
            "message": wanted.message,
            "observedGeneration": pod.generation,
        }
        if pod.condition is None or pod.condition.status != "False":
            condition["lastTransitionTime"] = rfc3339(self._clock.unix_ns())
        patch = {
            "metadata": {"uid": uid, "resourceVersion": pod.resource_version},
            "status": {"conditions": [condition], "nominatedNodeName": wanted.nominated_node_name or None},
        }
        # Servers before 1.33 do not know observedGeneration.
        path = f"{pod_path(pod)}/status?fieldValidation=Ignore"
        return Request("PATCH", path, msgspec.json.encode(patch), STRATEGIC_MERGE_PATCH)

    def _answered(self, uid: str, response: Response) -> None:
        if not response.ok and response.status not in (404, 409):
            _log.error("could not update a pod's condition", uid=uid, error=response.problem)


def _shows(pod: Pod, wanted: PodCondition) -> bool:
    shown = pod.condition
    return (
        shown is not None
        and (shown.status, shown.reason, shown.message) == ("False", wanted.reason, wanted.message)
        and pod.nominated_node_name == wanted.nominated_node_name
        and shown.observed_generation in (0, pod.generation)
    )

"""Binds a pod, and finds out what became of a Binding whose answer was lost."""

from collections.abc import Callable, Mapping

import msgspec
import structlog

from cranesched.api import wire
from cranesched.api.pod import Pod
from cranesched.kube.client import Client, pod_path
from cranesched.kube.retried_write import SETTLED_AFTER_S, deliver
from cranesched.kube.transport import KubeError, Request, StatusError
from cranesched.kube.write_scheduler import WriteScheduler

_log = structlog.get_logger()


class Binder:
    """Binds pods through the API server."""

    def __init__(self, client: Client, writes: WriteScheduler) -> None:
        self._client = client
        self._clock = client.clock
        self._writes = writes

    async def bind(
        self, pod: Pod, annotations: Mapping[str, str], *, is_open: Callable[[], bool]
    ) -> str | None:
        """Returns why it failed, and only once it is certain that the pod is on no node.

        `is_open` turns false when the watch has shown the pod bound or gone, which settles the matter.
        """

        def warn(problem: str) -> None:
            _log.warning("a binding's outcome is unknown; trying again", pod=pod.key, error=problem)

        sent = await deliver(self._writes, self._clock, _binding(pod, annotations), is_open, warn)
        if sent.is_accepted or sent.is_overtaken:
            return None
        if sent.settled_at_s is None:
            return sent.problem
        return await self.unless_bound(pod, sent.problem, sent.settled_at_s, is_open)

    async def unless_bound(
        self, pod: Pod, problem: str, settled_at_s: float, is_open: Callable[[], bool]
    ) -> str | None:
        """Returns the problem if the pod is still on no node at `settled_at_s`."""
        while is_open():
            is_final = self._clock.now_s() >= settled_at_s
            try:
                current = await self._client.fetch(Request("GET", pod_path(pod), timeout_s=10), wire.Pod)
                if current.metadata.uid == pod.uid and current.spec.node_name:
                    return None
                if is_final or current.metadata.uid != pod.uid:
                    return problem
            except KubeError as error:
                if isinstance(error, StatusError) and error.response.status == 404:
                    return problem
            await self._clock.sleep(2.0)
        return None


def _binding(pod: Pod, annotations: Mapping[str, str]) -> Request:
    body = {
        "apiVersion": "v1",
        "kind": "Binding",
        "metadata": {"name": pod.name, "uid": pod.uid, "annotations": annotations},
        "target": {"kind": "Node", "name": pod.node_name},
    }
    return Request("POST", f"{pod_path(pod)}/binding", msgspec.json.encode(body), timeout_s=SETTLED_AFTER_S)

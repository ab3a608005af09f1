"""Binds a pod, and finds out what became of a Binding whose answer was lost."""

from collections.abc import Callable, Mapping

import msgspec
import structlog

from cranesched.kube.client import Client, pod_path
from cranesched.kube.lanes import Lane, Lanes
from cranesched.kube.transport import WRITE_TIMEOUT_S, KubeError, NoAnswerError, Request, StatusError
from cranesched.model import wire
from cranesched.model.pod import Pod

# By then the server has given up on a write, so it can no longer land.
SETTLED_AFTER_S = WRITE_TIMEOUT_S + 5
RETRY_DELAYS_S = (0.25, 0.5, 1.0, 2.0)

_log = structlog.get_logger()


class Binder:
    def __init__(self, client: Client, lanes: Lanes) -> None:
        self._client = client
        self._clock = client.clock
        self._lanes = lanes

    async def bind(
        self, pod: Pod, annotations: Mapping[str, str], *, is_open: Callable[[], bool]
    ) -> str | None:
        """Returns why it failed, and only once it is certain that the pod is on no node.

        `is_open` turns false when the watch has shown the pod bound or gone, which settles the matter.
        """
        request = _binding(pod, annotations)
        settled_at_s: float | None = None
        problem = ""
        for delay_s in (0.0, *RETRY_DELAYS_S):
            if delay_s:
                _log.warning("a binding's outcome is unknown; trying again", pod=pod.key, error=problem)
                await self._clock.sleep(delay_s)
                if not is_open():
                    return None
            try:
                response = await self._lanes.send(Lane.BINDINGS, request)
            except NoAnswerError as error:
                problem = str(error)
                if error.maybe_sent:
                    settled_at_s = self._clock.now_s() + SETTLED_AFTER_S
                continue
            if response.ok:
                return None
            problem = response.problem
            if response.status < 500 and response.status != 409:
                break
            settled_at_s = self._clock.now_s() + SETTLED_AFTER_S
            # It may be on a node already. But etcd's timeouts also come as conflicts, and may yet land.
            if response.status == 409:
                break
        return (
            problem if settled_at_s is None else await self.unless_bound(pod, problem, settled_at_s, is_open)
        )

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

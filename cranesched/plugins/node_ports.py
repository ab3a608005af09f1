"""No two pods on a node listen on the same host port."""

from collections.abc import Iterator

import numpy as np

from cranesched.api import wire
from cranesched.api.patches import put
from cranesched.api.pod import Pod
from cranesched.api.requests import lasting_containers
from cranesched.api.shape import Shape
from cranesched.cache.nodes import NodeTable
from cranesched.cache.sparse_counts import SparseCounts
from cranesched.cache.tracker import Tracker
from cranesched.framework.advice.base import (
    AdviceContext,
    Advisor,
    CandidateFix,
)
from cranesched.framework.advice.changes import patch_pod
from cranesched.framework.diagnosis import Reason
from cranesched.framework.plugin import FILTERING, NoArgs, Plugin
from cranesched.framework.rules import Filter
from cranesched.kernels.arrays import Mask, Rows

_WILDCARD = "0.0.0.0"
_TAKEN = Reason(
    "node(s) didn't have free ports for the requested pod ports", resolvable=True, code="HostPortTaken"
)

# Protocol, number and address. The address None counts the port's users on any address.
_Port = tuple[str, int, str | None]


class PortTracker(Tracker):
    """Counts the pods that use each host port on each node."""

    def __init__(self, nodes: NodeTable) -> None:
        super().__init__(nodes)
        self.users: SparseCounts[_Port] = SparseCounts(nodes)

    def add(self, pod: Pod, row: int) -> None:
        self._change(pod, row, 1)

    def remove(self, pod: Pod, row: int) -> None:
        self._change(pod, row, -1)

    def grow(self) -> None:
        self.users.grow()

    def _change(self, pod: Pod, row: int, delta: int) -> None:
        for protocol, number, address in host_ports(pod.shape.spec):
            self.users.change((protocol, number, address), row, delta)
            self.users.change((protocol, number, None), row, delta)


class PortAdvisor(Advisor["NodePorts"]):
    """Names the pod that holds a host port, and suggests a free one."""

    def detail(self, case: AdviceContext) -> str:
        return ", ".join(f"port {number} is held by {name}" for number, name in self._taken(case).items())

    def fixes(self, case: AdviceContext) -> Iterator[CandidateFix]:
        spec, taken = case.shape.spec, self._taken(case)
        if spec.host_network:  # The container itself listens on that port.
            return
        used = {
            port[1]
            for pod in (case.pod, *case.cluster.pods_on(case.node.name))
            for port in host_ports(pod.shape.spec)
        }
        moves = {}
        for number in taken:
            moves[number] = next(
                other for other in range(number, number + len(used) + 1) if other not in used
            )
            used.add(moves[number])
        patch = [
            put(moves[port.host_port], "spec", field, index, "ports", place, "hostPort")
            for field, containers in (
                ("containers", spec.containers),
                ("initContainers", spec.init_containers),
            )
            for index, container in enumerate(containers)
            for place, port in enumerate(container.ports)
            if port.host_port in moves
        ]
        if moves and max(moves.values()) < 2**16:
            text = " and ".join(f"{new} in place of {old}" for old, new in moves.items())
            yield patch_pod(case.pod, f"Use hostPort {text}", patch, cost=2)

    def _taken(self, case: AdviceContext) -> dict[int, str]:
        wanted = {port[:2] for port in host_ports(case.shape.spec)}
        return {
            port[1]: pod.key
            for pod in case.cluster.pods_on(case.node.name)
            for port in host_ports(pod.shape.spec)
            if port[:2] in wanted
        }


class NodePorts(Plugin[NoArgs]):
    """Rejects nodes on which one of the pod's host ports is in use."""

    name = "NodePorts"
    advisor = PortAdvisor
    points = FILTERING

    def filter(self, shape: Shape) -> Filter | None:
        conflicts = {
            (protocol, number, conflicting)
            for protocol, number, address in host_ports(shape.spec)
            for conflicting in ((None,) if address == _WILDCARD else (address, _WILDCARD))
        }
        if not conflicts:
            return None
        users = self.cluster.tracker(PortTracker).users

        def check(rows: Rows) -> Mask:
            mask = np.zeros(len(rows), np.uint32)
            for port in conflicts:
                if port in users:
                    mask |= users.array(port).take(rows) > 0
            return mask

        numbers = {port[:2] for port in conflicts}
        return Filter((_TAKEN,), check, lambda other: any(p[:2] in numbers for p in host_ports(other.spec)))


def host_ports(spec: wire.PodSpec) -> Iterator[_Port]:
    for container in lasting_containers(spec):
        for port in container.ports:
            if port.host_port > 0:
                yield port.protocol, port.host_port, port.host_ip or _WILDCARD

"""Advice on what a node has left: resources, ports, addresses and headroom under its watermarks."""

import math
from collections.abc import Iterator

import numpy as np

from cranesched.api.patches import put
from cranesched.api.shape import Shape
from cranesched.framework.advice.base import (
    USUAL_DISTANCE,
    AdviceContext,
    Advisor,
    CandidateFix,
    Change,
    FailureReason,
    RangeFix,
    Shortage,
)
from cranesched.framework.advice.changes import patch_node, patch_pod
from cranesched.framework.advice.requests import request_less
from cranesched.kernels.arrays import Floats, Ints, Rows
from cranesched.plugins.load.api.annotations import TARGET
from cranesched.plugins.load.load_aware import LoadAware
from cranesched.plugins.node_ports import NodePorts, host_ports
from cranesched.plugins.node_resources_fit import NodeResourcesFit
from cranesched.plugins.remaining_ips import PodIpTracker, RemainingIPs


class FitAdvisor(Advisor[NodeResourcesFit]):
    def shortage(self, case: AdviceContext) -> Shortage | None:
        if not (resource := case.failure.subject):
            return None
        free = self._free(resource, np.array([case.row], np.uint32))
        return Shortage(resource, case.shape.requests[resource], int(free[0]))

    def distances(self, failure: FailureReason, shape: Shape, rows: Rows) -> Floats | float:
        if not failure.subject:
            return USUAL_DISTANCE
        return (1 - self._free(failure.subject, rows) / shape.requests[failure.subject]).clip(0, 1)

    def fixes(self, case: AdviceContext) -> Iterator[CandidateFix]:
        if shortage := self.shortage(case):
            yield from request_less(case, shortage.resource, shortage.wanted - shortage.available)

    def _free(self, resource: str, rows: Rows) -> Ints:
        tracker = self.plugin.cluster.resources
        return tracker.free(tracker.column(resource), rows)


class PortAdvisor(Advisor[NodePorts]):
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


class AddressAdvisor(Advisor[RemainingIPs]):
    def shortage(self, case: AdviceContext) -> Shortage | None:
        tracker = case.cluster.tracker(PodIpTracker)
        free = int(tracker.limits[case.row] - tracker.used[case.row])
        return Shortage("pod IPs", 1, free) if case.failure.resolvable else None


class LoadAdvisor(Advisor[LoadAware]):
    def detail(self, case: AdviceContext) -> str:
        percent, watermark = self._standing(case)
        return f"{case.failure.subject} is at {percent:.4g}%, and the watermark at {watermark:.4g}%"

    def fixes(self, case: AdviceContext) -> Iterator[CandidateFix]:
        node, metric = case.node, case.failure.subject

        def change(percent: int) -> Change:
            text = f"Raise node {node.name}'s watermark on {metric} to {percent}%"
            return patch_node(
                node, text, {"metadata": {"annotations": {TARGET + metric: str(percent)}}}, cost=3
            )

        yield RangeFix(change, min(max(math.floor(self._standing(case)[0]), 1), 100), 100)

    def _standing(self, case: AdviceContext) -> tuple[float, float]:
        limit = next(one for one in self.plugin.formula.limits if one.reason == case.failure.text)
        percents, watermarks = self.plugin.standing(limit)
        return float(percents[case.row]), float(watermarks[case.row])

"""One pod: its identity, its shape and where it stands."""

import math
import sys

import msgspec

from cranesched.model import wire
from cranesched.model.requests import Amounts, resized_footprint
from cranesched.model.shape import Shape, shape_of


class Pod(msgspec.Struct, frozen=True, gc=False):
    uid: str
    name: str
    shape: Shape
    # The shape's footprint, except in mid-resize.
    footprint: Amounts
    node_name: str = ""
    terminating: bool = False
    resource_version: str = ""
    generation: int = 0
    # Unix time. A pod that has not started counts as the newest.
    started_at_s: float = math.inf
    # When the grace period of a terminating pod ends.
    gone_by_s: float = math.inf
    # The PodScheduled condition and the nomination in its status, kept only while the pod has no node.
    condition: wire.Condition | None = None
    nominated_node_name: str = ""

    @property
    def namespace(self) -> str:
        return self.shape.namespace

    @property
    def key(self) -> str:
        return f"{self.shape.namespace}/{self.name}"

    def on_node(self, node_name: str) -> "Pod":
        return msgspec.structs.replace(self, node_name=node_name, condition=None, nominated_node_name="")

    def occupies_like(self, other: "Pod") -> bool:
        """Whether no filter or score can tell the two apart."""
        return (
            self.shape is other.shape
            and self.node_name == other.node_name
            and self.terminating == other.terminating
            and self.footprint == other.footprint
        )


def pod_from_wire(pod: wire.Pod) -> Pod:
    metadata, spec, status = pod.metadata, pod.spec, pod.status
    shape = shape_of(pod)
    condition = None
    if not spec.node_name:
        condition = next((c for c in status.conditions if c.type == "PodScheduled"), None)
    return Pod(
        uid=metadata.uid,
        name=metadata.name,
        shape=shape,
        footprint=resized_footprint(spec, status) or shape.footprint,
        node_name=sys.intern(spec.node_name),
        terminating=metadata.deletion_timestamp is not None,
        resource_version=metadata.resource_version,
        generation=metadata.generation,
        started_at_s=status.start_time.timestamp() if status.start_time else math.inf,
        gone_by_s=metadata.deletion_timestamp.timestamp() if metadata.deletion_timestamp else math.inf,
        condition=condition,
        nominated_node_name="" if spec.node_name else status.nominated_node_name,
    )

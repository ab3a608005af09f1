"""One node, as scheduling sees it. A heartbeat leaves this value unchanged."""

from sys import intern

import msgspec

from cranesched.model import wire
from cranesched.model.quantity import MAX_AMOUNT, PODS, is_accounted, parse_nanos, to_amount
from cranesched.model.requests import Amounts

HOSTNAME_LABEL = "kubernetes.io/hostname"
ZONE_LABEL = "topology.kubernetes.io/zone"


class Node(msgspec.Struct, frozen=True, gc=False):
    name: str
    labels: wire.Labels
    taints: tuple[wire.Taint, ...]
    unschedulable: bool
    allocatable: Amounts
    image_bytes: dict[str, int]


def node_from_wire(node: wire.Node) -> Node:
    # Thousands of nodes repeat the same few names, so each is stored once.
    status = node.status
    return Node(
        name=intern(node.metadata.name),
        labels={intern(key): intern(value) for key, value in node.metadata.labels.items()},
        taints=node.spec.taints,
        unschedulable=node.spec.unschedulable,
        allocatable={
            intern(name): min(to_amount(name, parse_nanos(text)), MAX_AMOUNT)
            for name, text in (status.allocatable or status.capacity).items()
            if name == PODS or is_accounted(name)
        },
        image_bytes={
            intern(name): min(max(image.size_bytes, 0), MAX_AMOUNT)
            for image in status.images
            for name in image.names or ()
        },
    )

"""One node, as scheduling sees it. A heartbeat leaves this value unchanged."""

import re
from sys import intern

import msgspec

from cranesched.api import wire
from cranesched.api.quantity import MAX_AMOUNT, is_allocatable, parse_nanos, to_amount
from cranesched.api.requests import Amounts
from cranesched.plugins.load.api.amplification import intended_amounts
from cranesched.plugins.load.api.annotations import AMPLIFIED, PREFIXES
from cranesched.plugins.load.api.report import RESOURCES

HOSTNAME_LABEL = "kubernetes.io/hostname"
ZONE_LABEL = "topology.kubernetes.io/zone"
MAX_IPS = "k8s.aliyun.com/max-available-ip"
CORDON = wire.Taint("node.kubernetes.io/unschedulable", "NoSchedule")
_PASSING_TAINTS = (
    "node.kubernetes.io/",
    "node.cloudprovider.kubernetes.io/",
    "ToBeDeletedByClusterAutoscaler",
    "DeletionCandidateOfClusterAutoscaler",
    "karpenter.sh/disrupt",
    "karpenter.sh/unregistered",
)


class Node(msgspec.Struct, frozen=True, gc=False):
    name: str
    labels: wire.Labels
    taints: tuple[wire.Taint, ...]
    unschedulable: bool
    allocatable: Amounts
    image_bytes: dict[str, int]
    # As Terway reports them: the most pod addresses that it can hold, and whether it has run out early.
    max_ips: int | None
    lacks_ips: bool
    # Of ACK's GPU resources. Unlike allocatable, it counts cards that have failed.
    gpu_capacity: Amounts
    addresses: tuple[str, ...]
    load_annotations: wire.Labels
    # CPU and memory as its status has them. While a ratio steps down, that is above `allocatable`.
    shown: Amounts


def is_passing(taint: wire.Taint) -> bool:
    """It tells of a node that is starting, unwell or being removed, and not of what the node is for."""
    return taint.key.startswith(_PASSING_TAINTS) or taint.key.endswith("/agent-not-ready")


def node_from_wire(node: wire.Node) -> Node:
    # Thousands of nodes repeat the same few names, so each is stored once.
    status = node.status
    max_ips = re.fullmatch(r"\s*([0-9]{1,9})\s*", node.metadata.annotations.get(MAX_IPS, ""))
    allocatable = {
        intern(name): min(to_amount(name, parse_nanos(text)), MAX_AMOUNT)
        for name, text in (status.allocatable or status.capacity).items()
        if is_allocatable(name)
    }
    shown = {resource: allocatable[resource] for resource in RESOURCES if resource in allocatable}
    about_load = {
        intern(key): text for key, text in node.metadata.annotations.items() if key.startswith(PREFIXES)
    }
    if AMPLIFIED in about_load:
        allocatable |= {
            name: min(amount, shown[name]) for name, amount in intended_amounts(shown, about_load).items()
        }
    return Node(
        name=intern(node.metadata.name),
        labels={intern(key): intern(value) for key, value in node.metadata.labels.items()},
        taints=node.spec.taints,
        unschedulable=node.spec.unschedulable,
        allocatable=allocatable,
        image_bytes={
            intern(name): min(max(image.size_bytes, 0), MAX_AMOUNT)
            for image in status.images
            for name in image.names or ()
        },
        max_ips=int(max_ips[1]) if max_ips else None,
        lacks_ips=wire.NodeCondition("SufficientIP", "False") in status.conditions,
        gpu_capacity={
            name: min(to_amount(name, parse_nanos(text)), MAX_AMOUNT)
            for name, text in status.capacity.items()
            if name.startswith("aliyun.com/gpu")
        },
        addresses=tuple(entry.address for entry in status.addresses),
        load_annotations=about_load,
        shown=shown,
    )

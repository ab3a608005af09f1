"""The kinds of API object that volume scheduling reads."""

from collections.abc import Callable
from typing import Any

from cranesched.api import selectors
from cranesched.api.errors import InputError
from cranesched.api.kind import Kind
from cranesched.api.selectors import NodeTerm
from cranesched.api.storage import wire
from cranesched.api.storage.candidate import VolumeCandidate, to_bytes
from cranesched.api.storage.claim import claim_from_wire
from cranesched.api.storage.storage_class import class_from_wire
from cranesched.api.storage.volume import volume_from_wire
from cranesched.api.wire import Object


def _attach_limits(node: wire.CsiNode) -> dict[str, int]:
    drivers = node.spec.drivers or ()
    return {one.name: one.allocatable.count for one in drivers if one.allocatable.count is not None}


def _publishes_capacity(driver: wire.CsiDriver) -> bool:
    return driver.spec.storage_capacity


def _capacity(found: wire.Capacity) -> VolumeCandidate:
    try:
        nodes = selectors.from_label_selector(found.node_topology)
    except InputError as error:
        raise InputError(f"nodeTopology.{error}") from None
    size = found.maximum_volume_size or found.capacity or "0"
    return VolumeCandidate(found.storage_class_name, to_bytes(size), (NodeTerm(nodes),))


def _attachment(attachment: wire.Attachment) -> wire.AttachmentSpec:
    return attachment.spec


def _kind(
    name: str,
    plural: str,
    wire_type: type[Object],
    convert: Callable[[Any], Any],
    *,
    namespaced: bool = False,
    is_per_node: bool = False,
) -> Kind:
    api_version = "v1" if name.startswith("Persistent") else "storage.k8s.io/v1"
    # Optional, so that a scheduler whose role predates them still starts.
    return Kind(
        name,
        api_version,
        plural,
        wire_type,
        convert,
        namespaced,
        is_optional=True,
        is_narrow=True,
        is_per_node=is_per_node,
    )


CLAIM = _kind("PersistentVolumeClaim", "persistentvolumeclaims", wire.Claim, claim_from_wire, namespaced=True)
VOLUME = _kind("PersistentVolume", "persistentvolumes", wire.Volume, volume_from_wire)
CLASS = _kind("StorageClass", "storageclasses", wire.StorageClass, class_from_wire)
CSI_NODE = _kind("CSINode", "csinodes", wire.CsiNode, _attach_limits, is_per_node=True)
CSI_DRIVER = _kind("CSIDriver", "csidrivers", wire.CsiDriver, _publishes_capacity)
CAPACITY = _kind("CSIStorageCapacity", "csistoragecapacities", wire.Capacity, _capacity, namespaced=True)
ATTACHMENT = _kind("VolumeAttachment", "volumeattachments", wire.Attachment, _attachment)

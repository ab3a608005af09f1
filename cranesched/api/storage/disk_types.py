"""Alibaba Cloud's disk types, of which each kind of instance can attach only some."""

from typing import NamedTuple

import msgspec

from cranesched.api import typed, wire
from cranesched.api.errors import InputError
from cranesched.api.selectors import NodeTerm, from_labels
from cranesched.api.storage.candidate import Reach, reach_of
from cranesched.api.storage.wire import StorageClass

NODE_LABEL_PREFIX = "node.csi.alibabacloud.com/disktype."
_PROVISIONER = "diskplugin.csi.alibabacloud.com"
TOPOLOGY = "csi.alibabacloud.com/volume-topology"
_VOLUME_LABEL = "csi.alibabacloud.com/disktype"
_AVAILABLE = "available"


class DiskTypes(NamedTuple):
    """The disk types that a volume may have. A node must support one of them."""

    names: tuple[str, ...]
    reach: Reach


def of_class(storage_class: StorageClass) -> DiskTypes | None:
    listed = (name.strip() for name in storage_class.parameters.get("type", "").split(","))
    names = tuple(dict.fromkeys(filter(None, listed)))
    # As a type, `available` is an old way to leave the choice to the driver.
    if storage_class.provisioner != _PROVISIONER or not names or _AVAILABLE in names:
        return None
    return DiskTypes(names, tuple(NodeTerm(from_labels({NODE_LABEL_PREFIX + n: _AVAILABLE})) for n in names))


def of_volume(metadata: wire.Metadata) -> DiskTypes | None:
    text, path = metadata.annotations.get(TOPOLOGY), f"metadata.annotations[{TOPOLOGY}]"
    if not text:
        return None
    try:
        document = msgspec.json.decode(text)
    except (msgspec.DecodeError, RecursionError):
        raise InputError(f"{path}: must be a node selector in JSON") from None
    reach = reach_of(typed.read(wire.NodeSelector, document, path=path), path=path)
    keys = (requirement.key for term in reach for requirement in term.labels.requirements)
    names = [key.removeprefix(NODE_LABEL_PREFIX) for key in keys if key.startswith(NODE_LABEL_PREFIX)]
    labelled = metadata.labels.get(_VOLUME_LABEL, "").partition(".")[0]
    return DiskTypes(tuple(dict.fromkeys(names or filter(None, [labelled]))), reach)

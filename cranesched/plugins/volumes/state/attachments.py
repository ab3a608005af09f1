"""How many more disks each node can attach."""

from collections import Counter
from typing import Any

import numpy as np

from cranesched.api.kind import Kind
from cranesched.api.node import Node
from cranesched.api.pod import Pod
from cranesched.api.shape import Shape
from cranesched.api.storage import kinds
from cranesched.api.storage.claim import Claim, ClaimKey, claims_of
from cranesched.api.storage.disks import Disk, driver_of, in_tree_disk
from cranesched.api.storage.storage_class import StorageClass
from cranesched.api.storage.volume import Volume
from cranesched.api.storage.wire import AttachmentSpec
from cranesched.cache.nodes import NodeTable
from cranesched.cache.sparse_counts import SparseCounts
from cranesched.cache.tracker import Tracker
from cranesched.kernels.arrays import Ints
from cranesched.plugins.volumes.state.index import Index

_UNLIMITED = 2**40


class Attachments(Tracker):
    """Tracks attached disks. A pod's disks change as its claims bind, so what was counted is kept."""

    reads = (kinds.CLASS, kinds.VOLUME, kinds.CLAIM, kinds.CSI_NODE, kinds.ATTACHMENT)

    def __init__(self, nodes: NodeTable) -> None:
        super().__init__(nodes)
        # The pods that use each disk.
        self.mounts: SparseCounts[Disk] = SparseCounts(nodes)
        # By driver, the CSINodes that give it a limit.
        self.limited: Index[str, str] = Index()
        self._room: dict[str, Ints] = {}
        # By disk and row, pods and VolumeAttachments alike.
        self._holders: Counter[tuple[Disk, int]] = Counter()

        self._classes: dict[str, StorageClass] = {}
        self._volumes: dict[str, Volume] = {}
        self._claims: dict[ClaimKey, Claim] = {}
        self._limits: dict[str, dict[str, int]] = {}
        self._attachments: dict[str, AttachmentSpec] = {}
        self._rows: dict[str, int] = {}

        self._users_of_claim: Index[ClaimKey, str] = Index()
        self._claims_of_volume: Index[str, ClaimKey] = Index()
        self._attachments_of_volume: Index[str, str] = Index()
        self._attachments_on_node: Index[str, str] = Index()
        self._counted_pods: dict[str, tuple[Pod, int, set[Disk]]] = {}
        self._counted_attachments: dict[str, tuple[Disk, int]] = {}

    def room(self, driver: str) -> Ints:
        if driver not in self._room:
            self._room[driver] = np.full(self.nodes.capacity, _UNLIMITED, np.int64)
        return self._room[driver]

    def disks_of(self, shape: Shape) -> set[Disk]:
        disks = [*map(in_tree_disk, shape.spec.volumes), *map(self._disk_behind, claims_of(shape))]
        return {disk for disk in disks if disk}

    def add(self, pod: Pod, row: int) -> None:
        if not pod.shape.spec.volumes:
            return
        disks = self.disks_of(pod.shape)
        self._counted_pods[pod.uid] = pod, row, disks
        for key in claims_of(pod.shape):
            self._users_of_claim.add(key, pod.uid)
        for disk in disks:
            self.mounts.change(disk, row, 1)
            self._hold(disk, row, 1)

    def remove(self, pod: Pod, row: int) -> None:
        if not pod.shape.spec.volumes:
            return
        for key in claims_of(pod.shape):
            self._users_of_claim.remove(key, pod.uid)
        for disk in self._counted_pods.pop(pod.uid)[2]:
            self.mounts.change(disk, row, -1)
            self._hold(disk, row, -1)

    def grow(self) -> None:
        self.mounts.grow()
        for driver, room in self._room.items():
            self._room[driver] = np.pad(
                room, (0, self.nodes.capacity - len(room)), constant_values=_UNLIMITED
            )

    def node_changed(self, row: int, old: Node | None, new: Node | None) -> None:
        node = new or old
        if node is None or (old and new):
            return
        if new:
            self._rows[node.name] = row
        else:
            del self._rows[node.name]
        self._apply_limits(node.name, row, 1 if new else -1)
        for name in self._attachments_on_node[node.name]:
            self._recount_attachment(name)

    def object_changed(self, kind: Kind, key: tuple[str, str], value: Any | None) -> None:
        name = key[1]
        if kind is kinds.CLAIM:
            self._claim_changed(key, value)
        elif kind is kinds.CSI_NODE:
            self._limits_changed(name, value or {})
        elif kind is kinds.ATTACHMENT:
            self._attachment_changed(name, value)
        elif kind is kinds.VOLUME:
            _store(self._volumes, name, value)
            for claim_key in self._claims_of_volume[name]:
                self._recount_users(claim_key)
            for attachment in self._attachments_of_volume[name]:
                self._recount_attachment(attachment)
        else:
            _store(self._classes, name, value)
            for claim in self._claims.values():
                if claim.class_name == name and claim.volume_name not in self._volumes:
                    self._recount_users(claim.key)

    def _disk_behind(self, key: ClaimKey) -> Disk | None:
        if (claim := self._claims.get(key)) is None:
            return None
        if volume := self._volumes.get(claim.volume_name):
            return volume.disk
        storage_class = self._classes.get(claim.class_name)
        return storage_class and Disk(
            driver_of(storage_class.provisioner), "the volume of {}/{}".format(*key)
        )

    def _hold(self, disk: Disk, row: int, delta: int) -> None:
        before = self._holders.pop((disk, row), 0)
        if before + delta:
            self._holders[disk, row] = before + delta
        if not (before and before + delta):
            self.room(disk.driver)[row] -= delta

    def _claim_changed(self, key: ClaimKey, new: Claim | None) -> None:
        if (old := self._claims.pop(key, None)) and old.volume_name:
            self._claims_of_volume.remove(old.volume_name, key)
        if new:
            self._claims[key] = new
            if new.volume_name:
                self._claims_of_volume.add(new.volume_name, key)
        self._recount_users(key)

    def _recount_users(self, key: ClaimKey) -> None:
        for uid in list(self._users_of_claim[key]):
            pod, row, _ = self._counted_pods[uid]
            self.remove(pod, row)
            self.add(pod, row)

    def _limits_changed(self, node_name: str, limits: dict[str, int]) -> None:
        row = self._rows.get(node_name)
        if row is not None:
            self._apply_limits(node_name, row, -1)
        for driver in self._limits.get(node_name, ()):
            self.limited.remove(driver, node_name)
        _store(self._limits, node_name, limits or None)
        for driver in limits:
            self.limited.add(driver, node_name)
        if row is not None:
            self._apply_limits(node_name, row, 1)

    def _apply_limits(self, node_name: str, row: int, sign: int) -> None:
        for driver, limit in self._limits.get(node_name, {}).items():
            self.room(driver)[row] += sign * (min(max(limit, 0), _UNLIMITED) - _UNLIMITED)

    def _attachment_changed(self, name: str, new: AttachmentSpec | None) -> None:
        if old := self._attachments.pop(name, None):
            self._attachments_of_volume.remove(old.source.persistent_volume_name, name)
            self._attachments_on_node.remove(old.node_name, name)
        if new:
            self._attachments[name] = new
            self._attachments_of_volume.add(new.source.persistent_volume_name, name)
            self._attachments_on_node.add(new.node_name, name)
        self._recount_attachment(name)

    def _recount_attachment(self, name: str) -> None:
        if counted := self._counted_attachments.pop(name, None):
            self._hold(*counted, -1)
        if (spec := self._attachments.get(name)) is None:
            return
        volume, row = self._volumes.get(spec.source.persistent_volume_name), self._rows.get(spec.node_name)
        if volume and volume.is_csi and volume.disk and row is not None:
            counted = self._counted_attachments[name] = Disk(spec.attacher, volume.disk.handle), row
            self._hold(*counted, 1)


def _store(objects: dict[str, Any], name: str, value: Any | None) -> None:
    if value is None:
        objects.pop(name, None)
    else:
        objects[name] = value

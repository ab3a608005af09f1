"""The volumes that unbound claims could have, less those promised to pods that are not yet bound."""

from typing import Any, NamedTuple

from cranesched.api.kind import Kind
from cranesched.api.node import Node
from cranesched.api.pod import Pod
from cranesched.api.storage import kinds
from cranesched.api.storage.candidate import VolumeCandidate
from cranesched.api.storage.claim import Claim, ClaimKey
from cranesched.api.storage.volume import Volume
from cranesched.cache.nodes import NodeTable
from cranesched.cache.tracker import Tracker
from cranesched.plugins.volumes.api import VolumeAllocation, VolumeChoice
from cranesched.plugins.volumes.state.class_index import StorageClassIndex
from cranesched.plugins.volumes.state.index import Index


class AssumedVolume(NamedTuple):
    pod_uid: str
    node_name: str
    pick: VolumeChoice


class AvailableVolumes(Tracker):
    reads = (kinds.VOLUME, kinds.CAPACITY)

    def __init__(self, nodes: NodeTable) -> None:
        super().__init__(nodes)
        self.promises: Index[ClaimKey, AssumedVolume] = Index()
        self._shelves: dict[tuple[Kind, str], StorageClassIndex] = {}
        self._volumes: dict[str, Volume] = {}
        self._naming: Index[ClaimKey, str] = Index()
        self._rooms: dict[str, VolumeCandidate] = {}

    def free_volumes(self, class_name: str) -> StorageClassIndex:
        return self._shelf(kinds.VOLUME, class_name)

    def room(self, class_name: str) -> StorageClassIndex:
        """What the class's driver says that it could still make."""
        return self._shelf(kinds.CAPACITY, class_name)

    def set_aside_for(self, claim: Claim) -> Volume | None:
        for name in sorted(self._naming[claim.key]):
            volume = self._volumes[name]
            if volume.offer.class_name == claim.class_name and volume.is_set_aside_for(claim):
                return volume
        return None

    def add(self, pod: Pod, row: int) -> None:
        for pick in _picks(pod):
            self.promises.add(pick.claim, AssumedVolume(pod.uid, pod.node_name, pick))
            if pick.volume_name:
                self.free_volumes(pick.class_name).hold(pick.volume_name, 1)

    def remove(self, pod: Pod, row: int) -> None:
        for pick in _picks(pod):
            self.promises.remove(pick.claim, AssumedVolume(pod.uid, pod.node_name, pick))
            if pick.volume_name:
                self.free_volumes(pick.class_name).hold(pick.volume_name, -1)

    def node_changed(self, row: int, old: Node | None, new: Node | None) -> None:
        if old is None or new is None or old.labels != new.labels:
            for shelf in self._shelves.values():
                shelf.node_changed(row, is_gone=new is None)

    def object_changed(self, kind: Kind, key: tuple[str, str], value: Any | None) -> None:
        if kind is kinds.VOLUME:
            self._volume_changed(key[1], value)
            return
        name = "/".join(key)
        self._restock(kind, name, self._rooms.pop(name, None), value)
        if value:
            self._rooms[name] = value

    def _volume_changed(self, name: str, new: Volume | None) -> None:
        old = self._volumes.pop(name, None)
        if old and old.claim_ref:
            self._naming.remove((old.claim_ref.namespace, old.claim_ref.name), name)
        if new:
            self._volumes[name] = new
            if new.claim_ref:
                self._naming.add((new.claim_ref.namespace, new.claim_ref.name), name)
        self._restock(kinds.VOLUME, name, _free_offer(old), _free_offer(new))

    def _restock(
        self, kind: Kind, name: str, old: VolumeCandidate | None, new: VolumeCandidate | None
    ) -> None:
        if old and old != new:
            self._shelf(kind, old.class_name).discard(name)
        if new:
            self._shelf(kind, new.class_name).put(name, new)

    def _shelf(self, kind: Kind, class_name: str) -> StorageClassIndex:
        if (kind, class_name) not in self._shelves:
            self._shelves[kind, class_name] = StorageClassIndex(self.nodes)
        return self._shelves[kind, class_name]


def _picks(pod: Pod) -> tuple[VolumeChoice, ...]:
    allocation = pod.allocation(VolumeAllocation) if pod.allocations else None
    return allocation.picks if allocation else ()


def _free_offer(volume: Volume | None) -> VolumeCandidate | None:
    return volume.offer if volume and volume.is_free else None

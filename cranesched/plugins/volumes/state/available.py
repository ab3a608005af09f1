"""The volumes that unbound claims could have, less those chosen for assumed pods."""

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
    """A volume choice of a pod that is not yet seen bound."""

    pod_uid: str
    node_name: str
    choice: VolumeChoice


class AvailableVolumes(Tracker):
    """Tracks each storage class's free volumes and capacity, and the volumes of assumed pods."""

    reads = (kinds.VOLUME, kinds.CAPACITY)

    def __init__(self, nodes: NodeTable) -> None:
        super().__init__(nodes)
        self.assumed: Index[ClaimKey, AssumedVolume] = Index()
        self._indexes: dict[tuple[Kind, str], StorageClassIndex] = {}
        self._volumes: dict[str, Volume] = {}
        self._naming: Index[ClaimKey, str] = Index()
        self._capacities: dict[str, VolumeCandidate] = {}

    def free_volumes(self, class_name: str) -> StorageClassIndex:
        return self._index(kinds.VOLUME, class_name)

    def room(self, class_name: str) -> StorageClassIndex:
        """What the class's driver says that it could still make."""
        return self._index(kinds.CAPACITY, class_name)

    def set_aside_for(self, claim: Claim) -> Volume | None:
        for name in sorted(self._naming[claim.key]):
            volume = self._volumes[name]
            if volume.candidate.class_name == claim.class_name and volume.is_set_aside_for(claim):
                return volume
        return None

    def add(self, pod: Pod, row: int) -> None:
        for choice in _choices_of(pod):
            self.assumed.add(choice.claim, AssumedVolume(pod.uid, pod.node_name, choice))
            if choice.volume_name:
                self.free_volumes(choice.class_name).assume(choice.volume_name, 1)

    def remove(self, pod: Pod, row: int) -> None:
        for choice in _choices_of(pod):
            self.assumed.remove(choice.claim, AssumedVolume(pod.uid, pod.node_name, choice))
            if choice.volume_name:
                self.free_volumes(choice.class_name).assume(choice.volume_name, -1)

    def node_changed(self, row: int, old: Node | None, new: Node | None) -> None:
        if old is None or new is None or old.labels != new.labels:
            for index in self._indexes.values():
                index.node_changed(row, is_gone=new is None)

    def object_changed(self, kind: Kind, key: tuple[str, str], value: Any | None) -> None:
        if kind is kinds.VOLUME:
            self._volume_changed(key[1], value)
            return
        name = "/".join(key)
        self._reindex(kind, name, self._capacities.pop(name, None), value)
        if value:
            self._capacities[name] = value

    def _volume_changed(self, name: str, new: Volume | None) -> None:
        old = self._volumes.pop(name, None)
        if old and old.claim_ref:
            self._naming.remove((old.claim_ref.namespace, old.claim_ref.name), name)
        if new:
            self._volumes[name] = new
            if new.claim_ref:
                self._naming.add((new.claim_ref.namespace, new.claim_ref.name), name)
        self._reindex(kinds.VOLUME, name, _free_candidate(old), _free_candidate(new))

    def _reindex(
        self, kind: Kind, name: str, old: VolumeCandidate | None, new: VolumeCandidate | None
    ) -> None:
        if old and old != new:
            self._index(kind, old.class_name).discard(name)
        if new:
            self._index(kind, new.class_name).put(name, new)

    def _index(self, kind: Kind, class_name: str) -> StorageClassIndex:
        if (kind, class_name) not in self._indexes:
            self._indexes[kind, class_name] = StorageClassIndex(self.nodes)
        return self._indexes[kind, class_name]


def _choices_of(pod: Pod) -> tuple[VolumeChoice, ...]:
    allocation = pod.allocation(VolumeAllocation) if pod.allocations else None
    return allocation.picks if allocation else ()


def _free_candidate(volume: Volume | None) -> VolumeCandidate | None:
    return volume.candidate if volume and volume.is_free else None

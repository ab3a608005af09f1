"""The volumes that unbound claims could have, less those promised to pods that are not yet bound."""

from typing import Any, NamedTuple

from cranesched.model.kind import Kind
from cranesched.model.node import Node
from cranesched.model.pod import Pod
from cranesched.model.storage import kinds
from cranesched.model.storage.claim import Claim, ClaimKey
from cranesched.model.storage.grant import Pick, VolumeGrant
from cranesched.model.storage.offer import Offer
from cranesched.model.storage.volume import Volume
from cranesched.state.ledger import Ledger
from cranesched.state.nodes import NodeTable
from cranesched.state.volumes.index import Index
from cranesched.state.volumes.shelf import Shelf


class Promise(NamedTuple):
    pod_uid: str
    node_name: str
    pick: Pick


class Supply(Ledger):
    reads = (kinds.VOLUME, kinds.CAPACITY)

    def __init__(self, nodes: NodeTable) -> None:
        super().__init__(nodes)
        self.promises: Index[ClaimKey, Promise] = Index()
        self._shelves: dict[tuple[Kind, str], Shelf] = {}
        self._volumes: dict[str, Volume] = {}
        self._naming: Index[ClaimKey, str] = Index()
        self._rooms: dict[str, Offer] = {}

    def free_volumes(self, class_name: str) -> Shelf:
        return self._shelf(kinds.VOLUME, class_name)

    def room(self, class_name: str) -> Shelf:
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
            self.promises.add(pick.claim, Promise(pod.uid, pod.node_name, pick))
            if pick.volume_name:
                self.free_volumes(pick.class_name).hold(pick.volume_name, 1)

    def remove(self, pod: Pod, row: int) -> None:
        for pick in _picks(pod):
            self.promises.remove(pick.claim, Promise(pod.uid, pod.node_name, pick))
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

    def _restock(self, kind: Kind, name: str, old: Offer | None, new: Offer | None) -> None:
        if old and old != new:
            self._shelf(kind, old.class_name).discard(name)
        if new:
            self._shelf(kind, new.class_name).put(name, new)

    def _shelf(self, kind: Kind, class_name: str) -> Shelf:
        if (kind, class_name) not in self._shelves:
            self._shelves[kind, class_name] = Shelf(self.nodes)
        return self._shelves[kind, class_name]


def _picks(pod: Pod) -> tuple[Pick, ...]:
    grant = pod.grant(VolumeGrant) if pod.grants else None
    return grant.picks if grant else ()


def _free_offer(volume: Volume | None) -> Offer | None:
    return volume.offer if volume and volume.is_free else None

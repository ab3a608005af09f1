"""A StorageClass."""

from typing import NamedTuple

from cranesched.api.selectors import NodeTerm, Requirement, Selector
from cranesched.api.storage import disk_types, wire
from cranesched.api.storage.candidate import EVERYWHERE, Reach
from cranesched.api.storage.disk_types import DiskTypes


class StorageClass(NamedTuple):
    """What scheduling reads from a StorageClass."""

    provisioner: str
    waits_for_pod: bool
    # Where its volumes may be made.
    reach: Reach
    disk_types: DiskTypes | None

    @property
    def provisions(self) -> bool:
        return self.provisioner not in ("", "kubernetes.io/no-provisioner")


def class_from_wire(found: wire.StorageClass) -> StorageClass:
    terms = tuple(_term(term) for term in found.allowed_topologies if term.match_label_expressions)
    return StorageClass(
        found.provisioner,
        found.volume_binding_mode == "WaitForFirstConsumer",
        terms if found.allowed_topologies else EVERYWHERE,
        disk_types.of_class(found),
    )


def _term(term: wire.TopologyTerm) -> NodeTerm:
    listed = term.match_label_expressions
    return NodeTerm(Selector(tuple(Requirement(e.key, "In", frozenset(e.values or ())) for e in listed)))

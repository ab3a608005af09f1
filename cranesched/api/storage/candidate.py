"""Volumes and claims in the form in which they are matched, and the nodes that can use a volume."""

from collections.abc import Mapping
from typing import NamedTuple

import msgspec

from cranesched.api import selectors, wire
from cranesched.api.errors import InputError
from cranesched.api.quantity import parse_nanos, to_amount
from cranesched.api.selectors import EVERYTHING, NodeTerm, Selector, Value

STORAGE = "storage"

# The nodes that match any of the terms.
Reach = tuple[NodeTerm, ...]
EVERYWHERE: Reach = (NodeTerm(EVERYTHING),)


class VolumeModes(NamedTuple):
    """The access modes, volume mode and attributes class of a volume or a claim."""

    access_modes: frozenset[str] = frozenset()
    volume_mode: str = "Filesystem"
    attributes_class: str = ""


class VolumeCandidate(msgspec.Struct, frozen=True, gc=False):
    """A volume, or the storage capacity to provision one."""

    class_name: str
    size_bytes: int
    reach: Reach
    modes: VolumeModes = VolumeModes()
    labels: wire.Labels = msgspec.field(default_factory=dict)


class ClaimRequirements(Value):
    """What a claim requires of a volume, apart from a class and a size."""

    modes: VolumeModes
    selector: Selector

    def is_same_sort(self, candidate: VolumeCandidate) -> bool:
        own, theirs = self.modes, candidate.modes
        return own.volume_mode == theirs.volume_mode and own.attributes_class == theirs.attributes_class

    def accepts(self, candidate: VolumeCandidate) -> bool:
        return (
            self.is_same_sort(candidate)
            and self.modes.access_modes <= candidate.modes.access_modes
            and self.selector.matches(candidate.labels)
        )


def to_bytes(quantity: str) -> int:
    return to_amount(STORAGE, parse_nanos(quantity))


def reach_of(selector: wire.NodeSelector, *, path: str) -> Reach:
    """Kubernetes judges a volume's terms by labels alone, so `matchFields` rule out nothing."""
    terms = []
    for index, term in enumerate(selector.node_selector_terms or ()):
        try:
            terms.append(NodeTerm(selectors.from_node_term(term).labels))
        except InputError as error:
            raise InputError(f"{path}.nodeSelectorTerms[{index}].{error}") from None
    return tuple(terms)


def overlap(one: Reach, other: Reach) -> Reach:
    return tuple(NodeTerm(left.labels & right.labels) for left in one for right in other)


def reaches(reach: Reach, node_labels: Mapping[str, str]) -> bool:
    return any(term.labels.matches(node_labels) for term in reach)

"""A volume with zone or region labels keeps its pods there."""

from functools import lru_cache

from cranesched.api.scheme import Inputs
from cranesched.api.selectors import NodeTerm, Requirement, Selector
from cranesched.api.shape import Shape
from cranesched.api.storage import kinds
from cranesched.api.storage.candidate import Reach
from cranesched.api.storage.claim import named_claims
from cranesched.framework.diagnosis import Diagnosis, Reason
from cranesched.framework.plugin import NoArgs, Plugin
from cranesched.framework.rules import Filter
from cranesched.plugins.volumes.advice import VolumeAdvisor
from cranesched.plugins.volumes.lookup import (
    PLACE_LABELS,
    RENAMED_LABELS,
    find_claim,
    find_volume,
    no_such_claim,
)

_ELSEWHERE = Reason("node(s) had no available volume zone", code="VolumeZoneMismatch")
_UNLABELLED = NodeTerm(Selector(tuple(Requirement(key, "DoesNotExist") for key in PLACE_LABELS)))


class VolumeZone(Plugin[NoArgs]):
    """Rejects nodes outside the zone or region in the labels of the pod's volumes."""

    name = "VolumeZone"
    advisor = VolumeAdvisor
    inputs = Inputs(kinds=(kinds.CLAIM, kinds.VOLUME))

    def pre_filter(self, shape: Shape) -> Diagnosis | None:
        for key in named_claims(shape) if shape.spec.volumes else ():
            if (claim := find_claim(self.cluster, key)) is None:
                return no_such_claim(self.cluster, key)
            if claim.volume_name and find_volume(self.cluster, claim.volume_name) is None:
                return Diagnosis(f'persistentvolume "{claim.volume_name}" not found', code="VolumeMissing")
        return None

    def filter(self, shape: Shape) -> Filter | None:
        allowed = None
        for key in named_claims(shape) if shape.spec.volumes else ():
            claim = find_claim(self.cluster, key)
            volume = find_volume(self.cluster, claim.volume_name) if claim else None
            for label, text in volume.candidate.labels.items() if volume else ():
                if label in PLACE_LABELS and (reach := _reach(label, text)):
                    inside = self.cluster.nodes.matching(reach)
                    allowed = inside if allowed is None else allowed & inside
        return None if allowed is None else self.only(allowed, _ELSEWHERE)


@lru_cache(maxsize=256)
def _reach(label: str, text: str) -> Reach | None:
    """None for a list with an empty entry, which Kubernetes ignores."""
    values = frozenset(value.strip() for value in text.split("__"))
    if "" in values:
        return None
    terms = [_UNLABELLED, NodeTerm(Selector((Requirement(label, "In", values),)))]
    if successor := RENAMED_LABELS.get(label):
        terms.append(
            NodeTerm(Selector((Requirement(label, "DoesNotExist"), Requirement(successor, "In", values))))
        )
    return tuple(terms)

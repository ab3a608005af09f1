"""Looks up storage objects by name, and reports a missing claim."""

from cranesched.api.node import ZONE_LABEL
from cranesched.api.storage import kinds
from cranesched.api.storage.claim import Claim, ClaimKey
from cranesched.api.storage.storage_class import StorageClass
from cranesched.api.storage.volume import Volume
from cranesched.cache.cluster import Cluster
from cranesched.framework.diagnosis import Diagnosis, forbidden

_REGION_LABEL = "topology.kubernetes.io/region"

RENAMED_LABELS = {
    "failure-domain.beta.kubernetes.io/zone": ZONE_LABEL,
    "failure-domain.beta.kubernetes.io/region": _REGION_LABEL,
}


PLACE_LABELS = (*RENAMED_LABELS, ZONE_LABEL, _REGION_LABEL)


def find_claim(cluster: Cluster, key: ClaimKey) -> Claim | None:
    return cluster.store.objects(kinds.CLAIM).get(key)


def find_volume(cluster: Cluster, name: str) -> Volume | None:
    return cluster.store.objects(kinds.VOLUME).get(("", name))


def find_class(cluster: Cluster, name: str) -> StorageClass | None:
    return cluster.store.objects(kinds.CLASS).get(("", name))


def no_such_claim(cluster: Cluster, key: ClaimKey) -> Diagnosis:
    missing = Diagnosis(f'persistentvolumeclaim "{key[1]}" not found', code="VolumeClaimMissing")
    return forbidden(cluster.store, kinds.CLAIM) or missing

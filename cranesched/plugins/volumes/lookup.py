"""Storage objects by name, and the words for one that is missing."""

from cranesched.model.storage import kinds
from cranesched.model.storage.claim import Claim, ClaimKey
from cranesched.model.storage.storage_class import StorageClass
from cranesched.model.storage.volume import Volume
from cranesched.plugins.base import Refusal, forbidden
from cranesched.state.cluster import Cluster


def find_claim(cluster: Cluster, key: ClaimKey) -> Claim | None:
    return cluster.catalog.objects(kinds.CLAIM).get(key)


def find_volume(cluster: Cluster, name: str) -> Volume | None:
    return cluster.catalog.objects(kinds.VOLUME).get(("", name))


def find_class(cluster: Cluster, name: str) -> StorageClass | None:
    return cluster.catalog.objects(kinds.CLASS).get(("", name))


def no_such_claim(cluster: Cluster, key: ClaimKey) -> Refusal:
    missing = Refusal(f'persistentvolumeclaim "{key[1]}" not found', code="VolumeClaimMissing")
    return forbidden(cluster.catalog, kinds.CLAIM) or missing

"""The ResourceClaims that the controller would make from a new pod's templates."""

from itertools import count

from msgspec.structs import replace

from cranesched.api import wire
from cranesched.api.dra import schema
from cranesched.api.dra.kinds import CLAIM, CLAIM_TEMPLATE
from cranesched.api.kind import Kind
from cranesched.sources.manifests.manifest_set import ManifestSet


class DeviceClaims:
    """Makes ResourceClaims from ResourceClaimTemplates for new pods."""

    def __init__(self, manifests: ManifestSet) -> None:
        self._specs: dict[tuple[str, str], schema.ClaimSpec] = {
            (found.namespace, found.name): CLAIM_TEMPLATE.convert(found.body)
            for found in manifests.of_kind(CLAIM_TEMPLATE.name)
        }
        self._given = {(found.namespace, found.name) for found in manifests.of_kind(CLAIM.name)}
        self._taken = set(self._given)

    def for_pod(self, pod: wire.Pod) -> tuple[wire.Pod, list[tuple[Kind, wire.Object]]]:
        """The pod with its claims named in its spec, and those that had to be made.

        A claim named in the status must be owned by the pod's UID, which `simulate` does not keep.
        """
        if not pod.spec.resource_claims:
            return pod, []
        namespace = pod.metadata.namespace
        named = {status.name: status.resource_claim_name for status in pod.status.resource_claim_statuses}
        entries = list(pod.spec.resource_claims)
        claims: list[tuple[Kind, wire.Object]] = []
        for index, entry in enumerate(entries):
            name = named.get(entry.name)
            if not entry.resource_claim_template_name or name == "":
                continue
            if name and (namespace, name) in self._given:
                entries[index] = wire.PodClaim(entry.name, name)
            elif (spec := self._specs.get((namespace, entry.resource_claim_template_name))) is not None:
                name = self._free_name(namespace, f"{pod.metadata.name}-{entry.name}")
                claims.append((CLAIM, schema.ResourceClaim(schema.ClaimMetadata(name, namespace), spec)))
                entries[index] = wire.PodClaim(entry.name, name)
        return replace(pod, spec=replace(pod.spec, resource_claims=tuple(entries))), claims

    def _free_name(self, namespace: str, stem: str) -> str:
        names = (f"{stem}-{number}" if number else stem for number in count())
        name = next(name for name in names if (namespace, name) not in self._taken)
        self._taken.add((namespace, name))
        return name

"""Hands a pod's choice of volumes to the PV controller and the provisioners, and waits for them.

Each write names the version that the choice was made on. One that landed unseen, from an attempt that was
undone or from an earlier leader, therefore makes a later one fail and cannot be overwritten by it.
"""

from typing import NamedTuple

from cranesched.api.pod import Pod
from cranesched.api.storage import kinds
from cranesched.api.storage.candidate import reaches
from cranesched.api.storage.claim import SELECTED_NODE, Claim
from cranesched.api.storage.volume import Volume
from cranesched.cache.cluster import Cluster
from cranesched.framework.rules import BindActions
from cranesched.framework.steps import WaitUntil, Write
from cranesched.plugins.volumes.api import VolumeAllocation
from cranesched.plugins.volumes.lookup import find_claim, find_volume
from cranesched.plugins.volumes.state.available import AvailableVolumes

# With it, the PV controller frees the volume again if the claim ends up with another.
_BOUND_BY_CONTROLLER = "pv.kubernetes.io/bound-by-controller"


class _Choice(NamedTuple):
    """The objects as they were when the pod was placed."""

    claim: Claim
    volume: Volume | None
    # Another pod that shares the claim makes the write.
    is_left_to_another: bool


class VolumePreBind:
    """Writes a pod's volume choices before its Binding, and waits until the claims are bound."""

    def __init__(self, cluster: Cluster, pod: Pod) -> None:
        self._cluster = cluster
        self._node_name = pod.node_name
        self._choices = []
        allocation = pod.allocation(VolumeAllocation)
        assert allocation
        for chosen in allocation.picks:
            claim = find_claim(cluster, chosen.claim)
            assert claim
            is_left = not chosen.is_first and self._has_writer(claim)
            self._choices.append(_Choice(claim, find_volume(cluster, chosen.volume_name), is_left))

    def reservation(self, timeout_s: float) -> BindActions:
        # Volumes come first: another claim may have won one, and then nothing should be provisioned.
        choices = sorted(self._choices, key=lambda choice: choice.volume is None)
        writes = [self._write(choice) for choice in choices if not choice.is_left_to_another]
        names = ", ".join(f'"{choice.claim.name}"' for choice in self._choices)
        wait = WaitUntil(
            f"the volume of persistentvolumeclaim {names}", self._is_done, timeout_s, self._failure
        )
        return BindActions((*filter(None, writes), wait))

    def _write(self, choice: _Choice) -> Write | None:
        claim, volume, (namespace, name) = choice.claim, choice.volume, choice.claim.key
        if _is_written(choice):
            return None
        if volume is None:
            update = {
                "resourceVersion": claim.resource_version,
                "annotations": {SELECTED_NODE: self._node_name},
            }
            return Write(f"{kinds.CLAIM.path(namespace)}/{name}", {"metadata": update})
        metadata: dict[str, object] = {"resourceVersion": volume.resource_version}
        if volume.claim_ref is None:
            metadata["annotations"] = {_BOUND_BY_CONTROLLER: "yes"}
        ref = {"apiVersion": "v1", "kind": kinds.CLAIM.name, "namespace": namespace, "name": name}
        patch = {"metadata": metadata, "spec": {"claimRef": ref | {"uid": claim.uid}}}
        return Write(f"{kinds.VOLUME.path()}/{volume.name}", patch)

    def _is_done(self) -> bool:
        """The allocation ends with the Binding, so by then the volume must be seen to be taken as well."""
        for choice in self._choices:
            claim = find_claim(self._cluster, choice.claim.key)
            volume = find_volume(self._cluster, claim.volume_name) if claim and claim.is_bound else None
            if not (claim and volume and volume.names(claim)):
                return False
        return self._failure() is None

    def _failure(self) -> str | None:
        cause = next(filter(None, map(self._cause_of_failure, self._choices)), None)
        return cause and f'running PreBind plugin "VolumeBinding": binding volumes: {cause}'

    def _cause_of_failure(self, choice: _Choice) -> str | None:
        node, claim = self._cluster.nodes.get(self._node_name), find_claim(self._cluster, choice.claim.key)
        if node is None:
            return f'node "{self._node_name}" not found'
        if claim is None or claim.uid != choice.claim.uid or claim.terminating:
            return f'persistentvolumeclaim "{choice.claim.name}" was deleted'
        if claim.is_bound and (bound := find_volume(self._cluster, claim.volume_name)):
            if not reaches(bound.candidate.reach, node.labels):
                return f'pv "{bound.name}" node affinity doesn\'t match node "{node.name}"'
            if bound.names(claim):
                return None
        # The version after the one that was chosen on is our write. Only from then on can it be undone.
        if choice.volume is None:
            is_changed = claim != choice.claim
            is_asked_for = (
                bool(claim.selected_node)
                if choice.is_left_to_another
                else claim.selected_node == self._node_name
            )
            if is_changed and not claim.is_bound and not is_asked_for:
                return f'provisioning failed for PVC "{claim.name}"'
        else:
            volume = find_volume(self._cluster, choice.volume.name)
            if volume is None:
                return f'persistentvolume "{choice.volume.name}" not found'
            is_changed = volume != choice.volume
            if is_changed and not volume.names(claim):
                return f'ClaimRef got reset for pv "{volume.name}"'
        if choice.is_left_to_another and not (is_changed or _is_written(choice) or self._has_writer(claim)):
            return f'the pod that was to bind PVC "{claim.name}" has given up'
        return None

    def _has_writer(self, claim: Claim) -> bool:
        return any(
            assumed.choice.is_first for assumed in self._cluster.tracker(AvailableVolumes).assumed[claim.key]
        )


def _is_written(choice: _Choice) -> bool:
    if choice.volume is None:
        return choice.claim.selected_node is not None
    return bool(choice.volume.claim_ref and choice.volume.claim_ref.uid)

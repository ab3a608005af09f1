"""The pod that a controller makes in place of one that was evicted."""

from collections import defaultdict
from contextlib import suppress

from msgspec.structs import replace

from cranesched.api import wire
from cranesched.api.errors import InputError
from cranesched.api.scheme import SCHEME
from cranesched.api.shape import controller_of
from cranesched.sources.controllers.workloads import WORKLOAD_KINDS
from cranesched.sources.manifests import annotations
from cranesched.sources.manifests.manifest_set import ManifestSet


def is_static(pod: wire.Pod) -> bool:
    owner = controller_of(pod.metadata)
    return annotations.MIRROR in pod.metadata.annotations or (owner is not None and owner.kind == "Node")


class ReplacementPods:
    """Makes replacements by copying the pod, which suits any controller and keeps what webhooks added."""

    def __init__(self, manifests: ManifestSet) -> None:
        self._manifests = manifests
        # By namespace: the labels and annotations that the scheduler writes on a pool's pods.
        self._pool_metadata: dict[str, set[tuple[str, str]]] = defaultdict(set)
        self._written_at_binding = annotations.written_at_binding()
        for kind in SCHEME.kinds:
            for policy in manifests.of_kind(kind.name) if kind.pod_marks else ():
                with suppress(InputError):  # Reported when the objects are converted.
                    self._pool_metadata[policy.namespace].update(
                        kind.pod_marks(kind.convert(policy.body)) if kind.pod_marks else ()
                    )

    def named(self, namespace: str, name: str) -> wire.Pod | None:
        found = self._manifests.get("Pod", namespace, name)
        return self.of(found.body) if found else None

    def of(self, pod: wire.Pod) -> wire.Pod | None:
        """It keeps the name, so that it can be followed from one node to the next."""
        metadata, owner = pod.metadata, controller_of(pod.metadata)
        if owner is None or is_static(pod) or metadata.deletion_timestamp:
            return None
        pool_metadata, node_name = self._pool_metadata[metadata.namespace], ""
        controller = self._manifests.get(owner.kind, metadata.namespace, owner.name)
        if controller and controller.kind in WORKLOAD_KINDS:
            template = controller.body.spec.template
            pool_metadata = (
                pool_metadata - template.metadata.labels.items() - template.metadata.annotations.items()
            )
            node_name = template.spec.node_name
        return wire.Pod(
            replace(
                metadata,
                creation_timestamp=None,
                labels=dict(item for item in metadata.labels.items() if item not in pool_metadata),
                annotations={
                    key: text
                    for key, text in metadata.annotations.items()
                    if key not in self._written_at_binding and (key, text) not in pool_metadata
                },
            ),
            replace(pod.spec, node_name=node_name),
        )

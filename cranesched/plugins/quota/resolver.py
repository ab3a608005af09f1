"""Which quota of the tree a pod is charged to."""

from cranesched.api.errors import quote
from cranesched.api.shape import Shape, WorkloadKey
from cranesched.plugins.quota.api import (
    QUEUE_UNIT_ANNOTATION,
    QUOTA_LABELS,
    TREE_NAMESPACE,
    Quota,
    QuotaTree,
)
from cranesched.plugins.quota.args import ElasticQuotaArgs


class QuotaResolver:
    """Maps pods to leaf quotas, for one version of the tree."""

    def __init__(
        self, tree: QuotaTree | None, args: ElasticQuotaArgs, queued: frozenset[WorkloadKey]
    ) -> None:
        self.tree = tree
        self._args = args
        self._queued = queued

    def leaf_of(self, shape: Shape) -> Quota | None:
        """A running pod whose label is invalid is charged by its namespace."""
        if self.tree is None or not self._is_managed(shape):
            return None
        name = label_of(shape)
        if name and not self._label_error(shape, name):
            return self.tree.by_name[name]
        return self.tree.by_namespace.get(shape.namespace)

    def validation_error(self, shape: Shape) -> str:
        name = label_of(shape)
        if name and self._is_managed(shape) and (error := self._label_error(shape, name)):
            return f"the pod's label names quota {quote(name)}, {error}"
        return ""

    def _label_error(self, shape: Shape, name: str) -> str:
        if self.tree is None:
            return f"but there is no ElasticQuotaTree in {TREE_NAMESPACE}"
        quota = self.tree.by_name.get(name)
        if quota is None or quota.children:
            return "which is not a leaf" if quota else "which is not in the tree"
        is_foreign = self._args.restrict_label_to_namespace and shape.namespace not in quota.namespaces
        return f"which does not list namespace {shape.namespace}" if is_foreign else ""

    def _is_managed(self, shape: Shape) -> bool:
        return (
            not self._args.only_kube_queue_pods
            or QUEUE_UNIT_ANNOTATION in shape.annotations
            or shape.workload in self._queued
        )


def label_of(shape: Shape) -> str:
    return next(filter(None, map(shape.labels.get, QUOTA_LABELS)), "")

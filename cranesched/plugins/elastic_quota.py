"""Which quota of the ElasticQuotaTree a pod belongs to. The engine enforces the limits and reclaims."""

from collections.abc import Hashable
from functools import cached_property

from cranesched.model import kinds
from cranesched.model.config import Config
from cranesched.model.crds.base import Resource
from cranesched.model.crds.quota_tree import FLAVORS, QuotaTreeSpec
from cranesched.model.errors import quote
from cranesched.model.kinds import Kind
from cranesched.model.quota import QUEUE_UNIT_ANNOTATION, QUOTA_LABELS, Quota, QuotaTree
from cranesched.model.settings import Settings
from cranesched.model.shape import Shape, WorkloadKey
from cranesched.plugins.base import Plugin, Point, Refusal

TREE_NAMESPACE = "kube-system"


class ElasticQuotaArgs(Settings):
    only_kube_queue_pods: bool = False
    restrict_label_to_namespace: bool = False


class Charging:
    """How pods map to leaves, frozen at one moment."""

    def __init__(
        self, tree: QuotaTree | None, args: ElasticQuotaArgs, queued: frozenset[WorkloadKey]
    ) -> None:
        self.tree = tree
        self._args = args
        self._queued = queued

    def leaf_of(self, shape: Shape) -> Quota | None:
        """A running pod whose label is at fault is charged by its namespace."""
        if self.tree is None or not self._is_managed(shape):
            return None
        name = label_of(shape)
        if name and not self._label_fault(shape, name):
            return self.tree.by_name[name]
        return self.tree.by_namespace.get(shape.namespace)

    def fault(self, shape: Shape) -> str:
        name = label_of(shape)
        if name and self._is_managed(shape) and (fault := self._label_fault(shape, name)):
            return f"the pod's label names quota {quote(name)}, {fault}"
        leaf = self.leaf_of(shape)
        return (
            f"cranesched does not support {FLAVORS}, which quota {leaf.name} has"
            if leaf and leaf.has_flavors
            else ""
        )

    def _label_fault(self, shape: Shape, name: str) -> str:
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


class ElasticQuota(Plugin[ElasticQuotaArgs]):
    name = "ElasticQuotaTree"
    points = frozenset({Point.PRE_FILTER})
    args_type = ElasticQuotaArgs
    switch = Point.PRE_FILTER

    _version: Hashable = None
    _in_force: Resource[QuotaTreeSpec] | None = None

    @classmethod
    def need_of(cls, shape: Shape, config: Config) -> str | None:
        return "names a quota" if label_of(shape) else None

    def watches(self) -> tuple[Kind, ...]:
        return (kinds.QUOTA_TREE, kinds.QUEUE_UNIT) if self.args.only_kube_queue_pods else (kinds.QUOTA_TREE,)

    def pre_filter(self, shape: Shape) -> Refusal | None:
        fault = self.charging().fault(shape)
        return Refusal(fault, is_error=True, code="QuotaInvalid") if fault else None

    def in_force(self) -> Resource[QuotaTreeSpec] | None:
        trees = self.cluster.catalog.objects(kinds.QUOTA_TREE).values()
        eligible = (tree for tree in trees if tree.namespace == TREE_NAMESPACE)
        return min(eligible, key=lambda tree: (tree.created_at_s, tree.name), default=None)

    def charging(self) -> Charging:
        """The same object for as long as its answers hold."""
        catalog = self.cluster.catalog
        version = tuple(map(catalog.generation, self.watches()))
        if version != self._version:
            self._version, found = version, self.in_force()
            tree = self._charging.tree if found is self._in_force else found and QuotaTree(found.spec.root)
            units = catalog.objects(kinds.QUEUE_UNIT).values() if self.args.only_kube_queue_pods else ()
            self._in_force, self._charging = found, Charging(tree or None, self.args, frozenset(units))
        return self._charging

    @cached_property
    def _charging(self) -> Charging:
        return Charging(None, self.args, frozenset())

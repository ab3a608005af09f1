"""Finds the ElasticQuotaTree that is in force. The engine enforces the limits and reclaims."""

from collections.abc import Hashable
from functools import cached_property

from cranesched.api import kinds
from cranesched.api.crds.base import Resource
from cranesched.api.kind import Kind
from cranesched.api.shape import Shape
from cranesched.config.scheduler import Config
from cranesched.framework.plugin import Diagnosis, ExtensionPoint, forbidden
from cranesched.framework.protocols import QuotaRole
from cranesched.plugins.quota.api import QuotaTreeSpec
from cranesched.plugins.quota.resolver import TREE_NAMESPACE, ElasticQuotaArgs, QuotaResolver, label_of
from cranesched.plugins.quota.tree import QuotaTree


class ElasticQuota(QuotaRole):
    name = "ElasticQuotaTree"
    points = frozenset({ExtensionPoint.PRE_FILTER})
    args_type = ElasticQuotaArgs
    args: ElasticQuotaArgs
    switch = ExtensionPoint.PRE_FILTER

    _version: Hashable = None
    _in_force: Resource[QuotaTreeSpec] | None = None

    @classmethod
    def need_of(cls, shape: Shape, config: Config) -> str | None:
        return "names a quota" if label_of(shape) else None

    def watches(self) -> tuple[Kind, ...]:
        return (kinds.QUOTA_TREE, kinds.QUEUE_UNIT) if self.args.only_kube_queue_pods else (kinds.QUOTA_TREE,)

    def pre_filter(self, shape: Shape) -> Diagnosis | None:
        if not (fault := self.charging().fault(shape)):
            return None
        invalid = Diagnosis(fault, is_error=True, code="QuotaInvalid")
        return forbidden(self.cluster.store, kinds.QUOTA_TREE) or invalid

    def in_force(self) -> Resource[QuotaTreeSpec] | None:
        trees = self.cluster.store.objects(kinds.QUOTA_TREE).values()
        eligible = (tree for tree in trees if tree.namespace == TREE_NAMESPACE)
        return min(eligible, key=lambda tree: (tree.created_at_s, tree.name), default=None)

    def charging(self) -> QuotaResolver:
        store = self.cluster.store
        version = tuple(map(store.generation, self.watches()))
        if version != self._version:
            self._version, found = version, self.in_force()
            tree = self._charging.tree if found is self._in_force else found and QuotaTree(found.spec.root)
            units = store.objects(kinds.QUEUE_UNIT).values() if self.args.only_kube_queue_pods else ()
            self._in_force, self._charging = found, QuotaResolver(tree or None, self.args, frozenset(units))
        return self._charging

    @cached_property
    def _charging(self) -> QuotaResolver:
        return QuotaResolver(None, self.args, frozenset())

"""Finds the ElasticQuotaTree that is in force. The engine enforces the limits and reclaims."""

from collections.abc import Hashable
from functools import cached_property

from cranesched.model import kinds
from cranesched.model.charging import TREE_NAMESPACE, Charging, ChargingArgs, label_of
from cranesched.model.config import Config
from cranesched.model.crds.base import Resource
from cranesched.model.crds.quota_tree import QuotaTreeSpec
from cranesched.model.kinds import Kind
from cranesched.model.quota import QuotaTree
from cranesched.model.shape import Shape
from cranesched.plugins.base import Point, Refusal, forbidden
from cranesched.plugins.roles import QuotaRole


class ElasticQuota(QuotaRole):
    name = "ElasticQuotaTree"
    points = frozenset({Point.PRE_FILTER})
    args_type = ChargingArgs
    args: ChargingArgs
    switch = Point.PRE_FILTER

    _version: Hashable = None
    _in_force: Resource[QuotaTreeSpec] | None = None

    @classmethod
    def need_of(cls, shape: Shape, config: Config) -> str | None:
        return "names a quota" if label_of(shape) else None

    def watches(self) -> tuple[Kind, ...]:
        return (kinds.QUOTA_TREE, kinds.QUEUE_UNIT) if self.args.only_kube_queue_pods else (kinds.QUOTA_TREE,)

    def pre_filter(self, shape: Shape) -> Refusal | None:
        if not (fault := self.charging().fault(shape)):
            return None
        invalid = Refusal(fault, is_error=True, code="QuotaInvalid")
        return forbidden(self.cluster.catalog, kinds.QUOTA_TREE) or invalid

    def in_force(self) -> Resource[QuotaTreeSpec] | None:
        trees = self.cluster.catalog.objects(kinds.QUOTA_TREE).values()
        eligible = (tree for tree in trees if tree.namespace == TREE_NAMESPACE)
        return min(eligible, key=lambda tree: (tree.created_at_s, tree.name), default=None)

    def charging(self) -> Charging:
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

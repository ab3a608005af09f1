"""Which order of pools applies to a shape."""

from collections.abc import Hashable, Mapping
from weakref import WeakKeyDictionary

from cranesched.api import kinds
from cranesched.api.shape import Shape
from cranesched.cache.cluster import Cluster
from cranesched.plugins.pools.policy import PoolPolicy
from cranesched.plugins.pools.state import PoolTracker
from cranesched.scheduler.profiles import Profile


class PoolPolicyResolver:
    """Other schedulers' pods are judged by the first profile: they take up a pool's limit all the same."""

    def __init__(self, cluster: Cluster, profiles: Mapping[str, Profile]) -> None:
        self._cluster = cluster
        self._profiles = profiles
        self._first = next(iter(profiles.values()))
        self._known: WeakKeyDictionary[Shape, PoolPolicy | None] = WeakKeyDictionary()
        self._epoch = cluster.epoch
        self._version: list[Hashable] = []
        self._tracker = cluster.tracker(PoolTracker)
        self._tracker.order_for = self.of

    def of(self, shape: Shape) -> PoolPolicy | None:
        if shape not in self._known:
            claims = self._profiles.get(shape.spec.scheduler_name, self._first).pool_orders(shape)
            self._known[shape] = claims[0] if claims else None
        return self._known[shape]

    def has_shares(self, shape: Shape) -> bool:
        if not self._cluster.store.objects(kinds.PLACEMENT_POLICY):
            return False
        self.refresh()
        order = self.of(shape)
        return order is not None and any(pool.max_percent is not None for pool in order.pools)

    def refresh(self) -> None:
        """Call it before reading the ledger. A burst of changes then costs one recount."""
        if self._epoch == self._cluster.epoch:
            return
        self._epoch = self._cluster.epoch
        version = [
            plugin.pools_version() for profile in self._profiles.values() for plugin in profile.pooling
        ]
        if version != self._version:
            self._version = version
            self._known.clear()
            self._tracker.reorder()

"""What the engine asks of a plugin beyond the hooks. It finds the one to ask by its role, never by name."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from cranesched.api.crds.base import Resource
from cranesched.api.pod import Pod
from cranesched.config.load_policy import DynamicSpec
from cranesched.framework.plugin import AnyPlugin
from cranesched.kernels.arrays import Grid, Ints
from cranesched.plugins.quota.api import QuotaTreeSpec
from cranesched.plugins.quota.resolver import QuotaResolver


class GangTimeouts(NamedTuple):
    # For a gang that does not give its own.
    timeout_s: float
    # How long a gang waits before nodes are held for it.
    hold_after_s: float


class GangRole(AnyPlugin, ABC):
    """At permit, it has gangs placed whole."""

    @abstractmethod
    def patience(self) -> GangTimeouts: ...


class QuotaRole(AnyPlugin, ABC):
    """At preFilter, it has quotas enforced."""

    @abstractmethod
    def in_force(self) -> Resource[QuotaTreeSpec] | None: ...

    @abstractmethod
    def charging(self) -> QuotaResolver:
        """The same object for as long as its answers hold."""


class PreemptionRole(AnyPlugin, ABC):
    """At postFilter, it lets pods preempt."""

    @abstractmethod
    def candidates(self, node_count: int) -> int:
        """How many successful trials are enough, where the estimates cannot settle it."""


class CostRole(AnyPlugin, ABC):
    """At reserve, it gives pods deletion costs, which then have to be kept true."""

    @abstractmethod
    def corrections(self, pods: Iterable[Pod]) -> Iterator[tuple[Pod, int | None]]:
        """Each of one workload's running pods whose cost is to change, or with None, to go."""

    @abstractmethod
    def repacked(self, rows: Iterable[int]) -> Iterator[int]:
        """Those of these changed nodes whose pods' costs may be out of date for it."""


class LoadNeed(NamedTuple):
    metrics: Sequence[str]
    # If set, it overrides the source's.
    expiry_s: float | None
    policy: DynamicSpec | None


class EstimatedUsage(NamedTuple):
    """Of the pods that have come too lately to show in the load."""

    # By resource and row: what they are expected to use.
    unseen: Grid
    hot_values: Ints


class LoadRole(AnyPlugin, ABC):
    """As a filter or a score, it has load read."""

    @abstractmethod
    def need(self) -> LoadNeed: ...

    @abstractmethod
    def watermarks(self) -> Grid:
        """By resource and row: the scheduling watermark on the average."""

    @abstractmethod
    def arrivals(self, now_s: float) -> EstimatedUsage: ...


class SteeringRole(AnyPlugin):
    """As a filter, it keeps a moved pod's replacement from going back. Without it no pod is moved."""

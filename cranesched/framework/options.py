"""The circumstances of one try at placing a pod."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

from cranesched.api.requests import Amounts
from cranesched.framework.plugin import Rank
from cranesched.kernels.arrays import Flags
from cranesched.scheduler.extenders.session import ExtenderSession


class NodeSubset(NamedTuple):
    """Keeps one pod to some nodes, for a reason that its shape does not show."""

    allowed: Flags
    reason: str
    code: str = ""


@dataclass(frozen=True, slots=True)
class CycleOptions:
    now_s: float
    number: int = 1
    subsets: tuple[NodeSubset, ...] = ()
    # They count before the pool's fit and the pod's preferences.
    ranks: tuple[Rank, ...] = ()
    may_preempt: bool = True
    # For a gang: what this pod and the members after it request together.
    demand: Amounts | None = None
    # Asks where the pod would go if every other pod could be evicted, whatever its priority or quota.
    ignore_priority: bool = False
    # With one, the cycle may stop at a question. Without, every extender counts as unreachable.
    session: ExtenderSession | None = None
    # The nodes that the surrounding trial has taken pods off.
    vacated: Collection[str] = ()

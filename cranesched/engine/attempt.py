"""The circumstances of one try at placing a pod."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

from cranesched.engine.extenders.hearing import Hearing
from cranesched.kernels.arrays import Flags
from cranesched.model.requests import Amounts
from cranesched.plugins.base import Rank


class Fence(NamedTuple):
    """Keeps one pod to some nodes, for a reason that its shape does not show."""

    allowed: Flags
    reason: str
    code: str = ""


@dataclass(frozen=True, slots=True)
class Attempt:
    now_s: float
    number: int = 1
    fences: tuple[Fence, ...] = ()
    # They count before the pool's fit and the pod's preferences.
    ranks: tuple[Rank, ...] = ()
    may_preempt: bool = True
    # For a gang: what this pod and the members after it request together.
    demand: Amounts | None = None
    # Asks where the pod would go if every other pod could be evicted, whatever its priority or quota.
    imagines_empty: bool = False
    # With one, the cycle may stop at a question. Without, every extender counts as unreachable.
    hearing: Hearing | None = None
    # The nodes that the surrounding trial has taken pods off.
    vacated: Collection[str] = ()

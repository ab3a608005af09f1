"""Whose room a preemptor may take. These are the rules of priority, which quotas extend."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from cranesched.api.pod import Pod
from cranesched.api.shape import Shape
from cranesched.kernels.arrays import Ints
from cranesched.kernels.victims import EVICTABLE, PROTECTED


class VictimRules:
    # Whether a pod's priority alone settles it.
    go_by_priority = True

    def __init__(self, priority: int) -> None:
        self.priority = priority

    def standing(self, shape: Shape) -> int:
        return EVICTABLE if shape.priority < self.priority else PROTECTED

    def standings(self, shapes: Iterable[Shape], priorities: Ints) -> tuple[Ints, Ints]:
        """`standing` and `excess` for many shapes."""
        return (priorities < self.priority) * EVICTABLE, np.zeros_like(priorities)

    def excess(self, shape: Shape) -> int:
        """How far the shape's quota is above its min, if that is why it may be evicted.

        The highest goes first.
        """
        return 0

    def selections(self, pods: list[Pod], row: int) -> Iterator[list[Pod]]:
        """Given a node's movable pods by importance: sets that may all be evicted, the last to go first."""
        yield pods

    def allows(self, victims: Sequence[Pod], row: int) -> bool:
        """The last word, once whole gangs have been added to the victims."""
        return all(self.standing(victim.shape) == EVICTABLE for victim in victims)

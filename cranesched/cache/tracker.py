"""The one way to account for a pod."""

import math
from abc import ABC, abstractmethod
from typing import Any, ClassVar

from cranesched.api.kind import Kind
from cranesched.api.node import Node
from cranesched.api.pod import Pod
from cranesched.cache.nodes import NodeTable


class Tracker(ABC):
    """Keeps some total over the pods that are on known nodes. Get one with `Cluster.tracker`.

    Watch events, reservations, trials and start-up all go through `add` and `remove`, which must be
    exact opposites.
    """

    # If so, a node's pods are removed before its labels change, and added again afterwards.
    follows_labels: ClassVar[bool] = False
    # `object_changed` hears of these.
    reads: ClassVar[tuple[Kind, ...]] = ()

    # If not, `add` and `remove` do nothing, and calls to them may be left out.
    counts_pods: ClassVar[bool] = True

    def __init__(self, nodes: NodeTable) -> None:
        self.nodes = nodes
        # When `advance` is to be called.
        self.due_s = math.inf

    @abstractmethod
    def add(self, pod: Pod, row: int) -> None: ...

    @abstractmethod
    def remove(self, pod: Pod, row: int) -> None: ...

    def node_changed(self, row: int, old: Node | None, new: Node | None) -> None:  # noqa: B027
        """A node came, changed or went. Its pods are added after it comes and removed before it goes."""

    def object_changed(self, kind: Kind, key: tuple[str, str], value: Any | None) -> None:  # noqa: B027
        """The object of this namespace and name came or changed, or with None, went."""

    def advance(self, now_s: float) -> bool:
        """Returns whether a waiting pod may now fare differently."""
        return False

    def grow(self) -> None:  # noqa: B027
        """`nodes.capacity` has risen, and arrays with an entry per row must follow."""

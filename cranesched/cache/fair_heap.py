"""A priority queue whose items belong to a tree of queues that take turns."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from cranesched.cache.heap import Heap

_Item = TypeVar("_Item", bound=Hashable)


@dataclass(slots=True, eq=False)
class _Queue:
    """One queue of the tree. Its heap has items if it is a leaf, and otherwise queues."""

    name: Hashable = None
    parent: "_Queue | None" = None
    depth: int = 0
    heap: Heap[Any] = field(default_factory=Heap)
    # The item that it would give next, with its order.
    head: tuple[Any, Any] | None = None


class FairHeap(Generic[_Item]):
    """From the root down, the queue with the lowest key goes first. Items' own order settles the rest."""

    def __init__(self, key_of: Callable[[Hashable, _Item], float]) -> None:
        """`key_of` is given a queue and the item that it would give next."""
        self.leaf_of: dict[_Item, _Queue] = {}
        self._key_of = key_of
        self._root = _Queue()
        self._queues: dict[Hashable, _Queue] = {}
        self._stale: dict[_Queue, None] = {}

    def put(self, item: _Item, path: Iterable[Hashable], order: Any) -> None:
        """`path` names the item's queues, the outermost first. No two queues of the tree share a name."""
        self.discard(item)
        queue = self._root
        for name in path:
            queue = self._queues.get(name) or self._queues.setdefault(
                name, _Queue(name, queue, queue.depth + 1)
            )
        queue.heap.put(item, order)
        self.leaf_of[item], self._stale[queue] = queue, None

    def discard(self, item: _Item) -> None:
        if queue := self.leaf_of.pop(item, None):
            queue.heap.discard(item)
            self._stale[queue] = None
            if not self.leaf_of:
                self._root, self._queues, self._stale = _Queue(), {}, {}

    def touch(self, names: Iterable[Hashable]) -> None:
        """The keys of these queues may have changed."""
        self._stale.update(dict.fromkeys(filter(None, map(self._queues.get, names))))

    def first(self) -> tuple[Any, _Item] | None:
        """The next item, with its order."""
        while self._stale:  # From the leaves up, since a queue's head comes from its children's.
            depth = max(queue.depth for queue in self._stale)
            for queue in [queue for queue in self._stale if queue.depth == depth]:
                del self._stale[queue]
                self._update(queue)
        return self._root.head

    def _update(self, queue: _Queue) -> None:
        first = queue.heap.first()
        queue.head = head = first[1].head if first and isinstance(first[1], _Queue) else first
        if (parent := queue.parent) is None:
            return
        self._stale[parent] = None
        if head:
            parent.heap.put(queue, (self._key_of(queue.name, head[1]), head[0]))
        else:
            parent.heap.discard(queue)

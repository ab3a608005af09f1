"""A priority queue whose items can be moved or taken out."""

import heapq
from collections.abc import Hashable
from itertools import count
from typing import Any, Generic, TypeVar

_Item = TypeVar("_Item", bound=Hashable)


class Heap(Generic[_Item]):
    """A min-heap. Putting an item again moves it."""

    def __init__(self) -> None:
        self._entries: list[tuple[Any, int, _Item]] = []
        # Entries with any other ticket are stale, and are skipped when they reach the top.
        self._tickets: dict[_Item, int] = {}
        self._counter = count()

    def put(self, item: _Item, order: Any) -> None:
        ticket = self._tickets[item] = next(self._counter)
        heapq.heappush(self._entries, (order, ticket, item))
        # A standby never reads its queue, so stale entries would otherwise pile up for ever.
        if len(self._entries) > 2 * len(self._tickets) + 64:
            self._entries = [entry for entry in self._entries if self._tickets.get(entry[2]) == entry[1]]
            heapq.heapify(self._entries)

    def discard(self, item: _Item) -> None:
        self._tickets.pop(item, None)

    def first(self) -> tuple[Any, _Item] | None:
        while self._entries:
            order, ticket, item = self._entries[0]
            if self._tickets.get(item) == ticket:
                return order, item
            heapq.heappop(self._entries)
        return None

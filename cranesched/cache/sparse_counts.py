"""Counts by node for many keys, most of which are on few nodes."""

from collections.abc import Hashable
from typing import Generic, TypeVar

import numpy as np

from cranesched.cache.lru import NodeSizedCache
from cranesched.cache.nodes import NodeTable
from cranesched.kernels.arrays import Counts

_Key = TypeVar("_Key", bound=Hashable)


class SparseCounts(Generic[_Key]):
    """Stored sparsely, with an array kept current for each key in recent use."""

    def __init__(self, nodes: NodeTable) -> None:
        self._nodes = nodes
        self._by_key: dict[_Key, dict[int, int]] = {}
        self._arrays: NodeSizedCache[_Key, Counts] = NodeSizedCache(lambda: nodes.capacity)

    def __contains__(self, key: _Key) -> bool:
        return key in self._by_key

    def change(self, key: _Key, row: int, delta: int) -> None:
        by_row = self._by_key.setdefault(key, {})
        count = by_row[row] = by_row.get(row, 0) + delta
        if not count:
            del by_row[row]
            if not by_row:
                del self._by_key[key]
        if (array := self._arrays.peek(key)) is not None:
            array[row] = count

    def array(self, key: _Key) -> Counts:
        return self._arrays.get(key, self._build)

    def grow(self) -> None:
        self._arrays.clear()

    def _build(self, key: _Key) -> Counts:
        array = np.zeros(self._nodes.capacity, np.int32)
        if by_row := self._by_key.get(key):
            array[list(by_row)] = list(by_row.values())
        return array

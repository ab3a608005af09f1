"""Finds the selectors that match a pod without trying them all."""

from collections.abc import Hashable, Iterator, Mapping
from typing import Generic, TypeVar

from cranesched.api.selectors import Selector

_Item = TypeVar("_Item", bound=Hashable)
# A namespace (None for several), and a label that every matching pod has (None if there is no such label).
_Anchor = tuple[str | None, tuple[str, str] | None]


class SelectorIndex(Generic[_Item]):
    """Items with label selectors, looked up by a pod's namespace and labels."""

    def __init__(self) -> None:
        self._buckets: dict[_Anchor, dict[_Item, Selector]] = {}
        self._anchors: dict[_Item, list[_Anchor]] = {}

    def __len__(self) -> int:
        return len(self._anchors)

    def add(self, item: _Item, selector: Selector, namespace: str | None) -> None:
        options: list[list[_Anchor]] = [
            [(namespace, (requirement.key, value)) for value in requirement.values]
            for requirement in selector.requirements
            if requirement.operator == "In"
        ]
        # The emptiest buckets, since a label like `tier=web` is shared by thousands of selectors.
        self._anchors[item] = min(options, key=self._crowd, default=[(namespace, None)])
        for anchor in self._anchors[item]:
            self._buckets.setdefault(anchor, {})[item] = selector

    def discard(self, item: _Item) -> None:
        for anchor in self._anchors.pop(item, ()):
            del self._buckets[anchor][item]
            if not self._buckets[anchor]:
                del self._buckets[anchor]

    def matching(self, namespace: str, labels: Mapping[str, str]) -> Iterator[_Item]:
        """Items added for this namespace or for None. The caller checks the namespace of the latter."""
        if not self._buckets:
            return
        for scope in (namespace, None):
            for label in (None, *labels.items()):
                if bucket := self._buckets.get((scope, label)):
                    for item, selector in bucket.items():
                        if selector.matches(labels):
                            yield item

    def _crowd(self, anchors: list[_Anchor]) -> int:
        return sum(len(self._buckets.get(anchor, ())) for anchor in anchors)


def sole(namespaces: frozenset[str] | None) -> str | None:
    """The namespace to index under."""
    return next(iter(namespaces)) if namespaces is not None and len(namespaces) == 1 else None

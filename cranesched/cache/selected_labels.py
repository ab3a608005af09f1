"""Tracks which per-pod labels, such as a pod's index in its Job, some selector or plugin reads."""

from collections import Counter
from collections.abc import Hashable, Iterable

import msgspec

from cranesched.api.pod import Pod
from cranesched.api.shape import PER_POD_LABELS

# A namespace, or "" for all, and a label's key.
Selected = tuple[str, str]


class SelectedLabels:
    """Counts the readers of each. Pods that differ only in labels which nothing reads share a shape."""

    def __init__(self) -> None:
        self._by_reader: dict[Hashable, frozenset[Selected]] = {}
        self._readers: Counter[Selected] = Counter()

    def put(self, reader: Hashable, selected: Iterable[Selected]) -> set[Selected]:
        """Notes what a pod, an object or a plugin now reads. Returns what has just become read or unread."""
        new = frozenset(one for one in selected if one[1] in PER_POD_LABELS)
        old = self._by_reader.pop(reader, frozenset())
        if new:
            self._by_reader[reader] = new
        self._readers.update(new - old)
        self._readers.subtract(old - new)
        flipped = {one for one in new ^ old if self._readers[one] == (one in new)}
        for unread in flipped - new:
            del self._readers[unread]
        return flipped

    def is_reader(self, reader: Hashable) -> bool:
        return reader in self._by_reader

    def shaped(self, pod: Pod) -> Pod:
        """The pod, with those of its own labels in its shape that are read."""
        readers, shape = self._readers, pod.shape
        own = [
            (key, value)
            for key, value in pod.per_pod_labels
            if (shape.namespace, key) in readers or ("", key) in readers
        ]
        if not own and PER_POD_LABELS.isdisjoint(shape.labels):
            return pod
        return msgspec.structs.replace(pod, shape=shape.with_per_pod_labels(own))

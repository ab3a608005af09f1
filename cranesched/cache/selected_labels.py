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
        # The pods that have per-pod labels, by namespace and UID, and each one's namespace.
        self._pods: dict[str, dict[str, tuple[tuple[str, str], ...]]] = {}
        self._namespace_of: dict[str, str] = {}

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

    def note_pod(self, uid: str, pod: Pod | None) -> None:
        if pod and pod.per_pod_labels:
            self._namespace_of[uid] = pod.namespace
            self._pods.setdefault(pod.namespace, {})[uid] = pod.per_pod_labels
        elif (namespace := self._namespace_of.pop(uid, None)) is not None:
            del self._pods[namespace][uid]
            if not self._pods[namespace]:
                del self._pods[namespace]

    def pods_with(self, labels: set[Selected]) -> list[str]:
        """The UIDs of the pods that have any of these."""
        scopes = {scope for scope, _ in labels}
        return [
            uid
            for namespace in sorted(self._pods if "" in scopes else scopes)
            for uid, own in self._pods.get(namespace, {}).items()
            if any((namespace, key) in labels or ("", key) in labels for key, _ in own)
        ]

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

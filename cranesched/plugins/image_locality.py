"""Prefers nodes that already hold the pod's images, the more so the larger and more widespread they are."""

import numpy as np

from cranesched.api.node import Node
from cranesched.api.shape import Shape
from cranesched.cache.lru import NodeSizedCache
from cranesched.cache.nodes import NodeTable
from cranesched.cache.tracker import Tracker
from cranesched.framework.plugin import NoArgs, Plugin
from cranesched.framework.rules import Scorer, Uniform
from cranesched.kernels import selection

_SMALL_BYTES = 23 << 20
_LARGE_BYTES_PER_CONTAINER = 1000 << 20


class ImageTracker(Tracker):
    """Tracks which nodes hold each image."""

    def __init__(self, nodes: NodeTable) -> None:
        super().__init__(nodes)
        self._bytes_by_row: dict[str, dict[int, int]] = {}
        self._scorers: NodeSizedCache[tuple[str, ...], Scorer] = NodeSizedCache(lambda: nodes.capacity)

    def node_changed(self, row: int, old: Node | None, new: Node | None) -> None:
        if old and new and old.image_bytes == new.image_bytes:
            return
        self._scorers.clear()
        for image in old.image_bytes if old else ():
            del self._bytes_by_row[image][row]
            if not self._bytes_by_row[image]:
                del self._bytes_by_row[image]
        for image, size in new.image_bytes.items() if new else ():
            self._bytes_by_row.setdefault(image, {})[row] = size

    def scorer(self, images: tuple[str, ...]) -> Scorer:
        if not any(image in self._bytes_by_row for image in images):
            return Uniform(0)
        return self._scorers.get(images, self._build_scorer)

    def _build_scorer(self, images: tuple[str, ...]) -> Scorer:
        total = np.zeros(self.nodes.capacity)
        for image in images:
            if holders := self._bytes_by_row.get(image):
                sizes = np.fromiter(holders.values(), np.float64, len(holders))
                rows = np.fromiter(holders, np.intp, len(holders))
                total[rows] += np.trunc(sizes * (len(holders) / len(self.nodes)))
        large = _LARGE_BYTES_PER_CONTAINER * len(images)
        clamped = total.clip(_SMALL_BYTES, large).astype(np.int64)
        scores = 100 * (clamped - _SMALL_BYTES) // (large - _SMALL_BYTES)
        return lambda rows, weight, totals: selection.add_scores(scores, rows, weight, totals)


class ImageLocality(Plugin[NoArgs]):
    """Scores a node by the size of the pod's images that it already holds."""

    name = "ImageLocality"

    def score(self, shape: Shape) -> Scorer:
        containers = shape.spec.init_containers + shape.spec.containers
        return self.cluster.tracker(ImageTracker).scorer(tuple(_tagged(c.image) for c in containers))


def _tagged(image: str) -> str:
    return image if image.rfind(":") > image.rfind("/") else f"{image}:latest"

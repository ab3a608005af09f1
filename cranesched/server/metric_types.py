"""Counters and histograms that only the event loop touches.

Each pod updates a dozen, and prometheus-client's own, with their locks, took a twentieth of our CPU.
"""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import accumulate
from math import inf

from prometheus_client.core import CounterMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

# The values, in order.
Labels = tuple[object, ...]


class Counts(Collector):
    """A Prometheus counter with labels, and no lock."""

    def __init__(self, name: str, about: str, labels: Sequence[str]) -> None:
        self._name, self._about, self._labels = name, about, labels
        self.of: Counter[Labels] = Counter({} if labels else {(): 0})

    def collect(self) -> Iterable[Metric]:
        family = CounterMetricFamily(self._name, self._about, labels=self._labels)
        for values, count in self.of.items():
            family.add_metric(list(map(str, values)), count)
        yield family


class Buckets:
    """The bucket counts and sum of one histogram series."""

    __slots__ = ("_bounds", "counts", "total")

    def __init__(self, bounds: Sequence[float]) -> None:
        self._bounds = bounds
        self.counts = [0] * (len(bounds) + 1)
        self.total = 0.0

    def observe(self, value: float) -> None:
        self.counts[bisect_left(self._bounds, value)] += 1
        self.total += value


class Histogram(Collector):
    """A Prometheus histogram with labels, and no lock."""

    def __init__(self, name: str, about: str, bounds: Sequence[float], labels: Sequence[str]) -> None:
        self._name, self._about, self._labels = name, about, labels
        self._les = [floatToGoString(bound) for bound in (*bounds, inf)]  # type: ignore[no-untyped-call]
        self.of: defaultdict[Labels, Buckets] = defaultdict(
            lambda: Buckets(bounds), {} if labels else {(): Buckets(bounds)}
        )

    def collect(self) -> Iterable[Metric]:
        family = HistogramMetricFamily(self._name, self._about, labels=self._labels)
        for values, buckets in self.of.items():
            counts = list(zip(self._les, accumulate(buckets.counts), strict=True))
            family.add_metric(list(map(str, values)), counts, buckets.total)
        yield family

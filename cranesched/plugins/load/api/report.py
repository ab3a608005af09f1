"""One reading of the cluster's load, from any source. Metrics go by crane's names, whatever the source."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from cranesched.api.quantity import CPU, MEMORY

RESOURCES = (CPU, MEMORY)
METRIC_PREFIXES = ("cpu_usage_", "mem_usage_")
NEWEST, AVERAGE, HOUR_PEAK, DAY_PEAK = "active", "avg_5m", "max_avg_1h", "max_avg_1d"
PERCENTILES = {"p50": 0.5, "p90": 0.9, "p95": 0.95, "p99": 0.99}
STATISTICS = (NEWEST, AVERAGE, HOUR_PEAK, DAY_PEAK, *PERCENTILES)

# Millicores and bytes.
Usage = tuple[float, float]
# By namespace and name.
PodUsage = dict[tuple[str, str], Usage]


class Reading(NamedTuple):
    """One measured value and when it was taken."""

    value: float
    at_s: float


@dataclass(slots=True, eq=False)
class Report:
    """The readings of all nodes and the usage of all pods."""

    # Whether nodes' values are fractions of the machine, and not millicores or bytes.
    are_shares: bool = False
    # By metric, and by the name of the node or one of its addresses.
    nodes: dict[str, dict[str, Reading]] = field(default_factory=dict)
    pods: PodUsage = field(default_factory=dict)
    # How long each metric's readings hold. One that is not listed holds for ever.
    lifetimes_s: Mapping[str, float] = field(default_factory=dict)

    def put(self, node: str, statistic: str, usage: Iterable[float | None], at_s: float) -> None:
        for name, value in zip(metrics_of(statistic), usage, strict=True):
            if value is not None:
                self.nodes.setdefault(name, {})[node] = Reading(value, at_s)

    def newest_s(self) -> float:
        """When the last reading was taken, or 0."""
        return max(
            (r.at_s for readings in self.nodes.values() for r in readings.values() if r.at_s > 0), default=0.0
        )

    def merge(self, other: "Report") -> None:
        for name, readings in other.nodes.items():
            self.nodes.setdefault(name, {}).update(readings)
        self.pods.update(other.pods)


def metrics_of(statistic: str) -> list[str]:
    """For each of the resources."""
    return [prefix + statistic for prefix in METRIC_PREFIXES]


def resource_of(metric: str) -> int:
    """Its place among the resources. A metric with another name counts as CPU."""
    return int(metric.startswith("mem"))


def statistic_of(metric: str) -> str:
    return metric.removeprefix(METRIC_PREFIXES[resource_of(metric)])


METRICS = frozenset(name for statistic in STATISTICS for name in metrics_of(statistic))

"""The API objects that report load: metrics.k8s.io's, NodeMetric and crane's Recommendation."""

import math
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

from cranesched.api import wire
from cranesched.api.embedded import read_embedded
from cranesched.api.errors import InputError
from cranesched.api.kind import Kind
from cranesched.api.kinds import Ref
from cranesched.api.quantity import parse_nanos, to_amount
from cranesched.api.settings import parse_duration_s
from cranesched.plugins.load.api.report import AVERAGE, NEWEST, PERCENTILES, RESOURCES, Report

_NONE: wire.Quantities = {}


class _Container(wire.Wire):
    usage: wire.Quantities = _NONE


class _Metrics(wire.Object):
    timestamp: datetime | None = None
    usage: wire.Quantities = _NONE
    containers: tuple[_Container, ...] | None = None


class _Resources(wire.Wire):
    resources: wire.Quantities = _NONE


class _Aggregate(wire.Wire):
    duration: str = ""
    usage: dict[str, _Resources] = {}  # noqa: RUF012


class _NodeUsage(wire.Wire):
    node_usage: _Resources = _Resources()
    aggregated_node_usages: tuple[_Aggregate, ...] = ()


class _PodUsage(wire.Wire):
    namespace: str = ""
    name: str = ""
    pod_usage: _Resources = _Resources()


class _NodeMetricStatus(wire.Wire):
    update_time: datetime | None = None
    node_metric: _NodeUsage = _NodeUsage()
    pods_metric: tuple[_PodUsage, ...] = ()


class _NodeMetric(wire.Object):
    status: _NodeMetricStatus = _NodeMetricStatus()


def _usage(quantities: wire.Quantities) -> list[float | None]:
    return [
        to_amount(name, parse_nanos(quantities[name])) if name in quantities else None for name in RESOURCES
    ]


def _time_s(moment: datetime | None) -> float:
    return moment.timestamp() if moment else math.nan


def _node_metrics(found: _Metrics) -> Report:
    report = Report()
    report.put(found.metadata.name, NEWEST, _usage(found.usage), _time_s(found.timestamp))
    return report


def _pod_metrics(found: _Metrics) -> Report:
    parts = [_usage(container.usage) for container in found.containers or ()]
    cpu, memory = (sum(part[resource] or 0.0 for part in parts) for resource in (0, 1))
    return Report(pods={(found.metadata.namespace, found.metadata.name): (cpu, memory)} if parts else {})


def _node_metric(found: _NodeMetric) -> Report:
    report, name, status = Report(), found.metadata.name, found.status
    at_s = _time_s(status.update_time)
    report.put(name, NEWEST, _usage(status.node_metric.node_usage.resources), at_s)
    # The longest period with data has the last word.
    for aggregate in sorted(status.node_metric.aggregated_node_usages, key=_length_s):
        for statistic, amounts in aggregate.usage.items():
            if statistic == "avg" or statistic in PERCENTILES:
                report.put(
                    name, AVERAGE if statistic == "avg" else statistic, _usage(amounts.resources), at_s
                )
    for pod in status.pods_metric:
        cpu, memory = _usage(pod.pod_usage.resources)
        if cpu is not None and memory is not None:
            report.pods[pod.namespace, pod.name] = cpu, memory
    return report


def _length_s(aggregate: _Aggregate) -> float:
    with suppress(ValueError):
        return parse_duration_s(aggregate.duration)
    return 0.0


class _Target(wire.Wire):
    kind: str = ""
    namespace: str = ""
    name: str = ""


class _RecommendationSpec(wire.Wire):
    type: str = ""
    target_ref: _Target = _Target()


class _RecommendationStatus(wire.Wire):
    recommended_value: str = ""


class _Recommendation(wire.Object):
    spec: _RecommendationSpec = _RecommendationSpec()
    status: _RecommendationStatus = _RecommendationStatus()


class _RecommendedContainer(wire.Wire):
    container_name: str = ""
    target: wire.Quantities = _NONE


class _Request(wire.Wire):
    containers: tuple[_RecommendedContainer, ...] = ()


class _Value(wire.Wire):
    resource_request: _Request = _Request()


class Recommendation(NamedTuple):
    """crane's estimate of what a workload's containers will use."""

    # Namespace, kind and name.
    workload: tuple[str, str, str]
    # Each container's expected use of the resources.
    containers: dict[str, list[float | None]]


def _recommendation(found: _Recommendation) -> Recommendation:
    target, value = found.spec.target_ref, None
    if found.spec.type == "Resource":
        with suppress(InputError):  # Then the pod's own requests are the estimate.
            value = read_embedded(_Value, found.status.recommended_value, field="status.recommendedValue")
    containers = (value or _Value()).resource_request.containers
    return Recommendation(
        (target.namespace or found.metadata.namespace, target.kind, target.name),
        {container.container_name: _usage(container.target) for container in containers},
    )


_METRICS_API = "metrics.k8s.io/v1beta1"
NODE_METRICS = Kind(
    "NodeMetrics", _METRICS_API, "nodes", _Metrics, _node_metrics, namespaced=False, is_ambiguous=True
)
POD_METRICS = Kind("PodMetrics", _METRICS_API, "pods", _Metrics, _pod_metrics)
NODE_METRIC = Kind(
    "NodeMetric", "slo.koordinator.sh/v1alpha1", "nodemetrics", _NodeMetric, _node_metric, namespaced=False
)
RECOMMENDATION = Kind(
    "Recommendation",
    "analysis.crane.io/v1alpha1",
    "recommendations",
    _Recommendation,
    _recommendation,
    redact=lambda found: found if found.spec.type == "Resource" else None,
    is_optional=True,
)
REPORTING_KINDS = (NODE_METRICS, POD_METRICS, NODE_METRIC)
# No API server has this kind. It is how the newest report enters the core, as one object with no name.
LOAD = Kind("Load", "", "", wire.Object, lambda _: Report(), namespaced=False)
LOAD_REF = Ref(LOAD, "", "", "")

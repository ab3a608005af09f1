"""PromQL for each metric. One query covers all nodes, and gives fractions of the machine."""

from cranesched.config.load_source import LoadSource
from cranesched.plugins.load.api.report import (
    AVERAGE,
    DAY_PEAK,
    HOUR_PEAK,
    METRICS,
    NEWEST,
    PERCENTILES,
    metrics_of,
    resource_of,
    statistic_of,
)

# Series with the label sample="time" give the Unix time of a node's last scrape in place of a figure.
SAMPLE_TIME = "time"
_NODE = "by (instance, node)"
_CONTAINERS = '{container!="",container!="POD"}'
_PEAK_SPANS = {HOUR_PEAK: "1h", DAY_PEAK: "1d"}


def node_query(metric: str, source: LoadSource) -> str:
    assert source.prometheus
    if metric not in METRICS:  # A recording rule of the user's own.
        return f"max {_NODE} ({metric}) / 100"
    if source.prometheus.series == "CraneRules":
        probe = metrics_of(NEWEST)[resource_of(metric)]
        figure = _by_rules(metric, probe, source)
    else:
        probe, figure = "node_memory_MemTotal_bytes", _by_exporter(metric, source)
    # An average goes on for a while after its node was last scraped, and would look fresh.
    fresh = f"({figure}) and on (instance) (time() - timestamp({probe}) < {source.expiry:.0f})"
    times = f'label_replace(max {_NODE} (timestamp({probe})), "sample", "{SAMPLE_TIME}", "", "")'
    return f"({fresh}) or {times}"


def pod_queries(source: LoadSource) -> list[str]:
    """For millicores and for bytes."""
    assert source.prometheus
    cpu = (
        f"1000 * irate(container_cpu_usage_seconds_total{_CONTAINERS}[{source.prometheus.rate_window:.0f}s])"
    )
    return [
        f"sum by (namespace, pod) (max by (namespace, pod, container) ({series}))"
        for series in (cpu, f"container_memory_working_set_bytes{_CONTAINERS}")
    ]


def _by_rules(metric: str, newest: str, source: LoadSource) -> str:
    if quantile := PERCENTILES.get(statistic_of(metric)):
        metric = f"quantile_over_time({quantile}, {newest}[{source.window:.0f}s])"
    return f"max {_NODE} ({metric}) / 100"


def _by_exporter(metric: str, source: LoadSource) -> str:
    """Subqueries, since `rate` over a span longer than a node's life would show it as busy."""
    assert source.prometheus
    idle = f'irate(node_cpu_seconds_total{{mode="idle"}}[{source.prometheus.rate_window:.0f}s])'
    free = "node_memory_MemAvailable_bytes / node_memory_MemTotal_bytes"
    newest, statistic = f"(1 - avg {_NODE} ({(idle, free)[resource_of(metric)]}))", statistic_of(metric)
    history = f"{newest}[{source.window:.0f}s:{max(source.window / 10, 1):.0f}s]"
    if statistic == NEWEST:
        return newest
    if statistic == AVERAGE:
        return f"avg_over_time({history})"
    if statistic in PERCENTILES:
        return f"quantile_over_time({PERCENTILES[statistic]}, {history})"
    return f"max_over_time(avg_over_time({newest}[5m:1m])[{_PEAK_SPANS[statistic]}:5m])"

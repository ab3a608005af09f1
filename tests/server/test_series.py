"""Our counters and histograms expose what prometheus-client's own would."""

import prometheus_client as official
import pytest

from cranesched.server.metric_types import Counts, Histogram

BOUNDS = (0.001, 0.25, 1, 16)
VALUES = (0, 0.001, 0.002, 0.25, 1, 15.5, 16, 17, 1e6)
LABELLED = [((), [()]), (("code", "host"), [(200, "a"), ("<error>", 'b"\n')])]


@pytest.fixture
def registries():
    official.disable_created_metrics()
    return official.CollectorRegistry(), official.CollectorRegistry()


@pytest.mark.parametrize(("labels", "series"), LABELLED)
@pytest.mark.parametrize("values", [(), VALUES])
def test_the_same_text(registries, labels, series, values):
    ours, theirs = registries
    ours.register(counts := Counts("things", "Things.", labels))
    ours.register(sizes := Histogram("sizes", "Sizes.", BOUNDS, labels))
    their_counts = official.Counter("things", "Things.", labels, registry=theirs)
    their_sizes = official.Histogram("sizes", "Sizes.", labels, registry=theirs, buckets=BOUNDS)
    for index, value in enumerate(values):
        key = series[index % len(series)]
        counts.of[key] += 1
        sizes.of[key].observe(value)
        (their_counts.labels(*key) if labels else their_counts).inc()
        (their_sizes.labels(*key) if labels else their_sizes).observe(value)
    assert official.generate_latest(ours) == official.generate_latest(theirs)

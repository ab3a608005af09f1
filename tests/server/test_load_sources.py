"""The sources that come through the API server. Node a is the roomier by requests."""

from asyncio import sleep

import pytest

from testkit import builders as b
from testkit.apiserver.fake_api import FakeApi, reply
from testkit.builders import node, pod
from testkit.load import annotated, koordinator_metric, serve_metrics, source, stamp
from testkit.service import start_replica
from testkit.virtual_time import in_virtual_time

NODES = (node("a", "100"), node("b", "10"))
STALE = "cranesched_load_nodes", {"state": "stale"}


def start(api, *companions):
    """Returns a function that reads a metric."""
    profile = b.with_args(LoadAwareScheduling={}) | {"schedulerName": "cranesched"}
    replica = start_replica(
        api, companions=companions, profiles=[profile], leaderElection={"leaderElect": False}
    )
    return replica.scheduler.metrics.registry.get_sample_value


async def placed(api, name):
    api.put(pod(name, "1"))
    await sleep(1)
    return api.node_of(name)


def by_metrics_api(api):
    serve_metrics(api, {"a": "90", "b": "1"}, at=stamp())


def by_koordinator(api):
    api.put(koordinator_metric("a", "90", stamp()))
    api.put(koordinator_metric("b", "1", stamp()))


def by_crane(api):
    api.put(annotated(NODES[0], {"cpu_usage_avg_5m": f"0.90000,{stamp(8 * 3600)}"}))
    api.put(
        annotated(NODES[1], {"load.balance.scheduling.crane.io/cpu_usage_avg_5m": f"10,{stamp(8 * 3600)}"})
    )


@pytest.mark.parametrize(
    ("kind", "report"),
    [("MetricsAPI", by_metrics_api), ("NodeMetric", by_koordinator), ("CraneAnnotations", by_crane)],
)
@in_virtual_time
async def test_a_reading_counts_until_it_expires(kind, report):
    api = FakeApi(*NODES)
    await sleep(1000)
    report(api)
    metric = start(api, source(type=kind))
    await sleep(100)
    assert (await placed(api, "seeing"), metric(*STALE)) == ("b", 0)
    await sleep(100)
    assert (await placed(api, "blind"), metric(*STALE)) == ("a", 2)
    assert metric("cranesched_load_staleness_seconds") == pytest.approx(202, abs=1)


@in_virtual_time
async def test_an_annotation_from_the_future_is_not_believed():
    api = FakeApi(*NODES)
    by_crane(api)
    metric = start(api, source(type="CraneAnnotations", timeZone="UTC"))
    await sleep(60)
    assert (await placed(api, "blind"), metric(*STALE)) == ("a", 2)


@pytest.mark.parametrize("delay_s", [0, 1000])
@in_virtual_time
async def test_no_pod_waits_for_a_source_that_fails_or_hangs(delay_s):
    api = FakeApi(*NODES)
    api.intercept = lambda call: sleep(delay_s, reply(503)) if "metrics.k8s.io" in call.path else sleep(0)
    metric = start(api, source())
    assert await placed(api, "blind") == "a"
    await sleep(100)
    assert metric("cranesched_load_errors_total") == 4
    serve_metrics(api, {"a": "90", "b": "1", "broken": "many"})
    await sleep(31)
    assert await placed(api, "seeing") == "b"

"""Load-aware scheduling and the descheduler, with a real Prometheus. Nodes have 100 CPUs."""

import asyncio
import math
import signal
import time
from collections import Counter
from contextlib import suppress

import pytest

from cranesched.api.settings import read_settings
from cranesched.config.load_source import LoadSource
from cranesched.kube.clock import Clock
from cranesched.plugins.load.api.report import METRICS, resource_of
from cranesched.plugins.load.io.prometheus import Prometheus
from cranesched.plugins.load.io.source import SourceError
from cranesched.sandbox.processes import free_ports
from testkit import builders as b
from testkit.builders import node, pod
from testkit.live.cluster import PODS, await_bound, await_condition, await_log, metric_of
from testkit.live.deployment import Deployment
from testkit.live.prometheus import config_flag, monitored
from testkit.load import descheduler
from testkit.stand_ins import foreign_crd, node_metrics
from testkit.waiting import eventually

EVICTABLE = {"metadata": {"annotations": {"descheduler.alpha.kubernetes.io/evictable": "true"}}}
FRESH, STALE = (f'cranesched_load_nodes{{state="{state}"}}' for state in ("fresh", "stale"))


@pytest.fixture
def monitoring(plane):
    with monitored(plane.group) as running:
        yield running


def start(plane, *companions, profiles):
    """The process, and a function that reads one of its metrics."""
    (port,) = free_ports(1)
    flags = (f"--secure-port={port}", "--bind-address=127.0.0.1", "--leader-elect=false")
    process = plane.start_cranesched(config_flag(plane, *companions, profiles=profiles), *flags)
    await_log(process, "scheduling")
    return process, lambda series: metric_of(plane, port, series)


def average_cpu(monitoring):
    """It takes two scrapes, while a node counts as fresh from the first, for its memory."""
    reader = Prometheus(read_settings(LoadSource, monitoring.source()), Clock())
    with suppress(SourceError):
        return asyncio.run(reader.nodes(["cpu_usage_avg_5m"])).nodes["cpu_usage_avg_5m"]
    return {}


def test_pods_go_by_load_and_a_burst_overloads_no_node(plane, api, monitoring):
    load = {"a": 99, "b": 99, "c": 30}
    monitoring.load = lambda: (load, {})
    api.create_all(
        [*(node(name, "100") for name in load), *(pod(f"old-{name}", "9", on=name) for name in load)]
    )
    by_cpu = {"resourceWeights": {"cpu": 1}}
    blind = by_cpu | {"podLoadDeduction": False, "hotValue": {"weight": 0}}
    profiles = [
        b.with_args(LoadAwareScheduling=by_cpu),
        b.with_args(LoadAwareScheduling=blind) | {"schedulerName": "blind"},
    ]
    eventually(lambda: len(average_cpu(monitoring)) == 3)
    _, metric = start(plane, monitoring.source(logRequests=True), profiles=profiles)
    eventually(lambda: metric(FRESH) == 3)
    api.create_all([pod("first", "1"), pod("picky", nodeSelector={b.HOST: "a"})])
    assert await_bound(api, "first")["first"] == "c"
    await_condition(api, "picky", "1 node(s) cpu usage exceed threshold")

    load |= {"a": 45, "b": 40, "c": 5}
    await_bound(api, "picky")
    time.sleep(3)  # For the average to leave the old load behind.
    container = {
        "name": "c",
        "image": "app",
        "resources": {"requests": {"cpu": "100m"}, "limits": {"cpu": "3"}},
    }

    def hottest_after_burst(name):
        """Each pod will use what is estimated for it, which the exporter does not show yet."""
        names = [f"{name}-{index}" for index in range(30)]
        api.create_all(pod(one, containers=[container], schedulerName=name) for one in names)
        placed = await_bound(api)
        counts = Counter(placed[one] for one in names)
        for one in names:
            api.delete(f"{PODS}/{one}")
        return max(load[where] + 0.85 * 3 * count for where, count in counts.items())

    assert hottest_after_burst("blind") > 65.5 > hottest_after_burst("cranesched")

    for series in ("NodeExporter", "CraneRules"):
        reader = Prometheus(read_settings(LoadSource, monitoring.source(series)), Clock())
        # Peaks are sampled every five minutes.
        names = [name for name in METRICS if "max_avg" not in name or series == "NodeExporter"]
        for name, readings in asyncio.run(reader.nodes(names)).nodes.items():
            if "max_avg" not in name:
                percents = {where: round(100 * reading.value) for where, reading in readings.items()}
                assert percents == (dict.fromkeys(load, 10) if resource_of(name) else load), name


@pytest.mark.parametrize("series", ["NodeExporter", "CraneRules"])
def test_reads_between_two_scrapes_give_one_sample(monitoring, series):
    metric = "mem_usage_active"
    monitoring.load = lambda: ({"a": 50}, {})
    reader = Prometheus(read_settings(LoadSource, monitoring.source(series)), Clock())

    def read():
        with suppress(SourceError):
            return asyncio.run(reader.nodes([metric])).nodes[metric]
        return {}

    first = eventually(read)
    eventually(lambda: (one := read()) and one != first and one == read())


def test_a_hot_node_is_relieved_but_never_on_bad_data(plane, api, kubelet, monitoring):
    background = {"a": 0, "b": 0, "c": 0, "d": 0, "e": 0}
    api.create_all(node(name, "100", unschedulable=name != "a") for name in background)

    def load():
        hosts = {one["metadata"]["name"]: one["spec"].get("nodeName") for one in api.items(PODS)}
        counts = Counter(where for name, where in hosts.items() if name.startswith("web"))
        return {name: base + 10 * counts[name] for name, base in background.items()}, dict.fromkeys(hosts, 10)

    monitoring.load = load
    plane.start_controllers()
    hot_nodes = {"evictionWatermark": {"cpu": 80}, "timesOverWatermark": 2}
    process, metric = start(
        plane,
        monitoring.source(),
        descheduler(interval="1s", minPodAge="0s", hotNodes=hot_nodes),
        profiles=[b.with_args(LoadAwareScheduling={"usageThresholds": {"cpu": 60}})],
    )
    web = Deployment(api, 5)
    api.patch(web.path, EVICTABLE)
    api.create(b.budget("web", 0) | {"status": {}})
    assert web.settle(5) == {"a": 5}
    for name in "bcde":
        api.patch(f"/api/v1/nodes/{name}", {"spec": {"unschedulable": False}})

    def goes_on_by_requests(name):
        eventually(lambda: metric(STALE) == 5)
        api.create(pod(name, nodeSelector={b.HOST: "a"}))
        await_bound(api, name)
        assert web.nodes() == ["a"] * 5

    def recovers():
        background["a"], monitoring.load = 25, load
        eventually(lambda: metric(FRESH) == 5)

    recovers()
    monitoring.process.popen.send_signal(signal.SIGSTOP)
    background["a"] = 45
    goes_on_by_requests("slow")
    assert metric("cranesched_load_staleness_seconds") > 3
    assert "no answer within 1s" in process.log()
    background["a"] = 25
    monitoring.process.popen.send_signal(signal.SIGCONT)
    for name, answer in (("nothing", {}), ("nan", dict.fromkeys(background, math.nan))):
        recovers()
        monitoring.load = lambda answer=answer: (answer, {})
        goes_on_by_requests(name)
    monitoring.load = lambda: ({}, {})
    time.sleep(1)  # The counters start again from a number.

    recovers()
    background["a"] = 35
    moves = 'cranesched_descheduler_moves_total{{reason="HotNode",result="{}"}}'.format
    eventually(lambda: metric(moves("ready")) == 3)
    time.sleep(3)
    assert (web.settle(5)["a"], metric(moves("evicted"))) == (2, 3)
    events = api.items("/apis/events.k8s.io/v1/events", fieldSelector="reason=Descheduled")
    assert ["the eviction watermark is 80%" in event["note"] for event in events] == [True] * 3

    monitoring.process.kill()
    eventually(lambda: metric(STALE) == 5)
    api.create(pod("down"))
    await_bound(api, "down")


def test_the_shipped_configuration_reads_the_metrics_api_once_it_is_there(plane, api):
    api.create_all([node("a"), node("b", "2")])
    process = plane.start_cranesched("--config=config/load-aware.yaml")
    await_log(process, "cannot read load")
    api.create(pod("blind", "1"))
    assert await_bound(api) == {"blind": "a"}
    process.kill()
    api.create_crd(foreign_crd(node_metrics("a", "0", "0")))
    api.create_all(
        [node_metrics("a", "3900000000n", "1024Ki"), node_metrics("b", "1n", "1024Ki"), pod("seeing", "1")]
    )
    plane.start_cranesched("--config=config/load-aware.yaml", "--leader-elect=false")
    assert await_bound(api)["seeing"] == "b"

"""A ClusterNodeResourcePolicy's life, with the webhook's rule applied to each write of a node's status."""

from asyncio import sleep

import pytest

from testkit.apiserver.fake_api import FakeApi, reply
from testkit.builders import node, pod
from testkit.load import RATIO, annotated, node_policy, serve_metrics, source
from testkit.service import admitted, start_scheduler
from testkit.virtual_time import in_virtual_time

TARGET = "target.balance.scheduling.crane.io/cpu"


class Hooked(FakeApi):
    cluster = None

    def start(self, *companions):
        self.cluster = start_scheduler(self, companions=companions).cluster

    def handle(self, request):
        if not (request.method == "PATCH" and request.path.startswith("/api/v1/nodes/")):
            return super().handle(request)
        name = request.path.split("/")[4]
        before = self.node(name)
        super().handle(request)
        return reply(200, self.put(admitted(self.node(name), before, self.cluster)))

    def node(self, name):
        return self.objects["nodes", "", name]

    def cpu(self, name="a"):
        return self.node(name)["status"]["allocatable"]["cpu"]

    def annotations(self, name="a"):
        return self.node(name)["metadata"].get("annotations", {})

    def status(self, name):
        return self.objects["clusternoderesourcepolicies", "", name]["status"]


def made_in(year):
    return {"creationTimestamp": f"{year}-01-01T00:00:00Z"}


@in_virtual_time
async def test_the_newest_policy_wins_whole_and_the_older_comes_back():
    api = Hooked(node("a", labels={"pool": "x"}), node("b"))
    api.put(node_policy("old", ratios={"cpu": "2"}, target={"cpu": 50}, metadata=made_in(2020)))
    newest = api.put(node_policy("new", ratios={"cpu": "1.5"}, pool="x", metadata=made_in(2021)))
    api.start()
    await sleep(10)
    assert (api.cpu("a"), api.cpu("b"), TARGET in api.annotations("a")) == ("6", "8", False)
    assert [api.status(name)["amplifiedNodes"] for name in ("old", "new")] == [1, 1]
    api.delete(newest)
    await sleep(10)
    assert (api.cpu("a"), api.annotations("a")[TARGET]) == ("8", "50")
    writes = len(api.sent("PATCH", "/nodes/"))
    await sleep(600)
    assert len(api.sent("PATCH", "/nodes/")) == writes


@in_virtual_time
async def test_what_a_policy_overwrote_is_put_back_even_if_it_went_while_we_were_down():
    first = Hooked(annotated(node("a"), {TARGET: "70", "other": "kept"}))
    first.put(node_policy(ratios={"cpu": "2"}, target={"cpu": 50}))
    first.start()
    await sleep(10)
    assert (first.cpu(), first.annotations()[TARGET]) == ("8", "50")
    api = Hooked(first.node("a"), pod("tenant", "5", on="a"))
    api.start()
    await sleep(10)
    api.put(pod("late", "1"))
    await sleep(10)
    assert (api.cpu(), api.node_of("late")) == ("5", None)
    api.delete(pod("tenant"))
    await sleep(10)
    assert (api.cpu(), api.annotations()) == ("4", {TARGET: "70", "other": "kept"})


@in_virtual_time
async def test_with_no_webhook_no_extra_pod_is_placed_and_the_status_says_why():
    api = FakeApi(node("a"), node_policy(ratios={"cpu": "2"}), pod("large", "5"))
    start_scheduler(api)
    await sleep(600)
    (warning,) = Hooked.status(api, "policy")["warnings"]
    assert (api.node_of("large"), "webhook" in warning) == (None, True)
    assert len(api.sent("PATCH", "/nodes/")) <= 2


@in_virtual_time
async def test_a_dynamic_ratio_rises_by_steps_holds_with_no_data_and_stops_at_the_watermark():
    auto = {"resourceExpansionStrategyType": "auto", "autoResourceExpansion": {"maxRatios": {"cpu": "1.3"}}}
    api = Hooked(*map(node, "abc"), node_policy(target={"cpu": 60}, **auto))
    for name, where in {"idle": "a", "busy": "b", "unmeasured": "c"}.items():
        api.put(pod(name, "4", on=where, status={"phase": "Running"}))
    serve_metrics(api, {"a": "400m", "b": "2"})
    api.start(source())
    seen = []
    for _ in range(20):
        await sleep(30)
        seen.append(api.annotations()[RATIO])
    assert [ratio for ratio in dict.fromkeys(seen) if ratio != "1"] == ["1.1", "1.2", "1.3"]
    assert [api.cpu(name) for name in "abc"] == ["5200m", "4800m", "4"]
    serve_metrics(api, {})
    await sleep(600)
    assert api.cpu() == "5200m"
    serve_metrics(api, {"a": "3900m"})
    await sleep(100)
    assert api.cpu() == "4"


@pytest.mark.parametrize(("phase", "cpu"), [("Pending", "4"), ("Running", "6")])
@in_virtual_time
async def test_auto_goes_by_pods_that_run_and_leaves_alone_a_resource_that_has_no_limit(phase, cpu):
    auto = {"resourceExpansionStrategyType": "auto", "autoResourceExpansion": {"maxRatios": {"cpu": "2"}}}
    api = Hooked(node("a"), node_policy(**auto), pod("idle", "4", "8Gi", on="a", status={"phase": phase}))
    serve_metrics(api, {"a": "40m"})
    api.start(source())
    await sleep(400)
    assert [api.node("a")["status"]["allocatable"][name] for name in ("cpu", "memory")] == [cpu, "8Gi"]

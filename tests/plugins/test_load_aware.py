from collections import Counter

import pytest

from cranesched.api.errors import InputError
from cranesched.plugins.load.needs import load_plugin
from testkit import builders as b
from testkit.builders import node, pod
from testkit.core import EXPIRY_S
from testkit.load import Loaded, annotated, descheduler, node_policy, source
from testkit.policies import created, pool_node

NAME = "LoadAwareScheduling"
TARGET = "target.balance.scheduling.crane.io/"
DAEMON = b.owned_by("DaemonSet", "agent")
PLAIN = {"podLoadDeduction": False, "hotValue": {"weight": 0}}


def nodes(names="abc", cpu="100"):
    return [node(name, cpu, "100Gi") for name in names]


def cranes_policy(**spec):
    metrics = {"cpu_usage_avg_5m": 0.2, "cpu_usage_max_avg_1h": 0.3, "cpu_usage_max_avg_1d": 0.5}
    return {
        "apiVersion": "scheduler.policy.crane.io/v1alpha1",
        "kind": "DynamicSchedulerPolicy",
        "spec": {
            "syncPolicy": [{"name": name, "period": "3m"} for name in metrics],
            "predicate": [{"name": "cpu_usage_max_avg_1h", "maxLimitPecent": 0.75}],
            "priority": [{"name": name, "weight": weight} for name, weight in metrics.items()],
            "hotValue": [{"timeRange": "5m", "count": 5}, {"timeRange": "1m", "count": 2}],
        }
        | spec,
    }


def place(core, count, name="pod", *requests, **fields):
    core.apply(*(pod(f"{name}-{index}", *requests, **fields) for index in range(count)))
    core.run()


@pytest.mark.parametrize(
    ("args", "load", "reason"),
    [
        ({}, (65.4, 95.4), None),
        ({}, (65.5, 0), "node(s) cpu usage exceed threshold"),
        ({}, (0, 96), "node(s) memory usage exceed threshold"),
        ({"usageThresholds": {"cpu": 0, "memory": 50}}, (100, 50), None),
        ({"usageThresholds": {"cpu": 30}}, (31, 100), "node(s) cpu usage exceed threshold"),
        ({"thresholdsApplyTo": "NoNodes"}, (100, 100), None),
    ],
)
def test_the_watermarks(args, load, reason):
    core = Loaded(*nodes("a"), **args).report({"a": load})
    assert core.reasons(pod()) == ({reason: 1} if reason else {})


@pytest.mark.parametrize(
    ("annotations", "load", "passes"),
    [
        ({TARGET + "cpu": "80"}, 80, True),
        ({TARGET + "cpu": "40"}, 41, False),
        ({TARGET + "cpu": "-1"}, 100, True),
        ({TARGET + "cpu": "high"}, 66, False),
        ({TARGET + "cpu": "40", TARGET + "cpu_usage_avg_5m": "90"}, 85, True),
        ({"scheduling.koordinator.sh/usage-thresholds": '{"usageThresholds": {"cpu": 70}}'}, 70, True),
        ({"scheduling.koordinator.sh/usage-thresholds": "{"}, 70, False),
    ],
)
def test_a_nodes_own_watermark(annotations, load, passes):
    assert Loaded(annotated(node("a"), annotations)).report({"a": load}).feasible(pod()) == ["a"] * passes


def test_the_newest_policy_sets_a_nodes_watermark_without_waiting_for_its_annotation():
    older = node_policy("older", target={"cpu": 90}, metadata=created(1))
    newer = node_policy("newer", target={"cpu": 30}, pool="a", metadata=created(2))
    core = Loaded(pool_node("a"), pool_node("b"), newer, older).report({"a": 70, "b": 70})
    assert core.feasible(pod()) == ["b"]
    core.delete(newer)
    assert core.feasible(pod()) == ["a", "b"]


def test_the_switch_for_native_nodes():
    args = {"thresholdsApplyTo": "NativeNodes", "nodeTypes": {"native": [{"pool": "a"}]}}
    assert Loaded(pool_node("a"), pool_node("b"), **args).report({"a": 90, "b": 90}).feasible(pod()) == ["b"]


@pytest.mark.parametrize(("intercept", "feasible"), [(False, ["a"]), (True, [])])
def test_a_spike_is_intercepted_before_the_average_shows_it(intercept, feasible):
    core = Loaded(*nodes("a"), realTimeIntercept=intercept).report({"a": 20}, active={"a": 90})
    assert core.feasible(pod()) == feasible


@pytest.mark.parametrize("statistic", ["p50", "p90", "p95", "p99"])
def test_a_percentile_is_judged_and_the_average_stands_in_for_it(statistic):
    core = Loaded(*nodes(), loadAwareAggregatedUsageAggregationType=statistic, **PLAIN)
    core.report({"a": 10, "b": 10, "c": 30}, **{statistic: {"a": 70, "b": 50}})
    assert core.reasons(pod()) == {"node(s) cpu aggregated usage exceed threshold": 1}
    assert core.scores(pod())[NAME] == {"b": 75, "c": 85}


@pytest.mark.parametrize(
    ("args", "score"),
    [
        (PLAIN, 60),
        # The estimate is 85% of 10 CPUs and 70% of 10 GiB: (71 + 33) / 2.
        ({}, 52),
        (PLAIN | {"resourceWeights": {"cpu": 3, "memory": 1}}, 70),
        (PLAIN | {"dominantResourceWeight": 2}, 50),
        (PLAIN | {"loadAwareResourceWeight": [{"resourceName": "cpu", "resourceWeight": 10_000}]}, 80),
    ],
)
def test_koordinators_score(args, score):
    core = Loaded(*nodes("a"), **args).report({"a": (20, 60)})
    assert core.scores(pod("p", "10", "10Gi"))[NAME] == {"a": score}


def test_cranes_score_and_filter():
    """All usages at a half, with six bindings in five minutes and four of them in the last."""
    core = Loaded(*nodes("ab"), companions=[cranes_policy()])
    place(core, 2, "early", nodeSelector={b.HOST: "a"})
    core.now_s += 120
    place(core, 4, "late", nodeSelector={b.HOST: "a"})
    place(core, 9, "agent", nodeSelector={b.HOST: "a"}, metadata=DAEMON)
    core.report({"a": 50, "b": 50}, max_avg_1h={"a": 50, "b": 75.1}, max_avg_1d={"a": 50, "b": 80})
    assert core.scores(pod())[NAME] == {"a": 20}
    assert core.reasons(pod()) == {"Load[cpu_usage_max_avg_1h] of node(s) is too high": 1}


def test_the_hot_value_follows_its_windows():
    core = Loaded(*nodes("a"), hotValue={"weight": 7, "windows": [{"timeRange": "30s", "count": 3}]})
    place(core, 7)
    newcomers = load_plugin(core.engine).recent_pods
    assert newcomers.hot_values[0] == 2
    core.run(after_s=31)
    assert newcomers.hot_values[0] == 0


def test_a_daemon_is_exempt():
    core = Loaded(*nodes("a")).report({"a": 100})
    assert (core.feasible(pod()), core.feasible(pod(metadata=DAEMON))) == ([], ["a"])


def test_a_node_without_data_is_neither_idle_nor_hot():
    core = Loaded(*nodes(), **PLAIN).report({"a": 20, "b": 60})
    assert core.scores(pod())[NAME] == {"a": 90, "b": 70, "c": 80}


def test_a_waiting_pod_is_placed_when_the_load_falls_or_its_reading_expires():
    core = Loaded(*nodes("a"), pod("first")).report({"a": 90})
    core.run()
    assert "1 node(s) cpu usage exceed threshold" in core.messages["first"]
    core.report({"a": 10}).run(after_s=2)
    core.report({"a": 90}).apply(pod("second"))
    core.run(after_s=EXPIRY_S - 1)
    assert core.placed == {"first": "a"}
    core.run(after_s=15)
    assert core.placed == {"first": "a", "second": "a"}


@pytest.mark.parametrize(("args", "is_over"), [(PLAIN, True), ({}, False)])
def test_a_burst_between_two_samples(args, is_over):
    load = {"a": 5, "b": 40, "c": 45}
    core = Loaded(*nodes(), resourceWeights={"cpu": 1}, **args)
    core.apply(*(pod(f"old-{name}", "9", on=name) for name in "bc"), pod("old", "1", on="a"))
    core.report(load)
    place(
        core,
        30,
        "new",
        containers=[{"name": "c", "resources": {"requests": {"cpu": "100m"}, "limits": {"cpu": "3"}}}],
    )
    counts = Counter(core.placed.values())
    assert counts.total() == 30
    assert any(load[name] + 0.85 * 3 * counts[name] > 65.5 for name in load) == is_over


def test_deduction_alone_leaves_no_pod_waiting():
    core = Loaded(*nodes("ab")).report({"a": 60, "b": 50})
    place(core, 1, "large", "90")
    assert core.placed == {"large-0": "b"}


def test_an_estimate_counts_until_a_reading_can_hold_the_pod():
    core = Loaded(*nodes("a"), hotValue={"weight": 0}, resourceWeights={"cpu": 1})
    since = {"status": "True", "lastTransitionTime": "1970-01-01T02:46:40Z"}
    status = {
        "phase": "Running",
        "conditions": [since | {"type": kind} for kind in ("PodScheduled", "Ready")],
    }
    core.apply(pod("new", "40", on="a", status=status))

    def score(after_s, **measured):
        core.now_s += after_s
        return core.report({"a": 10}, **measured).scores(pod("probe", "1"))[NAME]["a"]

    assert [score(10), score(10, pods={("default", "new"): (10_000, 0)}), score(45)] == [55, 65, 89]


def test_a_recommendation_replaces_the_estimate():
    value = "resourceRequest:\n  containers:\n  - containerName: main\n    target: {cpu: '2'}\n"
    advice = {
        "apiVersion": "analysis.crane.io/v1alpha1",
        "kind": "Recommendation",
        "metadata": {"name": "web", "namespace": "default"},
        "spec": {"type": "Resource", "targetRef": {"kind": "Deployment", "name": "web"}},
        "status": {"recommendedValue": value},
    }
    replica = pod("p", "20", labels={"pod-template-hash": "1"}, metadata=b.owned_by("ReplicaSet", "web-1"))
    core = Loaded(*nodes("a"), advice, resourceWeights={"cpu": 1}).report({"a": 0})
    assert core.scores(replica)[NAME] == {"a": 98}
    core.apply(advice | {"status": {"recommendedValue": "[not yaml"}})
    assert core.scores(replica)[NAME] == {"a": 83}


def test_load_is_no_reason_to_preempt():
    core = Loaded(node("a", "1"), pod("victim", "1", on="a"), pod("urgent", "1", priority=9)).report(
        {"a": 99}
    )
    core.run()
    assert (core.evicted, core.placed) == ([], {})


@pytest.mark.parametrize(
    ("args", "companions", "message"),
    [
        ({"usageThresholds": {"cpu": 101}}, [], "usageThresholds.cpu: must be in 0..100"),
        ({"loadAwareResourceWeight": [{"resourceName": "pods"}]}, [], "must be 'cpu' or 'memory'"),
        (
            {"loadAwareResourceWeight": [{"resourceName": "cpu", "resourceWeight": 0}]},
            [],
            "resourceWeight: must be in 1..10000",
        ),
        ({"hotValue": {"weight": -1}}, [], "hotValue.weight: must be in 0..100"),
        ({"hotValue": {"windows": [{"timeRange": 60, "count": 1}]}}, [], "timeRange: must be a duration"),
        ({"policyConfigPath": "absent.yaml"}, [], "policyConfigPath: absent.yaml"),
        ({}, [source(type="Prometheus")], "LoadSource: prometheus.url goes with"),
        ({}, [source(prometheus={"url": "http://me:secret@127.0.0.1"})], "with no password"),
        ({}, [source(prometheus={"url": "prometheus:9090"})], "must be like http://"),
        ({}, [source(interval="5m")], "expiry: must be longer than interval"),
        ({}, [source(timeZone="../x")], "is not a time zone"),
        ({}, [source(), source()], "the file has one of these already"),
        ({}, [descheduler(hotNodes={"evictionWatermark": {"cpu": 180}})], "cpu: must be in 0..100"),
        ({}, [descheduler(consolidation={"thresholds": {"gpu": -1}})], "gpu: must be in 0..100"),
        ({}, [cranes_policy(predicate=[{"name": "a", "maxLimitPecent": 65}])], "must be in 0..1"),
        ({}, [cranes_policy(syncPolicy=[{"name": "a) or (b", "period": "1m"}])], "is not a metric's name"),
    ],
)
def test_a_mistake_in_the_configuration_is_named(args, companions, message):
    with pytest.raises(InputError) as raised:
        Loaded(companions=companions, **args)
    assert message in str(raised.value)
    assert "secret" not in str(raised.value)


def bursting(name, limit, **fields):
    resources = {"requests": {"cpu": "100m"}, "limits": {"cpu": limit}}
    return pod(name, containers=[{"name": "c", "image": "app", "resources": resources}], **fields)


@pytest.mark.parametrize("percent", [5, 62])
def test_a_node_without_data_takes_no_more_of_a_burst_than_the_rest(percent):
    core = Loaded(*(node(name, "4", "16Gi") for name in "abcd")).report(dict.fromkeys("abc", percent))
    core.apply(*(bursting(f"p{index}", "2") for index in range(28)))
    core.run()
    assert Counter(core.placed.values()) == dict.fromkeys("abcd", 7)


def test_one_point_of_load_does_not_outweigh_the_preferences_of_a_pod_with_a_high_limit():
    core = Loaded(node("a"), node("b", taints=[b.taint("going", "PreferNoSchedule")])).report(
        {"a": 3, "b": 2}
    )
    core.apply(bursting("p", "4"))
    core.run()
    assert core.placed == {"p": "a"}


def test_a_nodes_own_watermark_on_the_average_holds_for_the_newest_sample_too():
    policy = node_policy(target={"cpu_usage_avg_5m": 90})
    core = Loaded(node("a"), policy, realTimeIntercept=True).report({"a": 70})
    assert core.feasible(pod("p", "1")) == ["a"]

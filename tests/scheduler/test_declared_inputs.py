"""What a plugin reads decides what is watched, what splits a shape, and which changes cost attempts."""

import pytest

from cranesched.api import kinds, wire
from cranesched.api.storage.kinds import CLAIM
from cranesched.framework import FILTERING, Inputs, Plugin
from cranesched.plugins.backfill.api import JOB_LIMIT
from cranesched.plugins.registry import PLUGINS
from testkit import builders as b
from testkit.builders import node, pod
from testkit.core import Core, convert
from testkit.load import node_policy
from testkit.volumes import claim

INDEX = "batch.kubernetes.io/job-completion-index"
ONLY_OURS = {
    "plugins": {
        "multiPoint": {
            "disabled": [{"name": "*"}],
            "enabled": [{"name": name} for name in ("PrioritySort", "DefaultBinder", "NeedsClaim")],
        }
    }
}


def indexed(count, cpu="1", **fields):
    return [pod(f"job-{n}", cpu, labels={"app": "job", INDEX: str(n)}, **fields) for n in range(count)]


def attempts_after(core, *manifests):
    core.settle()
    core.apply(*manifests)
    return len(core.run(after_s=10))


def test_tolerations_count_from_a_plugin_that_has_no_other_hook():
    class Tolerant(Plugin):
        name = "Tolerant"

        def tolerations(self, shape):
            return (wire.Toleration(key="spot", operator="Exists"),) if "cheap" in shape.labels else ()

    manifests = node("n", taints=[b.taint("spot")]), pod("cheap", labels={"cheap": ""}), pod("other")
    assert Core(*manifests, plugins=(*PLUGINS, Tolerant)).settle().counts() == {"cheap": 1}


def test_the_kinds_of_a_plugin_that_only_gates_are_watched_and_open_its_gate():
    class NeedsClaim(Plugin):
        name = "NeedsClaim"
        inputs = Inputs(kinds=(CLAIM,))

        def pre_enqueue(self, pod):
            return (pod.shape.namespace, pod.name) in self.cluster.store.objects(CLAIM)

    core = Core(node("n"), pod("data"), profile=ONLY_OURS, plugins=(*PLUGINS, NeedsClaim))
    assert set(core.engine.watched_kinds()) - set(kinds.ALWAYS_WATCHED) == {CLAIM, JOB_LIMIT}
    assert core.settle().counts() == {}
    core.apply(claim("data"))
    assert core.settle().counts() == {"data": 1}


def test_the_pods_of_an_indexed_job_share_a_shape():
    assert len({convert(manifest)[1].shape for manifest in indexed(50)}) == 1


@pytest.mark.parametrize("is_selector_first", [True, False])
def test_a_selector_that_reads_the_index_still_tells_the_pods_apart(is_selector_first):
    term = {"topologyKey": b.HOST, "labelSelector": {"matchLabels": {INDEX: "1"}}}
    follower = [pod("follower", affinity=b.near(term))]
    job = [
        manifest | {"spec": manifest["spec"] | {"nodeName": f"n{n}"}} for n, manifest in enumerate(indexed(3))
    ]
    core = Core(
        *(node(f"n{n}") for n in range(3)), *(follower + job if is_selector_first else job + follower)
    )
    assert core.settle().running["follower"] == "n1"


def test_a_change_costs_attempts_only_if_a_rule_that_rejected_the_pods_reads_its_kind():
    core = Core(node("n", "500m"), *indexed(200))
    assert attempts_after(core, b.service("unrelated", {"app": "web"})) == 0
    assert attempts_after(core, node("large", "100")) == 100 + 1  # The rest share one attempt.


@pytest.mark.parametrize("kind", kinds.ALWAYS_WATCHED, ids=lambda kind: kind.name)
def test_node_changes_reach_every_pod_whatever_a_silent_plugin_declares(kind):
    class Silent(Plugin):
        name = "Silent"
        inputs = Inputs(kinds=(kind,))

        def filter(self, shape):
            return None

    core = Core(node("a"), pod("first"), plugins=(*PLUGINS, Silent)).settle()
    core.apply(node("a", unschedulable=True), pod("second"))
    assert core.settle().running == {"first": "a"}
    core.apply(node("b"))
    assert core.settle().running == {"first": "a", "second": "b"}


def test_a_raised_watermark_wakes_the_pods_that_it_held_back():
    core = Core(node("n", "4"), node_policy(target={"cpu": 30}), profile=b.with_args(LoadAwareScheduling={}))
    usage = {"n": (2000, 1)}
    core.report_load(usage, usage, at_s=0, pods={})
    core.apply(pod("waiting", "100m"))
    assert core.settle().running == {}
    core.apply(node_policy(target={"cpu": 90}))
    core.step(10)
    assert core.running == {"waiting": "n"}


def test_a_new_selector_on_the_index_touches_only_the_pods_of_its_namespace():
    seen = []

    class Listener(Plugin):
        name = "Listener"
        points = FILTERING

        def pod_changed(self, event, now_s):
            seen.append(event.pod.key)

    other = pod("job-9", namespace="other", labels={"app": "job", INDEX: "9"})
    core = Core(*indexed(2), other, plugins=(*PLUGINS, Listener))
    seen.clear()
    core.apply(b.service("first", {INDEX: "0"}))
    assert seen == ["default/job-0", "default/job-1"]

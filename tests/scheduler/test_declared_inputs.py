"""What a plugin reads decides what is watched, what splits a shape, and which changes cost attempts."""

import pytest

from cranesched.api import kinds, wire
from cranesched.api.storage.kinds import CLAIM
from cranesched.framework import Inputs, Plugin
from cranesched.plugins.registry import PLUGINS
from testkit import builders as b
from testkit.builders import node, pod
from testkit.core import Core, convert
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
    assert set(core.engine.watched_kinds()) - set(kinds.ALWAYS_WATCHED) == {CLAIM}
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

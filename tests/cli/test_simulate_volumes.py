import json

import pytest

from testkit import builders as b
from testkit import volumes as v

NODES = [b.node("a", zone="z1"), b.node("b", zone="z2"), b.node("c", zone="z3")]
DEFAULT = {"storageclass.kubernetes.io/is-default-class": "true"}


@pytest.fixture
def simulate(cranesched, write):
    """Each pod's node or else its reason, and the notes."""

    def run(*manifests):
        result = cranesched("simulate", write(*NODES, *manifests), "-o", "json")
        assert result.status == 0, result.err
        pods = json.loads(result.out)["pods"]
        return {pod["name"]: pod["node"] or pod["reason"] for pod in pods}, " ".join(result.err.split())

    return run


def stateful_set(replicas, **claim):
    return b.workload("StatefulSet", "db", replicas=replicas, volumeClaimTemplates=[v.claim(**claim)])


def test_a_stateful_set_gets_typed_in_local_volumes_until_they_run_out(simulate):
    volumes = [v.volume(f"pv{index}", on="c", phase=None) for index in range(2)]
    pods, notes = simulate(v.LOCAL, *volumes, stateful_set(3))
    assert (pods["db-0"], pods["db-1"], notes) == ("c", "c", "")
    assert "3 node(s) didn't find available persistent volumes to bind" in pods["db-2"]


def test_a_claim_among_the_inputs_is_used_in_place_of_its_template(simulate):
    pods, _ = simulate(
        stateful_set(2, of="standard"), v.storage_class(zones=["z1"]), *v.bound("data-db-1", on="c")
    )
    assert pods == {"db-0": "a", "db-1": "c"}


def test_the_default_class_applies_unless_the_claim_asks_for_none(simulate):
    default = v.storage_class(zones=["z2"], annotations=DEFAULT)
    assert simulate(v.storage_class("other"), default, stateful_set(1, of=None))[0] == {"db-0": "b"}
    pods, notes = simulate(default, stateful_set(1, of=""))
    assert "unbound immediate" in pods["db-0"]
    assert "no StorageClass that would make one, for claim: default/data-db-0" in notes


def test_ephemeral_volumes_count_against_attach_limits(simulate):
    template = b.pod(volumes=[v.ephemeral(of="standard")])
    limits = [v.csi_node(name, count) for name, count in zip("abc", (0, 0, 2), strict=True)]
    pods, _ = simulate(v.storage_class(), *limits, b.workload("Deployment", "web", template, replicas=3))
    assert (pods["web-0"], pods["web-1"]) == ("c", "c")
    assert "exceed max volume count" in pods["web-2"]


def test_an_exported_ephemeral_claim_still_belongs_to_its_pod(simulate):
    claim = v.claim("pod-scratch", metadata=v.owned_by_pod("pod", "1234"), phase="Pending")
    pod = b.pod(volumes=[v.ephemeral(of="unknown")], metadata={"uid": "1234"})
    assert simulate(v.LOCAL, v.volume("pv", on="b"), claim, pod)[0] == {"pod": "b"}


@pytest.mark.parametrize(
    ("objects", "outcome", "note"),
    [
        ([v.claim(of=""), v.volume("large", of="", on="a"), v.volume("snug", "1Gi", of="", on="c")], "c", ""),
        (
            [v.claim(of=""), v.volume("any", of=""), v.volume("own", of="", on="b", claimRef=v.ref("data"))],
            "b",
            "",
        ),
        ([v.claim(volumeName="pv"), v.volume("pv", on="b", phase=None)], "b", ""),
        ([v.claim(volumeName="pv"), v.volume("pv", "1Mi")], "unbound immediate", "does not suit claim"),
        ([v.claim(volumeName="pv")], "a", "which is not among the inputs"),
        ([v.claim(of="standard"), v.storage_class(waits=False, zones=["z3"])], "c", "made at once"),
        ([v.claim(of="standard", phase="Pending"), v.storage_class(waits=False)], "unbound immediate", ""),
    ],
)
def test_claims_that_need_no_pod_are_bound_first(simulate, objects, outcome, note):
    pods, notes = simulate(*objects, v.user())
    assert pods["pod"] == outcome or (len(outcome) > 1 and outcome in pods["pod"])
    assert note in notes and bool(note) == bool(notes)


def test_a_volume_that_a_claim_names_goes_to_no_other(simulate):
    pods, _ = simulate(
        v.LOCAL, v.volume("pv", on="a"), v.claim(), v.claim("named", volumeName="pv"), v.user()
    )
    assert "didn't find available persistent volumes" in pods["pod"]


@pytest.mark.parametrize(
    ("manifest", "field"),
    [
        (v.claim(size="lots"), "spec.resources.requests.storage"),
        (v.claim(accessModes=["RWO"]), "spec.accessModes[0]"),
        (v.storage_class(volumeBindingMode="Later"), "volumeBindingMode"),
        (v.volume("pv", nodeAffinity=v.within(b.expression("a", "Is"))), "spec.nodeAffinity.required"),
        (b.pod(volumes=[v.ephemeral(size="lots")]), "spec.volumes[0].ephemeral.volumeClaimTemplate.spec"),
        (b.pod(volumes=[{"name": "x", "ephemeral": {}}]), "volumeClaimTemplate is required"),
        (
            stateful_set(1, selector={"matchExpressions": [b.expression("a", "In")]}),
            "volumeClaimTemplates[0]",
        ),
        (
            v.capacity("c", "1Gi", None, nodeTopology={"matchExpressions": [b.expression("a", "In")]}),
            "nodeTopology",
        ),
    ],
)
def test_bad_input_names_the_field(cranesched, write, manifest, field):
    result = cranesched("simulate", write(manifest))
    assert result.status == 2
    assert field in result.err

"""Volumes from the choice to the Binding, and inside gangs and preemption."""

import pytest

from cranesched.framework.steps import WaitUntil, Write
from cranesched.scheduler.decisions import Placement
from testkit import builders as b
from testkit import volumes as v
from testkit.core import Core, convert
from testkit.gangs import gang

NODES = [b.node("a", zone="z1"), b.node("b", zone="z1"), b.node("c", zone="z2")]


def at(version):
    return {"resourceVersion": str(version)}


def writes(placement):
    return {s.path.rpartition("/")[2]: s.patch for s in placement.steps if isinstance(s, Write)}


def wait_of(placement):
    return next(step for step in placement.steps if isinstance(step, WaitUntil))


def chosen(decisions):
    return sorted(name for d in decisions if isinstance(d, Placement) for name in writes(d))


def test_the_smallest_volume_is_claimed_and_the_pod_waits_for_both_objects():
    sizes = {"tiny": "1Mi", "large": "9Gi", "snug": "2Gi"}
    core = Core(
        *NODES,
        v.LOCAL,
        *(v.volume(name, size, on="c", metadata=at(7)) for name, size in sizes.items()),
        v.claim(),
        v.user(),
        profile=b.with_args(VolumeBinding={"bindTimeoutSeconds": 42, "shape": [{"utilization": 0}]}),
    )
    (placement,) = core.run()
    ref = v.ref("data", uid="data", apiVersion="v1", kind="PersistentVolumeClaim")
    marks = at(7) | {"annotations": {"pv.kubernetes.io/bound-by-controller": "yes"}}
    assert writes(placement) == {"snug": {"metadata": marks, "spec": {"claimRef": ref}}}
    wait = wait_of(placement)
    assert wait.timeout_s == 42
    core.apply(v.bound_claim("data", "snug"))
    assert (wait.is_met(), wait.failure()) == (False, None)
    core.apply(v.volume("snug", "2Gi", on="c", claimRef=ref))
    assert wait.is_met()


def test_a_bound_claim_needs_only_the_binding():
    (placement,) = Core(*NODES, *v.bound(), v.user()).run()
    assert len(placement.steps) == 1


@pytest.mark.parametrize(
    ("changed", "deleted", "cause"),
    [
        ([v.volume("pv", on="a", claimRef=v.ref("rival", uid="r"))], [], 'ClaimRef got reset for pv "pv"'),
        ([v.volume("pv", on="a", metadata=at(9))], [], 'ClaimRef got reset for pv "pv"'),
        (v.bound(on="b"), [], 'pv "pv-data" node affinity doesn\'t match node "a"'),
        ([v.claim(metadata={"uid": "successor"})], [], 'persistentvolumeclaim "data" was deleted'),
        ([], [v.volume("pv")], 'persistentvolume "pv" not found'),
        ([], [NODES[0]], 'node "a" not found'),
    ],
)
def test_the_wait_is_given_up_when_it_cannot_end_well(changed, deleted, cause):
    core = Core(*NODES, v.LOCAL, v.volume("pv", on="a", metadata=at(7)), v.claim(), v.user())
    wait = wait_of(*core.run())
    assert wait.failure() is None
    core.apply(*changed)
    core.delete(*deleted)
    assert not wait.is_met()
    assert wait.failure() == f'running PreBind plugin "VolumeBinding": binding volumes: {cause}'


def test_a_pod_tries_every_node_in_turn_while_its_provisioner_gives_up():
    core = Core(*NODES, v.storage_class(), v.claim(of="standard", metadata=at(0)), v.user())
    tried = []
    for version in range(0, 8, 2):
        (placement,) = core.run(after_s=20)
        tried.append(placement.pod.node_name)
        selected = {v.SELECTED_NODE: tried[-1]}
        assert writes(placement) == {"data": {"metadata": at(version) | {"annotations": selected}}}
        core.apply(v.claim(of="standard", annotations=selected, metadata=at(version + 1)))
        assert wait_of(placement).failure() is None
        core.apply(v.claim(of="standard", metadata=at(version + 2)))
        assert wait_of(placement).failure().endswith('provisioning failed for PVC "data"')
        core.engine.undo(placement, "failed", core.now_s)
    assert tried == ["a", "b", "c", "a"]


def test_a_burst_shares_out_the_volumes_and_an_undone_choice_is_free_again():
    core = Core(*NODES, v.LOCAL, v.volume("pv1", zone="z1"), v.volume("pv2", zone="z1"))
    core.apply(*(m for name in "xyz" for m in (v.claim(name), v.user(name, name))))
    decisions = core.run()
    assert chosen(decisions) == ["pv1", "pv2"]
    assert "didn't find available persistent volumes" in core.messages["z"]
    core.delete(v.user("x", "x"))
    assert chosen(core.run(after_s=20)) == ["pv1"]
    assert "z" in core.placed


def test_a_write_that_landed_after_all_is_followed_and_not_repeated():
    core = Core(*NODES, v.LOCAL, v.volume("pv1", on="a"), v.volume("pv2", on="c"), v.claim(), v.user())
    (first,) = core.run()
    core.engine.undo(first, "no answer", core.now_s)
    core.apply(v.volume("pv1", on="a", claimRef=v.ref("data", uid="data")), b.pod("busy", "3", on="a"))
    (second,) = core.run(after_s=20)
    assert (second.pod.node_name, writes(second)) == ("a", {})


@pytest.mark.parametrize(
    ("objects", "nodes"),
    [
        ([v.LOCAL, v.claim(), v.volume("pv1", zone="z1"), v.volume("pv2", zone="z2")], {"a", "b"}),
        ([v.storage_class(), v.claim(of="standard")], {"a"}),
    ],
)
def test_pods_that_share_a_claim_follow_the_first_choice(objects, nodes):
    core = Core(*NODES, *objects, *(v.user(name) for name in "xyz"))
    first, *others = core.run()
    assert set(core.placed.values()) == nodes
    assert [len(writes(placement)) for placement in (first, *others)] == [1, 0, 0]
    assert wait_of(others[0]).failure() is None
    core.engine.undo(first, "refused", core.now_s)
    assert "has given up" in wait_of(others[0]).failure()


def test_a_gang_takes_a_volume_for_each_member_or_none():
    members = [gang("g", 1, 3, first=index, volumes=v.mounts(f"c{index}"))[0] for index in range(3)]
    claims = [v.claim(f"c{index}") for index in range(3)]
    core = Core(*NODES, v.LOCAL, *claims, v.volume("pv1", on="a"), v.volume("pv2", on="a"), *members)
    assert chosen(core.run()) == []
    assert core.feasible(v.user("probe", "c0", "c1")) == ["a"]
    core.apply(v.volume("pv3", on="c"))
    assert chosen(core.run(after_s=20)) == ["pv1", "pv2", "pv3"]


def test_the_holder_of_a_claim_for_one_pod_is_preempted():
    holder, bystander = v.user("holder", on="b"), b.pod("bystander", on="b")
    core = Core(*NODES, *v.bound(modes=["ReadWriteOncePod"]), holder, bystander, v.user("urgent", priority=9))
    assert core.settle().evicted == ["holder"]
    assert "urgent" in core.running


def test_only_a_pod_whose_disk_would_come_free_is_preempted_for_the_attach_limit():
    residents = [v.user("x1", "x", on="a", priority=1), v.user("x2", "x", on="a", priority=20)]
    core = Core(NODES[0], v.csi_node("a", 2), *v.bound(), *v.bound("x"), *v.bound("y"), *residents)
    core.apply(v.user("y", "y", on="a", priority=2), b.pod("plain", on="a"), v.user("urgent", priority=9))
    assert core.settle().evicted == ["y"]
    assert core.running["urgent"] == "a"


def test_pods_are_preempted_only_where_there_is_a_volume():
    full = [b.pod(f"on-{name}", "4", on=name) for name in "abc"]
    core = Core(*NODES, *full, v.LOCAL, v.volume("pv", on="c"), v.claim(), v.user(cpu="1", priority=9))
    assert core.settle().evicted == ["on-c"]
    assert core.running["pod"] == "c"


def test_a_running_pod_can_be_tried_elsewhere_in_a_trial():
    running = v.user(on="a")
    core = Core(*NODES, v.csi_node("a", 1), *v.bound(modes=["ReadWriteOncePod"], zone="z1"), running)
    assert core.feasible(running) == []
    with core.cluster.transaction():
        core.cluster.remove_pod(convert(running)[1].uid)
        assert core.feasible(running) == ["a", "b"]
    assert core.feasible(running) == []

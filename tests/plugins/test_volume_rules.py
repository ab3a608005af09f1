"""Which nodes each volume rule lets through."""

import json

import pytest

from testkit import builders as b
from testkit import volumes as v
from testkit.cases.random_storage import BETA_ZONE, EBS
from testkit.core import Core
from testkit.gangs import gang, slots

NODES = [b.node("a", zone="z1"), b.node("b", zone="z2"), b.node("c")]
AFFINITY = "node(s) didn't match PersistentVolume's node affinity"
NO_VOLUME = "node(s) didn't find available persistent volumes to bind"
NO_ROOM = "node(s) did not have enough free storage"
IMMEDIATE = "pod has unbound immediate PersistentVolumeClaims"
TOO_MANY = "node(s) exceed max volume count"
DISK_TYPE = "node.csi.alibabacloud.com/disktype."
TOPOLOGY = "csi.alibabacloud.com/volume-topology"


def judge(objects, pod=None, nodes=NODES):
    core, pod = Core(*nodes, v.LOCAL, *objects), pod or v.user()
    return "".join(core.feasible(pod)), core.reasons(pod)


@pytest.mark.parametrize(
    ("objects", "pod", "message"),
    [
        ([], v.user(), 'persistentvolumeclaim "data" not found'),
        ([v.claim(of="unknown")], v.user(), IMMEDIATE),
        ([v.claim(of="now"), v.storage_class("now", waits=False)], v.user(), IMMEDIATE),
        ([v.claim(volumeName="pv"), v.volume("pv")], v.user(), IMMEDIATE),
        ([v.claim(metadata=b.TERMINATING)], v.user(), 'persistentvolumeclaim "data" is being deleted'),
        ([v.bound_claim("data", "pv")], v.user(), 'persistentvolume "pv" not found'),
        (
            [v.bound_claim("data", "pv", phase="Lost")],
            v.user(),
            'bound to non-existent persistentvolume "pv"',
        ),
        ([], b.pod(volumes=[v.ephemeral()]), 'to create the persistentvolumeclaim "pod-scratch"'),
        (
            [v.claim("pod-scratch", metadata=v.owned_by_pod("pod", "earlier"))],
            b.pod(volumes=[v.ephemeral()]),
            "PVC default/pod-scratch was not created for pod default/pod (pod is not owner)",
        ),
        (
            v.bound(metadata={"annotations": {TOPOLOGY: "{"}}),
            v.user(),
            f'persistentvolume "pv-data": metadata.annotations[{TOPOLOGY}]: must be a node selector',
        ),
        (
            [v.claim(selector={"matchExpressions": [b.expression("a", "In")]})],
            v.user(),
            'persistentvolumeclaim "data": spec.selector.matchExpressions[0].values',
        ),
    ],
)
def test_an_unusable_claim_stops_only_its_own_pod(objects, pod, message):
    core = Core(*NODES, v.LOCAL, *objects, *v.bound("sound"), pod, v.user("other", "sound"))
    core.run()
    assert message in core.messages["pod"]
    assert list(core.placed) == ["other"]


def test_a_missing_claim_is_not_overlooked_without_pre_filter():
    core = Core(*NODES, v.user(), profile={"plugins": {"preFilter": {"disabled": [{"name": "*"}]}}})
    core.run()
    assert '3 persistentvolumeclaim "data" not found' in core.messages["pod"]


def test_a_bound_volume_keeps_its_pod_within_its_affinity():
    assert judge(v.bound(zone="z2")) == ("b", {AFFINITY: 2})
    assert judge(v.bound()) == ("abc", {})
    both = [*v.bound(zone="z2"), *v.bound("logs", on="a")]
    assert judge(both, v.user("pod", "data", "logs")) == ("", {AFFINITY: 3})


@pytest.mark.parametrize(
    ("labels", "feasible"),
    [
        ({b.ZONE: "z1"}, "ac"),
        ({b.ZONE: "z1__z2"}, "abc"),
        ({BETA_ZONE: "z2"}, "bc"),
        ({b.ZONE: "z1", "topology.kubernetes.io/region": "r"}, "c"),
        ({b.ZONE: "z3____z4"}, "abc"),
    ],
)
def test_zone_labels_bind_only_nodes_that_have_some(labels, feasible):
    found, reasons = judge(v.bound(metadata={"labels": labels}))
    assert found == feasible
    assert set(reasons) <= {"node(s) had no available volume zone"}


@pytest.mark.parametrize(
    ("of_volume", "of_claim", "suits"),
    [
        ({}, {}, True),
        ({"size": "1Gi"}, {"size": "1025Mi"}, False),
        ({"of": "other"}, {}, False),
        ({}, {"of": "other", "annotations": {"volume.beta.kubernetes.io/storage-class": "local"}}, True),
        ({"phase": "Released"}, {}, False),
        ({"metadata": b.TERMINATING}, {}, False),
        ({"volumeMode": "Block"}, {}, False),
        ({"volumeAttributesClassName": "gold"}, {}, False),
        ({}, {"accessModes": ["ReadWriteOnce", "ReadOnlyMany"]}, False),
        ({"metadata": {"labels": {"a": "1"}}}, {"selector": {"matchLabels": {"a": "1"}}}, True),
        ({"metadata": {"labels": {"a": "2"}}}, {"selector": {"matchLabels": {"a": "1"}}}, False),
        ({"claimRef": v.ref("another")}, {}, False),
        ({"claimRef": v.ref("data", uid="earlier")}, {}, False),
        ({"claimRef": v.ref("data")}, {"selector": {"matchLabels": {"a": "1"}}}, True),
        ({"claimRef": v.ref("data"), "size": "1Mi"}, {}, False),
    ],
)
def test_what_a_static_volume_must_offer(of_volume, of_claim, suits):
    found = judge([v.volume("pv", on="b", **of_volume), v.claim(**of_claim)])
    assert found == (("b", {NO_VOLUME: 2}) if suits else ("", {NO_VOLUME: 3}))


def test_a_volume_that_names_the_claim_rules_out_the_others():
    assert judge([v.volume("own", on="a", claimRef=v.ref("data")), v.volume("any"), v.claim()])[0] == "a"


def test_two_claims_of_a_pod_need_two_volumes():
    objects = [
        v.claim(),
        v.claim("logs"),
        v.volume("a1", on="a"),
        v.volume("b1", on="b"),
        v.volume("z", zone="z2"),
    ]
    assert judge(objects, v.user("pod", "data", "logs"))[0] == "b"


@pytest.mark.parametrize(
    ("objects", "feasible", "reasons"),
    [
        ([v.storage_class()], "abc", {}),
        ([v.storage_class(zones=["z2"])], "b", {NO_VOLUME: 2}),
        ([v.storage_class(zones=["z2"]), v.volume("pv", of="standard", on="c")], "bc", {NO_VOLUME: 1}),
        ([v.storage_class(), v.csi_driver(publishes=False)], "abc", {}),
        ([v.storage_class(zones=["z2"]), v.csi_driver()], "", {NO_VOLUME: 2, NO_ROOM: 1}),
        (
            [
                v.storage_class(),
                v.csi_driver(),
                v.capacity("enough", "5Gi", {b.ZONE: "z1"}),
                v.capacity("in-pieces", "50Gi", {b.ZONE: "z2"}, maximumVolumeSize="4Gi"),
                v.capacity("nowhere", "50Gi", None),
                v.capacity("another-class", "50Gi", {}, of="other"),
            ],
            "a",
            {NO_ROOM: 2},
        ),
    ],
)
def test_where_a_volume_can_be_made(objects, feasible, reasons):
    assert judge([*objects, v.claim(size="5Gi", of="standard")]) == (feasible, reasons)


def test_a_selected_node_is_the_only_one():
    claim = v.claim(of="standard", annotations={v.SELECTED_NODE: "c"})
    assert judge([v.storage_class(), claim, v.volume("pv", of="standard")]) == ("c", {NO_VOLUME: 2})


TYPED_NODES = [
    b.node("a", labels={f"{DISK_TYPE}cloud_essd": "available"}),
    b.node("b", labels={f"{DISK_TYPE}cloud_ssd": "available"}),
    b.node("c"),
]


@pytest.mark.parametrize(
    ("listed", "feasible", "reasons"),
    [
        ("cloud_essd", "ac", {"node(s) didn't support disk type cloud_essd": 1}),
        ("cloud_auto, cloud_ssd", "bc", {"node(s) didn't support disk type cloud_auto or cloud_ssd": 1}),
        ("available", "abc", {}),
        ("", "abc", {}),
    ],
)
def test_a_new_cloud_disk_needs_a_node_that_takes_its_type(listed, feasible, reasons):
    disks = v.storage_class(provisioner="diskplugin.csi.alibabacloud.com", parameters={"type": listed})
    assert judge([disks, v.claim(of="standard")], nodes=TYPED_NODES) == (feasible, reasons)
    other = disks | {"provisioner": v.DRIVER}
    assert judge([other, v.claim(of="standard")], nodes=TYPED_NODES) == ("abc", {})


def test_an_existing_cloud_disk_needs_a_node_that_takes_its_type():
    terms = v.within(b.expression(f"{DISK_TYPE}cloud_essd", "In", "available"))["required"]
    metadata = {"annotations": {TOPOLOGY: json.dumps(terms)}}
    found = judge(v.bound(metadata=metadata), nodes=TYPED_NODES)
    assert found == ("a", {"node(s) didn't support disk type cloud_essd": 2})
    assert judge([v.volume("pv", metadata=metadata), v.claim()], nodes=TYPED_NODES)[0] == "a"


def disk(kind, **fields):
    return [{"name": "disk", kind: fields}]


@pytest.mark.parametrize(
    ("kind", "one", "other", "clash"),
    [
        ("awsElasticBlockStore", {"volumeID": "1", "readOnly": True}, {}, True),
        ("awsElasticBlockStore", {"volumeID": "1"}, {"volumeID": "2"}, False),
        ("gcePersistentDisk", {"pdName": "1", "readOnly": True}, {}, False),
        ("gcePersistentDisk", {"pdName": "1", "readOnly": True}, {"readOnly": False}, True),
        ("iscsi", {"iqn": "1"}, {"readOnly": True}, True),
        ("rbd", {"monitors": ["m", "n"], "image": "1"}, {"monitors": ["n"], "pool": "rbd"}, True),
        ("rbd", {"monitors": ["m"], "image": "1"}, {"monitors": ["n"]}, False),
    ],
)
def test_inline_disks_that_clash(kind, one, other, clash):
    found = judge(
        [b.pod("first", on="a", volumes=disk(kind, **one))], b.pod(volumes=disk(kind, **one | other))
    )
    assert found == (("bc", {"node(s) had no available disk": 1}) if clash else ("abc", {}))


@pytest.mark.parametrize(("mode", "feasible"), [("ReadWriteOncePod", ""), ("ReadWriteOnce", "abc")])
def test_a_claim_for_one_pod(mode, feasible):
    assert judge([*v.bound(modes=[mode]), v.user("first", on="a")])[0] == feasible


@pytest.mark.parametrize(
    ("objects", "fits"),
    [
        ([], True),
        ([*v.bound("x"), v.user("x", "x", on="a")], False),
        ([*v.bound("x"), v.user("x", "x", on="b")], True),
        ([*v.bound("x", on="a"), v.user("x", "x", on="a")], True),
        ([v.storage_class(), v.claim("x", of="standard"), v.user("x", "x", on="a")], False),
        ([*v.bound("x"), v.attachment("pv-x", "a")], False),
        ([*v.bound("x"), v.user("x", "x", "data", on="a")], True),
        ([*v.bound("x"), v.user("x", "x", on="a"), v.attachment("pv-x", "a"), v.csi_node("a", 2)], True),
        ([*v.bound("x"), v.user("x", "x", on="a"), v.csi_node("a", None)], True),
    ],
)
def test_attach_limits(objects, fits):
    assert judge([*v.bound(), v.csi_node("a", 1), *objects]) == (
        ("abc", {}) if fits else ("bc", {TOO_MANY: 1})
    )


def test_in_tree_disks_count_under_their_csi_driver():
    old = v.bound(csi=None, awsElasticBlockStore={"volumeID": "aws://z1/vol-1"})
    objects = [*old, v.csi_node("a", **{EBS: 1}), v.user("first", on="a")]
    assert judge(objects, b.pod(volumes=disk("awsElasticBlockStore", volumeID="vol-1")))[0] == "abc"
    assert judge(objects, b.pod(volumes=disk("awsElasticBlockStore", volumeID="vol-2")))[0] == "bc"


@pytest.mark.parametrize(("mode", "count"), [("ReadWriteMany", 2), ("ReadWriteOnce", 0)])
def test_a_gang_that_shares_a_new_claim_may_span_nodes_if_the_volume_can(mode, count):
    shared = v.claim(of="standard", accessModes=[mode])
    core = Core(*slots(4), v.storage_class(), shared, *gang("job", 2, volumes=v.mounts("data")))
    core.run()
    assert len(set(core.placed.values())) == count


@pytest.mark.parametrize(
    "storage",
    [
        [v.LOCAL, v.claim(), v.volume("on-a", on="a"), v.volume("on-b", on="b")],
        [v.storage_class(), v.claim(of="standard")],
    ],
)
def test_a_gang_that_shares_a_claim_goes_where_it_all_fits(storage):
    core = Core(
        b.node("a", "3", "64Gi"), b.node("b", "8", "8Gi"), b.pod("old", "3500m", "7Gi", on="b"), *storage
    )
    core.apply(*gang("job", 2, cpu="2", volumes=v.mounts("data")))
    core.run()
    assert core.placed == {"job-0": "b", "job-1": "b"}

"""The real kube-scheduler places pods with random volumes, and we replay each attempt on the same state."""

import pytest

from cranesched.api.storage import kinds
from cranesched.sandbox.api import object_path
from testkit import builders as b
from testkit import volumes as v
from testkit.cases.random_storage import RandomStorage
from testkit.core import Core
from testkit.live.cluster import stored_objects
from testkit.live.reference import attempts_of_kube_scheduler, compare, without_preemption

RANDOM_PODS = 260
# It chooses no volumes, so all that changes between its attempts is which pods are on which nodes.
_ONLY_FILTERS = {point: {"disabled": [{"name": "VolumeBinding"}]} for point in ("reserve", "preBind")}
PROFILE = without_preemption({"plugins": _ONLY_FILTERS})
MESSAGES = (
    "no available disk",
    "ReadWriteOncePod",
    "exceed max volume count",
    "no available volume zone",
    "PersistentVolume's node affinity",
    "find available persistent volumes",
    "enough free storage",
    "unbound immediate",
    'persistentvolumeclaim "absent" not found',
    "waiting for ephemeral volume controller",
    "pod is not owner",
    "is being deleted",
    'bound to non-existent persistentvolume "gone"',
    "bound to non-existent pv(s)",
)
KINDS = (
    kinds.CLAIM,
    kinds.VOLUME,
    kinds.CLASS,
    kinds.CSI_NODE,
    kinds.CSI_DRIVER,
    kinds.CAPACITY,
    kinds.ATTACHMENT,
)


@pytest.mark.parametrize("seed", [0, 1])
def test_we_agree_with_kube_scheduler_on_feasible_nodes_and_messages(plane, api, seed):
    storage = RandomStorage(seed)
    _create(api, list(storage.everything()))
    api.create_all([storage.pod(f"pod-{index}") for index in range(RANDOM_PODS)])
    _create_rare_cases(api)
    stored = stored_objects(api) + [
        item | {"kind": k.name, "apiVersion": k.api_version} for k in KINDS for item in api.items(k.path())
    ]
    waiting = {m["metadata"]["name"]: m for m in stored if m["kind"] == "Pod"}
    core = Core(*(m for m in stored if m["kind"] != "Pod"), profile=PROFILE)

    attempts = attempts_of_kube_scheduler(plane, PROFILE)

    for attempt in attempts:
        manifest = waiting[attempt.pod]
        compare(core, manifest, attempt)
        if attempt.node:
            core.apply(manifest | {"spec": manifest["spec"] | {"nodeName": attempt.node}})
    assert {attempt.pod for attempt in attempts} == set(waiting)
    # Agreement means little unless every rule had its say, and many pods were placed all the same.
    said = " ".join(attempt.message or "" for attempt in attempts)
    assert [message for message in MESSAGES if message not in said] == []
    assert sum(bool(attempt.node) for attempt in attempts) > RANDOM_PODS // 4


def _create(api, manifests):
    api.create_all(manifests)
    for manifest in manifests:
        if manifest.get("status", {}).get("phase"):
            api.merge(f"{object_path(manifest)}/status", {"status": manifest["status"]})


def _create_rare_cases(api):
    """Those that chance, and kube-scheduler's random ties, might leave out."""
    names = ("early", "owner", "stranger", "bereft")
    uids = {name: api.create(b.pod(name, volumes=[v.ephemeral()]))["metadata"]["uid"] for name in names}
    dying = v.claim("dying", metadata={"finalizers": ["example.com/keep"]})
    target = {"targetPortal": "127.0.0.1:3260", "iqn": "iqn.2001-04.com.example:contested", "lun": 0}
    pinned = {"volumes": [{"name": "disk", "iscsi": target}], "nodeSelector": {b.HOST: "node-0"}}
    _create(
        api,
        [
            *(b.pod(f"rival-{index}", **pinned) for index in range(2)),
            *v.bound("single", modes=["ReadWriteOncePod"]),
            *(v.user(f"single-{index}", "single") for index in range(2)),
            v.claim("huge", "1Ti", of="measured"),
            v.user("greedy", "huge"),
            v.claim("owner-scratch", of="zonal", metadata=v.owned_by_pod("owner", uids["owner"])),
            v.claim("stranger-scratch", metadata=v.owned_by_pod("stranger", "an-earlier-pod")),
            v.bound_claim("bereft-scratch", "gone", metadata=v.owned_by_pod("bereft", uids["bereft"])),
            v.bound_claim("lost", "gone", phase="Lost"),
            dying,
            v.user("late", "dying"),
            v.user("unlucky", "lost"),
        ],
    )
    api.delete(object_path(dying))

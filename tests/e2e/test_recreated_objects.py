"""The real API server must refuse a patch that was meant for an earlier object of the same name."""

import pytest

from cranesched.sandbox.api import object_path
from testkit.builders import node, pod
from testkit.load import node_policy
from testkit.policies import pool_node, resource_policy, unit
from testkit.waiting import eventually


def recreate_before_first_patch(api, proxy, path, successor):
    """Returns the successor's versions: as created, and as it is when the next patch arrives."""
    versions = []

    def fault(method, target):
        if method == "PATCH" and target.startswith(f"{path}/status"):
            if not versions:
                api.delete(path, gracePeriodSeconds=0)
                api.create(successor)
            versions.append(api.get(path)["metadata"]["resourceVersion"])

    proxy.fault = fault
    return versions


@pytest.mark.parametrize(
    ("others", "manifest"),
    [
        ([node_policy("watermark", target={"cpu": 50})], node("a")),
        ([], pod()),
        ([pool_node("a")], resource_policy(unit("a"))),
    ],
    ids=["a node's annotations", "a pod's condition", "a policy's status"],
)
def test_a_patch_does_not_land_on_a_successor(plane, api, crds, proxy, others, manifest):
    api.create_all([*others, manifest])
    versions = recreate_before_first_patch(api, proxy, object_path(manifest), manifest)
    plane.start_cranesched(proxy.flag, "--leader-elect=false")
    eventually(lambda: len(versions) > 1)
    assert versions[0] == versions[1]

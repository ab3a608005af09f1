"""With only the rights of kube-scheduler."""

from pathlib import Path

import yaml

from cranesched.sandbox.processes import free_ports
from testkit.builders import pod
from testkit.gangs import POD_GROUP_LABEL, pod_group
from testkit.live.cluster import account_with, await_bound, await_condition, await_log, metric_of
from testkit.policies import pool_node, resource_policy, unit
from testkit.waiting import eventually

POLICIES = "resourcepolicies.scheduling.alibabacloud.com"
GROUPS = "podgroups.scheduling.x-k8s.io"


def test_a_crd_that_may_not_be_read_is_told_from_an_absent_one(plane, api):
    def flag(resource):
        return metric_of(plane, port, f'cranesched_watch_forbidden{{resource="{resource}"}}')

    (port,) = free_ports(1)
    kubeconfig = plane.write_kubeconfig(
        "stock", {"token": account_with(api, "stock", "system:kube-scheduler")}
    )
    api.create_all([pool_node("a"), pool_node("b")])
    scheduler = plane.start_cranesched(
        f"--kubeconfig={kubeconfig}",
        "--leader-elect=false",
        f"--secure-port={port}",
        "--bind-address=127.0.0.1",
    )
    await_log(scheduler, "list and watch deployments.apps")
    assert (flag("resourcepolicies"), POLICIES in scheduler.log()) == (0, False)

    for name in (POLICIES, GROUPS):
        api.create_crd(yaml.safe_load(Path(f"crds/{name}.yaml").read_text()))
        await_log(scheduler, f"list and watch {name}")
    assert [flag(name) for name in ("resourcepolicies", GROUPS, "placementpolicies")] == [1, 1, 0]
    for manifest in (
        resource_policy(unit("b")),
        pod_group("g", 1),
        pod("member", labels={POD_GROUP_LABEL: "g"}),
    ):
        api.create(manifest)
    await_condition(api, "member", f"lacks the right to list and watch {GROUPS}")

    role = "/apis/rbac.authorization.k8s.io/v1/clusterroles/system:kube-scheduler"
    rules = [
        {"apiGroups": [group], "resources": [plural], "verbs": ["list", "watch"]}
        for plural, _, group in (name.partition(".") for name in (POLICIES, GROUPS))
    ]
    api.merge(role, {"rules": api.get(role)["rules"] + rules})
    eventually(lambda: flag("resourcepolicies") == flag(GROUPS) == 0)
    api.create(pod("later"))
    assert await_bound(api)["later"] == "b"

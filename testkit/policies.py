"""Policies, and the nodes and pods that go with them."""

from collections import Counter

from testkit import builders as b

COST, MARK = "controller.kubernetes.io/pod-deletion-cost", "cranesched.io/deletion-cost"


def created(second):
    return {"creationTimestamp": f"1970-01-01T00:{second // 60:02}:{second % 60:02}Z"}


def placement_policy(*groups, name="policy", metadata=None, **spec):
    return {
        "apiVersion": "scheduling.crane.io/v1alpha1",
        "kind": "PlacementPolicy",
        "metadata": {"name": name, **(metadata or {})},
        "spec": {"nodeGroups": list(groups), **spec},
    }


def group(pool, priority=0, **fields):
    terms = [{"matchExpressions": [b.expression("pool", "In", pool)]}]
    return {"name": pool, "priority": priority, "nodeSelectorTerms": terms, **fields}


def resource_policy(*units, name="policy", metadata=None, when=None, timeout="15m", **spec):
    if when:
        spec["whenTryNextUnits"] = {"policy": when, "timeout": timeout}
    return {
        "apiVersion": "scheduling.alibabacloud.com/v1alpha1",
        "kind": "ResourcePolicy",
        "metadata": {"name": name, "namespace": "default", **(metadata or {})},
        "spec": {"units": list(units), **spec},
    }


def unit(pool, **fields):
    return {"resource": "ecs", "nodeSelector": {"pool": pool}, **fields}


def pool_node(name, cpu="4", **fields):
    """Its pool is the first letter of its name."""
    return b.node(name, cpu, **fields | {"labels": {"pool": name[0], **fields.get("labels", {})}})


def virtual_node(name="virtual", **fields):
    taints = [b.taint("virtual-kubelet.io/provider", value="alibabacloud"), *fields.pop("taints", ())]
    labels = {"type": "virtual-kubelet", **fields.pop("labels", {})}
    return b.node(name, "1000", "4000Gi", labels=labels, taints=taints, **fields)


def replicas(count, owner="web-1", cpu="1", *, first=0, metadata=None, **fields):
    app, _, revision = owner.rpartition("-")
    fields = {"labels": {"app": app, "pod-template-hash": revision}} | fields
    metadata = b.owned_by("ReplicaSet", owner) | (metadata or {})
    return [
        b.pod(f"{owner}-{index:03}", cpu, metadata=metadata, **fields)
        for index in range(first, first + count)
    ]


def by_pool(nodes):
    """Counts node names by their first letter."""
    return dict(Counter(name and name[0] for name in nodes))

"""Quota trees."""

from testkit import builders as b

LABEL = "quota.scheduling.alibabacloud.com/name"
LEAVES = ("a1", "a2", "b1", "b2")
# ACK's worked example: the pods running in each leaf after each leaf's five pods have come.
WORKED_TABLE = [[4], [4, 4], [3, 3, 2], [2, 2, 2, 2]]


def quota(name, *children, **fields):
    return {"name": name, "children": list(children), **fields}


def attributes(**given):
    """`flavors` is ACK's key. The others get our prefix."""
    return {
        "resourceflavors" if key == "flavors" else f"cranesched.io/{key.replace('_', '-')}": value
        for key, value in given.items()
    }


def leaf(name, floor=None, ceiling=None, **given):
    """For the namespace of its name. A bare number is CPUs."""
    floor, ceiling = (
        {"cpu": amount} if isinstance(amount, int) else amount or {} for amount in (floor, ceiling)
    )
    return quota(name, min=floor, max=ceiling, namespaces=[name]) | (
        {"attributes": attributes(**given)} if given else {}
    )


def tree(root, *, name="tree", metadata=None):
    return {
        "apiVersion": "scheduling.sigs.k8s.io/v1beta1",
        "kind": "ElasticQuotaTree",
        "metadata": {"name": name, "namespace": "kube-system", **(metadata or {})},
        "spec": {"root": root},
    }


def flat(*children, **root):
    return tree(quota("root", *children, **root))


def flavor(name, version="v1beta1", **spec):
    """By default, of the nodes whose label `model` has its name."""
    return {
        "apiVersion": f"kueue.x-k8s.io/{version}",
        "kind": "ResourceFlavor",
        "metadata": {"name": name},
        "spec": {"nodeLabels": {"model": name}} | spec,
    }


def quota_args(**args):
    return b.with_args(ElasticQuotaTree=args)


def worked_tree():
    parents = [
        quota(p, leaf(f"{p}1", 10, 20), leaf(f"{p}2", 10, 20), min={"cpu": 20}, max={"cpu": 40}) for p in "ab"
    ]
    return tree(quota("root", *parents, min={"cpu": 40}, max={"cpu": 40}))


def jobs(namespace, count, cpu="1", *, first=0, **fields):
    return [
        b.pod(f"{namespace}-{index}", cpu, namespace=namespace, **fields)
        for index in range(first, first + count)
    ]

"""The quotas' use, for the tree's status and for explanations."""

from collections import Counter
from typing import Any

from cranesched.api.kinds import Ref
from cranesched.api.pod import Pod
from cranesched.api.quantity import format_amount, is_accounted
from cranesched.api.requests import Amounts
from cranesched.framework.descriptions import QuotaStatus
from cranesched.plugins.quota.api import QUOTA_TREE, TREE_NAMESPACE, Quota
from cranesched.plugins.quota.state import QuotaManager


def tree_statuses(manager: QuotaManager) -> dict[Ref, dict[str, Any]]:
    cluster, in_force = manager.cluster, manager.source
    statuses = {}
    for found in cluster.store.objects(QUOTA_TREE).values():
        warnings = found.spec.warnings()
        ignored = f"it has no effect: only the oldest tree in {TREE_NAMESPACE} does"
        status = _status(manager, warnings) if found is in_force else {"root": None, "warnings": [ignored]}
        statuses[Ref(QUOTA_TREE, found.namespace, found.name, found.uid)] = status
    return statuses


def _status(manager: QuotaManager, warnings: list[str]) -> dict[str, Any]:
    tracker = manager.cluster.resources
    tree, used = manager.tree, manager.used
    assert tree
    pending: Counter[tuple[Quota, str]] = Counter()
    for shape, count in manager.cluster.pending.by_shape.items():
        leaf = manager.leaf_of(shape)
        for quota in leaf.path if leaf else ():
            for resource in tree.resources:
                pending[quota, resource] += count * shape.requests.get(resource, 0)

    def usage(quota: Quota) -> dict[str, Any]:
        return {
            "name": quota.name,
            "namespaces": list(quota.namespaces),
            "used": {name: format_amount(name, used[quota, name]) for name in tree.resources},
            "request": {
                name: format_amount(name, used[quota, name] + pending[quota, name]) for name in tree.resources
            },
            "children": [usage(child) for child in quota.children],
        }

    for resource, floor in tree.root.min.items():
        is_real = is_accounted(resource) and not resource.startswith("kube-queue/")
        if is_real and floor > tracker.allocatable[tracker.column(resource)].sum(dtype=float):
            warnings.append(f"{tree.root.name}: its min of {resource} is more than the cluster has")
    return {"root": usage(tree.root), "warnings": warnings}


def quota_statuses(manager: QuotaManager, pod: Pod) -> tuple[QuotaStatus, ...]:
    leaf, used = manager.leaf_of(pod.shape), manager.used
    return tuple(
        QuotaStatus(
            quota.name,
            _quantities(quota.min),
            _quantities(quota.max),
            _quantities({resource: used[quota, resource] for resource in quota.min | quota.max}),
        )
        for quota in (leaf.path if leaf else ())
    )


def _quantities(amounts: Amounts) -> dict[str, str]:
    return {resource: format_amount(resource, amount) for resource, amount in amounts.items()}

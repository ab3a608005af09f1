"""What goes into the tree's status."""

from collections import Counter
from typing import Any

from cranesched.api import kinds
from cranesched.api.kinds import Ref
from cranesched.api.quantity import format_amount, is_accounted
from cranesched.plugins.quota.resolver import TREE_NAMESPACE
from cranesched.plugins.quota.tree import Quota
from cranesched.scheduler.engine import Engine


def tree_statuses(engine: Engine) -> dict[Ref, dict[str, Any]]:
    accounts, cluster = engine.accounts, engine.cluster
    accounts.refresh()
    if accounts.plugin is None:
        return {}
    in_force = accounts.plugin.in_force()
    statuses = {}
    for found in cluster.store.objects(kinds.QUOTA_TREE).values():
        warnings = found.spec.warnings()
        ignored = f"it has no effect: only the oldest tree in {TREE_NAMESPACE} does"
        status = _status(engine, warnings) if found is in_force else {"root": None, "warnings": [ignored]}
        statuses[Ref(kinds.QUOTA_TREE, found.namespace, found.name, found.uid)] = status
    return statuses


def _status(engine: Engine, warnings: list[str]) -> dict[str, Any]:
    accounts, tracker = engine.accounts, engine.cluster.resources
    tree, used = accounts.tree, accounts.tracker.used
    assert tree
    pending: Counter[tuple[Quota, str]] = Counter()
    for shape, count in engine.cluster.pending.by_shape.items():
        leaf = accounts.leaf_of(shape)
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

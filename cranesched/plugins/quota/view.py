"""The dashboard's list of quotas, from the root down."""

from typing import Any

from cranesched.api.quantity import CPU, format_amount
from cranesched.framework.handle import SchedulerView
from cranesched.framework.window import Window
from cranesched.plugins.quota.api import Quota
from cranesched.plugins.quota.state import QuotaManager


def quota_list(engine: SchedulerView, window: Window) -> dict[str, Any]:
    """A quota that matches is shown with its ancestors."""
    manager = engine.shared(QuotaManager)
    tree, used = manager.tree, manager.used
    if tree is None:
        return {"total": 0, "quotas": []}
    matches = window.matching(tree.root.walk(), lambda quota: " ".join((quota.name, *quota.namespaces)))
    wanted = {quota for match in matches for quota in match.path}
    quotas = [quota for quota in tree.root.walk() if quota in wanted]

    def resources(quota: Quota) -> list[str]:
        """At least one, so that every quota has a row."""
        own = [name for name in tree.resources if name in quota.min | quota.max or used[quota, name]]
        return own or tree.resources[:1] or [CPU]

    def line(quota: Quota, resource: str) -> dict[str, Any]:
        amounts = {
            "min": quota.min.get(resource),
            "used": used[quota, resource],
            "max": quota.max.get(resource),
        }
        texts = {key: None if one is None else format_amount(resource, one) for key, one in amounts.items()}
        return {"resource": resource, "amounts": amounts, "texts": texts}

    return {
        "total": len(quotas),
        "quotas": [
            {
                "name": quota.name,
                "depth": len(quota.path) - 1,
                "namespaces": quota.namespaces,
                "lines": [line(quota, resource) for resource in resources(quota)],
            }
            for quota in quotas[: window.limit]
        ],
    }

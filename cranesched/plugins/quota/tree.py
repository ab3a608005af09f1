"""A quota tree, compiled."""

from collections.abc import Iterator
from dataclasses import dataclass

from cranesched.api.crds.base import amounts_of
from cranesched.api.requests import Amounts
from cranesched.plugins.quota.api import FLAVORS, QuotaSpec

QUOTA_LABELS = ("quota.scheduling.alibabacloud.com/name", "quota.scheduling.koordinator.sh/name")


@dataclass(eq=False, slots=True)
class Quota:
    name: str
    min: Amounts
    max: Amounts
    namespaces: tuple[str, ...]
    has_flavors: bool
    # Itself, then its ancestors.
    path: tuple["Quota", ...] = ()
    children: tuple["Quota", ...] = ()

    def walk(self) -> Iterator["Quota"]:
        yield self
        for child in self.children:
            yield from child.walk()

    def apart_from(self, other: "Quota") -> list["Quota"]:
        """Its path, up to where the other's joins it. What passes between the two changes only these."""
        return [quota for quota in self.path if quota not in other.path]


class QuotaTree:
    def __init__(self, root: QuotaSpec) -> None:
        self.root = _compile(root, None)
        self.by_name = {quota.name: quota for quota in self.root.walk()}
        self.by_namespace = {namespace: quota for quota in self.root.walk() for namespace in quota.namespaces}
        self.resources = sorted(
            {resource for quota in self.root.walk() for resource in quota.min | quota.max}
        )


def _compile(spec: QuotaSpec, parent: Quota | None) -> Quota:
    has_flavors = bool(spec.attributes.get(FLAVORS, "").strip() or (parent and parent.has_flavors))
    quota = Quota(spec.name, amounts_of(spec.min), amounts_of(spec.max), spec.namespaces, has_flavors)
    quota.path = (quota, *(parent.path if parent else ()))
    quota.children = tuple(_compile(child, quota) for child in spec.children)
    # A parent is owed at least what its children are, even where its own min says less or nothing.
    for resource in {resource for child in quota.children for resource in child.min}:
        owed = sum(child.min.get(resource, 0) for child in quota.children)
        quota.min[resource] = max(quota.min.get(resource, 0), owed)
    return quota

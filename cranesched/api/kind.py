"""A kind of API object, and how it becomes a model value."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from cranesched.api import wire


@dataclass(frozen=True, eq=False)
class Kind:
    name: str
    api_version: str
    plural: str
    wire_type: type[wire.Object]
    convert: Callable[[Any], Any]
    namespaced: bool = True
    field_selector: str = ""
    # If the cluster lacks it or we may not read it, its feature is off.
    is_optional: bool = False
    # If set, only this namespace's objects are read.
    only_namespace: str = ""

    @property
    def label(self) -> str:
        """Tells its watch from every other."""
        if self.name == "FinishedPod":
            return "finishedpods"
        return (
            f"{self.plural}.{self.api_version.partition('/')[0]}" if self.name == "PodGroup" else self.plural
        )

    def path(self, namespace: str = "") -> str:
        root = f"/apis/{self.api_version}" if "/" in self.api_version else f"/api/{self.api_version}"
        return f"{root}/namespaces/{namespace}/{self.plural}" if namespace else f"{root}/{self.plural}"

"""The nodes on which a provisioner has given up, for each claim that still has no volume."""

from typing import Any

from cranesched.api.kind import Kind
from cranesched.api.storage import kinds
from cranesched.api.storage.claim import ClaimKey
from cranesched.cache.nodes import NodeTable
from cranesched.cache.tracker import Tracker

_REMEMBERED = 256


class ProvisioningFailures(Tracker):
    """Remembers where provisioning failed, so that other nodes rank first. A restart forgets it."""

    reads = (kinds.CLAIM,)

    def __init__(self, nodes: NodeTable) -> None:
        super().__init__(nodes)
        # The latest last.
        self.node_names: dict[ClaimKey, list[str]] = {}
        self._selected: dict[ClaimKey, str] = {}

    def object_changed(self, kind: Kind, key: tuple[str, str], value: Any | None) -> None:
        before = self._selected.pop(key, None)
        if value is None or value.volume_name:
            self.node_names.pop(key, None)
        elif value.selected_node:
            self._selected[key] = value.selected_node
        elif before:
            self.node_names[key] = [*self.node_names.get(key, ()), before][-_REMEMBERED:]

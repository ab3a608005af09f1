"""The webhook's answer to a write of a node's status. It changes only allocatable, and its record of that."""

from typing import Any

import msgspec

from cranesched.api import wire
from cranesched.api.errors import InputError
from cranesched.api.quantity import MAX_AMOUNT, format_amount
from cranesched.cache.cluster import Cluster
from cranesched.plugins.load.api.amplification import amounts_in, amplified, ratio_of, raw_amounts
from cranesched.plugins.load.api.annotations import AMPLIFIED, KOORDINATOR_RAW
from cranesched.plugins.load.api.report import RESOURCES

JsonPatch = list[dict[str, Any]]
_RECORD_PATH = f"/metadata/annotations/{AMPLIFIED.replace('/', '~1')}"


def amplifying_patch(new: msgspec.Raw, old: msgspec.Raw, cluster: Cluster | None) -> JsonPatch:
    """`cluster` is None while we do not know all pods. A node that cannot be read is left as it is."""
    try:
        return _patch(
            msgspec.json.decode(new, type=wire.Node), msgspec.json.decode(old, type=wire.Node), cluster
        )
    except (msgspec.DecodeError, RecursionError, InputError):
        return []


def _patch(node: wire.Node, before: wire.Node, cluster: Cluster | None) -> JsonPatch:
    annotations, shown = node.metadata.annotations, amounts_in(node.status.allocatable)
    capacity, raw = amounts_in(node.status.capacity), raw_amounts(shown, annotations)
    # A figure above capacity has been amplified already: by another hook, or by us if the record was lost.
    if KOORDINATOR_RAW in annotations or any(raw[name] > capacity.get(name, MAX_AMOUNT) for name in raw):
        return []
    needed, row = (
        dict.fromkeys(RESOURCES, MAX_AMOUNT),
        cluster.nodes.row_of.get(node.metadata.name) if cluster else None,
    )
    # Until the scheduler has seen a lower ratio, it may still be binding pods by the old one.
    if cluster and row is not None:
        views = (annotations, before.metadata.annotations, cluster.nodes[row].annotations)
        settled = [name for name in RESOURCES if len({ratio_of(view, name) for view in views}) == 1]
        needed |= cluster.resources.amounts_requested(settled, row)
    allocatable, record = amplified(shown, annotations, needed)
    patch: JsonPatch = [
        {"op": "add", "path": f"/status/allocatable/{name}", "value": format_amount(name, amount)}
        for name, amount in allocatable.items()
        if amount != shown[name]
    ]
    if record != annotations.get(AMPLIFIED):
        patch.append(
            {"op": "add", "path": _RECORD_PATH, "value": record}
            if record
            else {"op": "remove", "path": _RECORD_PATH}
        )
    return patch

"""Which annotations each node should have, and which nodes have to pass through the webhook again."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from cranesched.api.embedded import compact_json, read_embedded
from cranesched.api.errors import InputError
from cranesched.api.kinds import Ref
from cranesched.api.node import Node
from cranesched.framework.handle import SchedulerView
from cranesched.plugins.load.api.amplification import amplified, ratio_of
from cranesched.plugins.load.api.annotations import AMPLIFIED, EVICT, EXPANSION, REPLACED, TARGET
from cranesched.plugins.load.api.node_resource_policy import NODE_RESOURCE_POLICY, NodePolicy
from cranesched.plugins.load.api.report import RESOURCES
from cranesched.plugins.load.dynamic_ratios import next_ratios
from cranesched.plugins.load.needs import load_needs, load_plugin
from cranesched.plugins.load.state import LoadTracker

# None removes an annotation. An empty patch still takes the node through the webhook.
Patch = dict[str, str | None]
_REPEAT_S = 30.0


class _Sent(NamedTuple):
    # The node as the patch found it, and the allocatable that was wanted.
    annotations: Mapping[str, str]
    figures: object
    patch: Patch
    at_s: float


class NodePolicyController:
    """Works out the node patches that apply each ClusterNodeResourcePolicy, and its status."""

    def __init__(self, engine: SchedulerView) -> None:
        self._engine, self._cluster = engine, engine.cluster
        needs = load_needs(engine)
        self._is_measured = needs is not None
        self._pass_s = max(needs.source.window / 5, needs.source.interval) if needs else math.inf
        self._passed_at_s = -math.inf
        # By node and resource.
        self._dynamic: dict[str, dict[str, float]] = {}
        # Set while no node waits for a write to show, or for its pods to leave.
        self._settled_epoch: int | None = None
        self._sent: dict[str, _Sent] = {}
        self._applies_to: Counter[tuple[str, str]] = Counter()

    def has_work(self, now_s: float) -> bool:
        nodes, is_pass_due = self._cluster.nodes, self._dynamic and now_s >= self._passed_at_s + self._pass_s
        if self._settled_epoch == self._cluster.epoch and not is_pass_due:
            return False
        self._settled_epoch = self._cluster.epoch
        ours = (
            key in nodes[row].annotations for row in nodes.row_of.values() for key in (REPLACED, AMPLIFIED)
        )
        return bool(self._cluster.store.objects(NODE_RESOURCE_POLICY)) or any(ours)

    def patches(self, now_s: float) -> Iterator[tuple[str, Patch | None]]:
        """Each node, with None if it needs no write. The cluster may change between two of them."""
        nodes, load = self._cluster.nodes, self._cluster.tracker(LoadTracker)
        self._engine.refresh(now_s)
        if now_s >= self._passed_at_s + self._pass_s or not self._dynamic:
            self._step_ratios(load, now_s)
        self._sent = {name: sent for name, sent in self._sent.items() if name in nodes.row_of}
        counts: Counter[tuple[str, str]] = Counter()
        for name in list(nodes.row_of):
            if node := nodes.get(name):
                wanted = self._wanted(node, policy := load.policy_of(node))
                if policy:
                    is_asked = any(ratio_of(node.annotations, resource) > 1 for resource in RESOURCES)
                    state = "amplified" if AMPLIFIED in node.annotations else "asked" if is_asked else "plain"
                    counts.update([(policy.name, "all"), (policy.name, state)])
                yield name, self._patch(node, wanted, now_s)
        self._applies_to = counts

    def statuses(self) -> dict[Ref, dict[str, Any]]:
        """As of the last `patches`."""
        policies: list[NodePolicy] = list(self._cluster.store.objects(NODE_RESOURCE_POLICY).values())
        return {
            Ref(NODE_RESOURCE_POLICY, "", policy.name, policy.uid): {
                "nodes": self._applies_to[policy.name, "all"],
                "amplifiedNodes": self._applies_to[policy.name, "amplified"],
                "warnings": [*policy.spec.warnings(), *self._warnings(policy)],
            }
            for policy in policies
        }

    def _warnings(self, policy: NodePolicy) -> Iterator[str]:
        if not self._applies_to[policy.name, "all"]:
            yield "it selects no node, or only nodes that a newer policy selects too"
        if self._applies_to[policy.name, "asked"]:
            yield "some of its nodes have a ratio but are not amplified; is the nodes/status webhook on?"
        if policy.spec.is_dynamic and not self._is_measured:
            yield "auto needs load, and the scheduler has no load source"
        if any(key.startswith(TARGET) for key in policy.spec.watermarks) and not load_plugin(self._engine):
            yield "targetLoadThreshold keeps no pod away, since load-aware scheduling is off"

    def _step_ratios(self, load: LoadTracker, now_s: float) -> None:
        policies: list[NodePolicy] = list(self._cluster.store.objects(NODE_RESOURCE_POLICY).values())
        self._dynamic, nodes = {}, self._cluster.nodes
        if self._is_measured and any(policy.spec.is_dynamic for policy in policies):
            self._passed_at_s, current = now_s, np.ones_like(load.machine)
            for row in nodes.row_of.values():
                current[:, row] = [ratio_of(nodes[row].annotations, resource) for resource in RESOURCES]
            ratios = next_ratios(self._engine, current, now_s).T.tolist()
            self._dynamic = {
                name: dict(zip(RESOURCES, ratios[row], strict=True)) for name, row in nodes.row_of.items()
            }

    def _wanted(self, node: Node, policy: NodePolicy | None) -> dict[str, str]:
        if policy is None:
            return {}
        ratios = policy.spec.ratios
        if policy.spec.is_dynamic:
            found = self._dynamic.get(node.name, {})
            ratios = {
                name: min(found.get(name) or ratio_of(node.annotations, name), top)
                for name, top in ratios.items()
            }
        return policy.spec.watermarks | {EXPANSION + name: f"{ratio:.4g}" for name, ratio in ratios.items()}

    def _patch(self, node: Node, wanted: dict[str, str], now_s: float) -> Patch | None:
        annotations, resources = node.annotations, self._cluster.resources
        if not (wanted or REPLACED in annotations or AMPLIFIED in annotations):
            return None
        patch, row = _changes(annotations, wanted), self._cluster.nodes.row_of[node.name]
        goal = amplified(node.shown, annotations, resources.amounts_requested(RESOURCES, row))
        if not patch and goal.allocatable == node.shown:
            if any(node.allocatable[resource] < amount for resource, amount in node.shown.items()):
                self._settled_epoch = None
            if goal.record or AMPLIFIED not in annotations:
                self._sent.pop(node.name, None)
                return None
            patch = {AMPLIFIED: None}
        figures, sent = (node.shown, goal.allocatable), self._sent.get(node.name)
        if sent and sent.annotations == annotations:
            # A patch that we have yet to see may hold what the next one would have to take back.
            is_awaited = now_s < sent.at_s + _REPEAT_S and (
                bool(sent.patch) or (not patch and sent.figures == figures)
            )
            has_no_webhook = not (patch or sent.patch or AMPLIFIED in annotations)
            if has_no_webhook:
                return None
            if is_awaited:
                self._settled_epoch = None
                return None
        self._settled_epoch = None
        self._sent[node.name] = _Sent(annotations, figures, patch, now_s)
        return patch


def _changes(annotations: Mapping[str, str], wanted: Mapping[str, str]) -> Patch:
    """What a policy overwrites is remembered on the node, and put back when the policy lets go of it."""
    replaced = _replaced(annotations.get(REPLACED, ""))
    record = {key: replaced.get(key, annotations.get(key)) or "" for key in sorted(wanted)}
    goal = replaced | dict(wanted) | {REPLACED: compact_json(record) if record else None}
    return {key: text for key, text in goal.items() if annotations.get(key) != text}


@lru_cache(maxsize=256)
def _replaced(record: str) -> Patch:
    """Only a policy's own keys count, since a node may write its annotations itself."""
    with suppress(InputError):
        found = read_embedded(dict[str, str], record, field=REPLACED) or {}
        return {
            key: text or None for key, text in found.items() if key.startswith((TARGET, EVICT, EXPANSION))
        }
    return {}

"""Drives the engine with manifests."""

import msgspec

from cranesched.engine.decisions import Placement, Rejection, parts_of
from cranesched.engine.engine import Engine
from cranesched.model import kinds
from cranesched.model.config import config_from_documents
from cranesched.model.kinds import Ref
from cranesched.plugins.registry import PLUGINS
from testkit.builders import configuration


def convert(manifest):
    """The reference and the model value. The UID defaults to the name."""
    kind = kinds.kind_of(manifest["kind"], manifest["apiVersion"])
    metadata = {"uid": manifest["metadata"]["name"]} | manifest["metadata"]
    ref = Ref(kind, metadata.get("namespace", ""), metadata["name"], metadata["uid"])
    return ref, kind.convert(msgspec.convert(manifest | {"metadata": metadata}, kind.wire_type))


class Core:
    def __init__(self, *manifests, profile=None, config=None, companions=(), plugins=PLUGINS):
        config = config_from_documents([config or configuration(profile or {}), *companions])
        self.engine = Engine(config, plugins=plugins)
        self.cluster = self.engine.cluster
        self.now_s = 0.0
        # By pod name.
        self.placed = {}
        self.messages = {}
        self.nominated = {}
        self.causes = {}
        self.evicted = []
        self.apply(*manifests)

    def apply(self, *manifests):
        for manifest in manifests:
            self.engine.observe(*convert(manifest), self.now_s)

    def delete(self, *manifests):
        for manifest in manifests:
            self.engine.observe(convert(manifest)[0], None, self.now_s)

    def run(self, *, after_s=0.0):
        """Every decision that is due."""
        self.now_s += after_s
        decisions = [
            part for found in iter(lambda: self.engine.decide(self.now_s), None) for part in parts_of(found)
        ]
        for decision in decisions:
            if isinstance(decision, Placement):
                self.placed[decision.pod.name] = decision.pod.node_name
                self.messages.pop(decision.pod.name, None)
            elif isinstance(decision, Rejection):
                self.messages |= {pod.name: decision.verdict.message for pod in decision.pods}
                self.nominated |= {pod.name: decision.verdict.nominated_node_name for pod in decision.pods}
                self.causes |= {pod.name: decision.verdict.reason for pod in decision.pods}
                self.evicted += [victim.name for victim in decision.victims]
        return decisions

    def plan(self, manifest):
        _, pod = convert(manifest)
        return self.engine.cycle.plan(pod.shape, self.engine.profile_of(pod))

    def feasible(self, manifest):
        return self._names(self._feasible_rows(manifest))

    def reasons(self, manifest):
        return dict(self.plan(manifest).screen(self.cluster.nodes.rows).reason_counts())

    def scores(self, manifest):
        """Weighted, by plugin and then by feasible node."""
        rows = self._feasible_rows(manifest)
        return {
            plugin: dict(zip(self._names(rows), scores.tolist(), strict=True))
            for plugin, scores in self.plan(manifest).scores(rows).items()
        }

    def _feasible_rows(self, manifest):
        plan, rows = self.plan(manifest), self.cluster.nodes.rows
        return rows[:0] if plan.refusal else plan.screen(rows).feasible

    def _names(self, rows):
        return [self.cluster.nodes[row].name for row in rows]

"""The engine with a world around it, in which bindings land and victims leave."""

from collections import Counter
from itertools import count

from cranesched.engine.decisions import Placement
from cranesched.model import kinds
from cranesched.model.gang import FinishedMember
from cranesched.model.kinds import Ref
from testkit.core import Core, convert
from testkit.gangs import on_node


class World(Core):
    def __init__(self, *manifests, replaces_victims=False, **options):
        # Pods, by name, as last applied.
        self.pods = {}
        self._replaces_victims = replaces_victims
        self._serial = count()
        super().__init__(*manifests, **options)

    def apply(self, *manifests):
        self.pods |= {m["metadata"]["name"]: m for m in manifests if m["kind"] == "Pod"}
        super().apply(*manifests)

    def remove(self, *names):
        self.delete(*map(self.pods.pop, names))

    def succeed(self, name):
        ref, pod = convert(self.pods[name])
        self.remove(name)
        self.engine.observe(
            Ref(kinds.FINISHED_POD, *ref[1:]), FinishedMember(pod.shape.gang.key, True), self.now_s
        )

    def step(self, after_s=0.0):
        decisions = self.run(after_s=after_s)
        for decision in decisions:
            if isinstance(decision, Placement):
                self.bind(decision)
        for victim in (victim for decision in decisions for victim in getattr(decision, "victims", ())):
            manifest = self.pods[victim.name]
            self.remove(victim.name)
            if self._replaces_victims:
                metadata = manifest["metadata"] | {"name": f"{victim.name}-again{next(self._serial)}"}
                self.apply(on_node(manifest, "") | {"metadata": metadata})
        return decisions

    def bind(self, placement):
        manifest = on_node(self.pods[placement.pod.name], placement.pod.node_name)
        annotations = manifest["metadata"].get("annotations", {}) | placement.steps[-1].stamped(
            next(self._serial)
        )
        self.apply(manifest | {"metadata": manifest["metadata"] | {"annotations": annotations}})

    def settle(self):
        """Runs until a whole backoff passes with no placement or eviction."""
        for _ in range(200):
            decisions = self.step() + self.step(10)
            if not any(isinstance(d, Placement) or getattr(d, "victims", ()) for d in decisions):
                return self
        raise AssertionError("it does not settle")

    @property
    def running(self):
        return {name: m["spec"]["nodeName"] for name, m in self.pods.items() if m["spec"].get("nodeName")}

    def counts(self):
        """Running pods, by the first part of their names."""
        return dict(Counter(name.partition("-")[0] for name in self.running))

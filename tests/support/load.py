"""Load, and the policies that go by it."""

from cranesched.model.kinds import Ref
from cranesched.model.load.objects import LOAD
from cranesched.model.load.report import AVERAGE, METRICS, NEWEST, Report
from tests.support import builders as b
from tests.support.core import Core

EXPIRY_S = 180


def source(**fields):
    return {"kind": "LoadSource", **fields}


def descheduler(**fields):
    return {"kind": "Descheduler", **fields}


def node_policy(name="policy", *, ratios=None, target=None, evict=None, pool=None, metadata=None, **settings):
    if ratios:
        settings["staticResourceExpansion"] = {"ratios": ratios}
    for field, percents in (("targetLoadThreshold", target), ("evictLoadThreshold", evict)):
        if percents:
            settings[field] = {"percents": percents}
    selector = {"nodeSelector": {"matchLabels": {"pool": pool}}} if pool else {}
    return {
        "apiVersion": "scheduling.crane.io/v1alpha1",
        "kind": "ClusterNodeResourcePolicy",
        "metadata": {"name": name, **(metadata or {})},
        "spec": {"template": {"spec": settings}, **selector},
    }


def annotated(manifest, annotations):
    return manifest | {"metadata": manifest["metadata"] | {"annotations": annotations}}


class Loaded(Core):
    """The core with load-aware scheduling on."""

    def __init__(self, *manifests, companions=(), **args):
        super().__init__(profile=b.with_args(LoadAwareScheduling=args), companions=companions)
        self.now_s = 10_000.0
        self.apply(*manifests)

    def report(self, percents, *, pods=None, **others):
        """By node: its CPU, or its CPU and memory. `others` are the same for further statistics."""
        report = Report(are_shares=True, pods=pods or {}, lifetimes_s=dict.fromkeys(METRICS, EXPIRY_S))
        for statistic, by_node in ({NEWEST: percents, AVERAGE: percents} | others).items():
            for name, given in by_node.items():
                both = given if isinstance(given, tuple) else (given, 0)
                report.put(name, statistic, [percent / 100 for percent in both], self.now_s)
        self.engine.observe(Ref(LOAD, "", "", ""), report, self.now_s)
        self.engine.refresh(self.now_s)
        return self

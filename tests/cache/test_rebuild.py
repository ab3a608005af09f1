"""However the state came about, it equals one built from scratch."""

from hypothesis import given, settings
from hypothesis import strategies as st

from cranesched.api import kinds
from cranesched.api.quantity import CPU, EPHEMERAL_STORAGE, MEMORY, PODS
from cranesched.api.requests import PADDED
from cranesched.plugins.pools.state import PoolTracker
from testkit import builders as b
from testkit.cases.random_cluster import APPS, GPU, HUGE_PAGES, NAMESPACES, RandomCluster
from testkit.core import Core, convert
from testkit.policies import placement_policy, resource_policy

RESOURCES = (CPU, MEMORY, PODS, EPHEMERAL_STORAGE, GPU, HUGE_PAGES, *PADDED.values())
ACTIONS = (
    "node",
    "node",
    "pod",
    "pod",
    "pod",
    "terminate",
    "delete",
    "surroundings",
    "policy",
    "transaction",
    "look",
)


class History:
    def __init__(self, seed):
        # More nodes than the table starts with, so that it grows.
        self.cluster = RandomCluster(seed, node_count=22)
        self.random = self.cluster.random
        self.core = Core()
        self.objects = {}
        self.probes = [self.cluster.pod(f"probe-{index}") for index in range(10)]
        for manifest in self.cluster.surroundings():
            self.put(manifest)
        for _ in range(20):
            self.node()

    def put(self, manifest):
        ref, _ = convert(manifest)
        self.objects[ref.uid if ref.kind is kinds.POD else ref] = manifest
        self.core.apply(manifest)

    def node(self):
        self.put(self.cluster.node(self.random.choice(self.cluster.node_names)))

    def pod(self):
        self.put(self._any_pod())

    def terminate(self):
        manifest = self._any_pod()
        self.put(manifest | {"metadata": manifest["metadata"] | b.TERMINATING})

    def delete(self):
        self.core.delete(self.objects.pop(self.random.choice(list(self.objects))))

    def surroundings(self):
        name = self.random.choice(list(NAMESPACES))
        self.put(b.namespace(name, team=self.random.choice("ab")))
        self.put(b.service("front", {"app": self.random.choice(APPS)}, name))

    def policy(self):
        def zone(name, priority):
            term = {"matchExpressions": [b.expression(b.ZONE, "In", name)]}
            return {"name": name, "priority": priority, "nodeSelectorTerms": [term]}

        groups = [zone(name, self.random.randrange(3)) for name in self.random.sample("abc", 2)]
        self.put(placement_policy(*groups, name=self.random.choice("pq")))
        units = [
            {"nodeSelector": {"disk": "ssd"}, "maxResources": {"cpu": "9"}},
            {"podLabels": {"tier": "1"}},
        ]
        self.put(
            resource_policy(*units, selector={"app": self.random.choice(APPS)}, metadata={"namespace": "red"})
        )

    def transaction(self, depth=0):
        state = self.core.cluster
        with state.transaction() as transaction:
            for _ in range(self.random.randrange(6)):
                if state.pods and self.random.random() < 0.5:
                    state.remove_pod(self.random.choice(list(state.pods)))
                else:
                    state.add_pod(convert(self._any_pod())[1])
            self.look()
            if depth < 2 and self.random.random() < 0.5:
                self.transaction(depth + 1)
            if depth and self.random.random() < 0.5:
                transaction.commit()

    def look(self):
        """Fills caches, which then have to follow later changes."""
        view(self.core, self.probes)

    def _any_pod(self):
        name = f"pod-{self.random.randrange(30)}"
        return self.cluster.pod(name, on=self.random.choice(self.cluster.node_names))


def view(core, probes):
    state, ledger = core.cluster, core.cluster.resources
    amounts = {
        (name, resource): (ledger.allocatable[column, row], ledger.requested[column, row])
        for name, row in state.nodes.row_of.items()
        for resource in RESOURCES
        for column in [ledger.column(resource)]
    }
    verdicts = [(core.reasons(probe), core.feasible(probe) and core.scores(probe)) for probe in probes]
    core.refresh()
    pools = state.tracker(PoolTracker)
    counts = [
        {(order and order.source, *rest): count for (order, *rest), count in counter.items()}
        for counter in (pools.running, pools.terminating, pools.used, pools.in_zone)
    ]
    return state.pods, amounts, verdicts, counts


@settings(max_examples=80, derandomize=True, deadline=None, database=None)
@given(seed=st.integers(0, 2**32), actions=st.lists(st.sampled_from(ACTIONS), min_size=20, max_size=60))
def test_state_equals_one_built_from_scratch(seed, actions):
    history = History(seed)
    history.look()
    for action in actions:
        getattr(history, action)()
    manifests = list(history.objects.values())
    history.random.shuffle(manifests)
    assert view(history.core, history.probes) == view(Core(*manifests), history.probes)

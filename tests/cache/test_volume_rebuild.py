"""However the volume ledgers came about, they equal ones built from scratch."""

from collections import Counter

import pytest

from cranesched.plugins.volumes.api import VolumeAllocation
from cranesched.plugins.volumes.state.attachments import Attachments
from cranesched.scheduler.decisions import Placement
from testkit import volumes as v
from testkit.cases.random_storage import CLASSES, EBS, GCE, MEASURED, RandomStorage
from testkit.core import Core, convert, exceptions_in


class History:
    def __init__(self, seed):
        # More nodes than the table starts with, so that it grows.
        self.storage = RandomStorage(seed, node_count=24, claim_count=40)
        self.random = self.storage.random
        self.core, self.objects = Core(), {}
        self.probes = [self.storage.pod(f"probe-{index}") for index in range(30)]
        self.with_allocation = 0
        later = self.storage.node_names[14:]
        self.put(*(m for m in self.storage.everything() if m["metadata"]["name"] not in later))

    def put(self, *manifests):
        self.objects |= {convert(manifest)[0]: manifest for manifest in manifests}
        self.core.apply(*manifests)

    def step(self):
        storage, pick = self.storage, self.random.choice
        node, number = pick(storage.node_names), self.random.randrange(25)
        actions = [
            lambda: self.put(storage.node(node)),
            lambda: self.put(storage.csi_node(node)),
            lambda: self.put(storage.capacity(f"capacity-{number % 8}")),
            lambda: self.put(storage.attachment(f"attachment-{number}")),
            lambda: self.put(storage.static_volume(f"static-{number}")),
            lambda: self.put(*storage.claim(pick(storage.claim_names))),
            lambda: self.put(pick(CLASSES) | {"provisioner": pick([v.DRIVER, MEASURED, v.NO_PROVISIONER])}),
            lambda: self.put(storage.pod(f"running-{number}", on=node)),
            lambda: self.core.delete(self.objects.pop(pick(list(self.objects)))),
            lambda: self.schedule(storage.pod(f"new-{self.random.random()}")),
            lambda: self.schedule(storage.pod(f"new-{self.random.random()}")),
            self.abandon,
            self.transaction,
            lambda: self.view(self.core, self.random.sample(self.probes, 3)),
        ]
        pick(actions)()

    def schedule(self, manifest):
        self.core.apply(manifest)
        decisions = self.core.run()
        assert exceptions_in(decisions) == []
        if not any(isinstance(decision, Placement) for decision in decisions):
            self.core.delete(manifest)
        self.with_allocation += any(
            isinstance(d, Placement) and d.pod.allocation(VolumeAllocation) for d in decisions
        )

    def abandon(self):
        if assumed := self.assumed():
            self.core.delete(v.user(self.random.choice(assumed).name))

    def transaction(self):
        cluster = self.core.cluster
        with cluster.transaction():
            for uid in self.random.sample(sorted(cluster.pods), len(cluster.pods) // 2):
                cluster.remove_pod(uid)
            self.view(self.core, self.probes[:3])

    def assumed(self):
        return [
            pod for uid, pod in sorted(self.core.cluster.pods.items()) if self.core.engine.is_assumed(uid)
        ]

    def fresh(self):
        core = Core(*self.random.sample(list(self.objects.values()), len(self.objects)))
        for pod in self.assumed():
            core.cluster.add_pod(pod)
        return core

    def view(self, core, probes):
        ledger, row_of = core.cluster.tracker(Attachments), core.cluster.nodes.row_of
        drivers = (v.DRIVER, EBS, GCE, MEASURED, v.NO_PROVISIONER)
        room = {
            (name, driver): ledger.room(driver)[row] for name, row in row_of.items() for driver in drivers
        }
        grants = {
            (probe["metadata"]["name"], name): [
                a.choose(convert(probe)[1], row_of[name]).allocations for a in core.plan(probe).allocators
            ]
            for probe in probes
            for name in core.feasible(probe)
        }
        return room, grants, [core.reasons(probe) for probe in probes]


@pytest.mark.parametrize("seed", range(8))
def test_any_history_gives_the_state_of_a_fresh_start(seed):
    history = History(seed)
    for _ in range(4):
        for _ in range(100):
            history.step()
        assert history.view(history.core, history.probes) == history.view(history.fresh(), history.probes)
    assert history.with_allocation


@pytest.mark.parametrize("seed", range(4))
def test_no_volume_is_promised_to_two_claims_and_no_claim_two_volumes(seed):
    storage = RandomStorage(seed, claim_count=80)
    core = Core(*storage.everything(), *(storage.pod(f"pod-{index}") for index in range(200)))
    core.run()
    grants = filter(None, (pod.allocation(VolumeAllocation) for pod in core.cluster.pods.values()))
    pairs = {(pick.claim, pick.volume_name) for grant in grants for pick in grant.picks}
    assert set(Counter(claim for claim, _ in pairs).values()) == {1}
    assert set(Counter(volume for _, volume in pairs if volume).values()) == {1}

"""Policies of each kind, and the objects that never change."""

from collections.abc import Callable
from functools import partial
from random import Random

from testkit.checker.pods import GPU_MEMORY, Json
from testkit.checker.rules.volumes import LOCAL
from testkit.generator.manifest import DISK_DRIVER, NAMESPACES, POOLS, manifest, node_terms

# By name: the value, and whether it preempts.
PRIORITIES = {"low": (0, True), "middle": (10, True), "high": (100, True), "patient": (50, False)}


def preemption_policy(priority_class: str) -> str:
    return "PreemptLowerPriority" if PRIORITIES[priority_class][1] else "Never"


def fixtures() -> list[Json]:
    provisioners = {LOCAL: "kubernetes.io/no-provisioner", "disk": DISK_DRIVER}
    return [
        *(manifest("Namespace", name) for name in NAMESPACES),
        *(
            manifest("PriorityClass", name, value=value, preemptionPolicy=preemption_policy(name))
            for name, (value, _) in PRIORITIES.items()
        ),
        *(
            manifest("StorageClass", name, provisioner=provisioner, volumeBindingMode="WaitForFirstConsumer")
            for name, provisioner in provisioners.items()
        ),
        manifest("DeviceClass", "device", spec={}),
    ]


def placement_policy(random: Random) -> Json:
    groups = []
    for pool in random.sample(POOLS, 2):
        group = {"name": pool, "priority": random.randrange(3), "nodeSelectorTerms": node_terms("pool", pool)}
        group |= random.choice([{}, {"max": random.randint(1, 3)}, {"max": "50%"}])
        groups.append(group | ({"whenUnsatisfiable": "DoNotSchedule"} if random.random() < 0.2 else {}))
    spec = {"targets": {"namespaces": {"include": random.sample(NAMESPACES, 2)}}, "nodeGroups": groups}
    return manifest("PlacementPolicy", random.choice(("first", "second")), spec=spec)


def resource_policy(random: Random) -> Json:
    units = []
    for pool in random.sample(POOLS, random.randint(2, 3)):
        unit: Json = {"resource": "ecs", "nodeSelector": {"pool": pool}}
        unit |= random.choice([{}, {"max": random.randint(1, 4)}, {"maxResources": {"cpu": "4"}}])
        units.append(unit | ({"podLabels": {"unit": "marked"}} if random.random() < 0.3 else {}))
    spec = {
        "selector": {"tier": "pooled"},
        "units": units,
        "ignorePreviousPod": False,
        "ignoreTerminatingPod": random.random() < 0.5,
        "preemptPolicy": random.choice(("AfterAllUnits", "BeforeNextUnit")),
        "whenTryNextUnits": {
            "policy": random.choice(
                ("LackResourceOrExceedMax", "TimeoutOrExceedMax", "LackResourceAndNoTerminating")
            ),
            "timeout": "8s",
        },
    }
    return manifest("ResourcePolicy", "units", random.choice(NAMESPACES), spec=spec)


def quota_tree(random: Random, scale: int) -> Json:
    def quota(name: str, floor: int, ceiling: int, **fields: object) -> Json:
        shares = [{"cpu": str(cpus), GPU_MEMORY: str(4 * cpus)} for cpus in (scale * floor, scale * ceiling)]
        return {"name": name, "min": shares[0], "max": shares[1], **fields}

    floors = [random.choice((2, 6, 10)) for _ in range(3)]
    red, green, blue = (
        quota(name, floor, floor + random.choice((2, 8, 20)), namespaces=[name])
        for name, floor in zip(NAMESPACES, floors, strict=False)
    )
    warm = quota("warm", sum(floors[:2]), sum(floors[:2]) + random.choice((0, 8, 20)), children=[red, green])
    whole = sum(floors) + random.choice((0, 10, 30))
    root = quota("root", whole, whole, children=[warm, blue])
    return manifest("ElasticQuotaTree", "teams", "kube-system", spec={"root": root})


def node_policy(random: Random) -> Json:
    spec = {
        "nodeSelector": {"matchLabels": {"pool": random.choice(POOLS)}},
        "template": {"spec": {"targetLoadThreshold": {"percents": {"cpu": random.choice((40, 70))}}}},
    }
    return manifest("ClusterNodeResourcePolicy", "watermarks", spec=spec)


def makers(node_count: int) -> list[Callable[[Random], Json]]:
    return [
        placement_policy,
        resource_policy,
        partial(quota_tree, scale=max(node_count // 5, 1)),
        node_policy,
    ]

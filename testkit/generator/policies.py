"""Policies of each kind, and the objects that never change."""

from collections.abc import Callable
from functools import partial
from random import Random

from testkit.checker.pods import GPU_MEMORY, Json
from testkit.checker.rules.quotas import DEVICES, FLAVOR, FLAVORS, MAX_JOBS, MIN_RUNTIME, TREE, WEIGHT
from testkit.checker.rules.volumes import LOCAL
from testkit.checker.runtimes import MAX_RUNTIME
from testkit.generator.manifest import (
    DISK_DRIVER,
    NAMESPACES,
    POOLS,
    TAINT,
    ZONE,
    ZONES,
    manifest,
    node_terms,
)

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


def quota_tree(random: Random, scale: int, *, counts_devices: bool) -> Json:
    has_flavors = random.random() < 0.4

    def quota(name: str, floor: int, ceiling: int, **fields: object) -> Json:
        shares = [
            {"cpu": str(cpus), GPU_MEMORY: str(4 * cpus)}
            | ({DEVICES: str(cpus // 2)} if counts_devices else {})
            for cpus in (scale * floor, scale * ceiling)
        ]
        attributes = _attributes(random, scale) if name != "root" else {}
        if has_flavors and name != "root" and random.random() < 0.4:
            attributes[FLAVORS] = ",".join(random.sample(ZONES, random.choice((1, 1, 2))))
        return {"name": name, "min": shares[0], "max": shares[1], "attributes": attributes, **fields}

    floors = [random.choice((2, 2, 6, 10)) for _ in range(3)]
    red, green, blue = (
        quota(name, floor, floor + random.choice((2, 8, 20)), namespaces=[name])
        for name, floor in zip(NAMESPACES, floors, strict=False)
    )
    warm = quota("warm", sum(floors[:2]), sum(floors[:2]) + random.choice((0, 8, 20)), children=[red, green])
    whole = sum(floors) + random.choice((0, 10, 30))
    root = quota("root", whole, whole, children=[warm, blue])
    return manifest(TREE, "teams", "kube-system", spec={"root": root})


def stream_tree(random: Random, cpus: int) -> Json:
    """Few quotas have a min, since a job within one outranks all others."""

    def quota(name: str, floor: int, **fields: object) -> Json:
        attributes = {} if name == "root" else _attributes(random, 1)
        # A team of weight 0 may wait for ever, and nearly every job would overrun a short default limit.
        attributes |= {WEIGHT: "0.5"} if attributes.get(WEIGHT) == "0" else {}
        attributes |= {MAX_RUNTIME: "40s"} if MAX_RUNTIME in attributes else {}
        ceiling = cpus if name == "root" else random.choice((cpus, cpus, cpus - 4))
        shares = {"min": {"cpu": str(floor)}, "max": {"cpu": str(ceiling)}}
        return {"name": name, "attributes": attributes, **shares, **fields}

    floor = random.choice((0, 0, 0, 4))
    warm = quota("warm", 0, children=[quota(name, 0, namespaces=[name]) for name in ("red", "green")])
    root = quota("root", cpus, children=[warm, quota("blue", floor, namespaces=["blue"])])
    return manifest(TREE, "teams", "kube-system", spec={"root": root})


def _attributes(random: Random, scale: int) -> dict[str, str]:
    choices = {
        WEIGHT: (0.5, ("0", "0.5", "2", "3")),
        MAX_JOBS: (0.2, (str(2 * scale), str(4 * scale))),
        MAX_RUNTIME: (0.2, ("0s", "8s", "15s")),
        MIN_RUNTIME: (0.2, ("0s", "15s")),
    }
    return {key: random.choice(texts) for key, (chance, texts) in choices.items() if random.random() < chance}


def flavor(random: Random, zone: str = "") -> Json:
    zone = zone or random.choice(ZONES)
    tolerations = [{"key": TAINT, "operator": "Exists"}] * (random.random() < 0.3)
    return manifest(FLAVOR, zone, spec={"nodeLabels": {ZONE: zone}, "tolerations": tolerations})


def node_policy(random: Random) -> Json:
    spec = {
        "nodeSelector": {"matchLabels": {"pool": random.choice(POOLS)}},
        "template": {"spec": {"targetLoadThreshold": {"percents": {"cpu": random.choice((40, 70))}}}},
    }
    return manifest("ClusterNodeResourcePolicy", "watermarks", spec=spec)


def makers(node_count: int, *, counts_devices: bool) -> list[Callable[[Random], Json]]:
    return [
        placement_policy,
        resource_policy,
        partial(quota_tree, scale=max(node_count // 5, 1), counts_devices=counts_devices),
        node_policy,
        flavor,
    ]

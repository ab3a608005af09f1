"""Nodes, and what their agents report of them. A node's number settles its hardware."""

import json
from random import Random

from testkit.checker.pods import GPU_COUNT, GPU_MEMORY, WHOLE_GPU, Json
from testkit.checker.rules.volumes import LOCAL
from testkit.generator.manifest import (
    DEVICE_DRIVER,
    DISK_DRIVER,
    HOST,
    POOLS,
    ZONE,
    ZONES,
    manifest,
    node_terms,
)

_CARDS: tuple[Json, ...] = (
    {GPU_MEMORY: "32", GPU_COUNT: "2"},
    {},
    {GPU_MEMORY: "48", GPU_COUNT: "3"},
    {WHOLE_GPU: "4"},
)


def machine(random: Random, number: int) -> list[Json]:
    name = f"node-{number}"
    labels = {HOST: name, ZONE: ZONES[number % 3 % 2], "pool": random.choice(POOLS)}
    figures = size(random) | _CARDS[number % len(_CARDS)]
    driver = {"name": DISK_DRIVER, "nodeID": name, "allocatable": {"count": 1 + number % 2}}
    parts = [
        manifest(
            "Node",
            name,
            metadata={"labels": labels},
            spec={},
            status={"capacity": figures, "allocatable": figures},
        ),
        manifest("CSINode", name, spec={"drivers": [driver]}),
        *([cpu_topology(random, name)] if number % 3 != 2 else []),
        *([device_slice(random, name)] if number % 2 else []),
    ]
    random.shuffle(parts)
    return parts


def plain_node(number: int, cpus: int) -> Json:
    name, figures = f"node-{number}", {"cpu": str(cpus), "memory": "64Gi", "pods": "20"}
    labels = {HOST: name, ZONE: ZONES[number % 2]}
    status = {"capacity": figures, "allocatable": figures}
    return manifest("Node", name, metadata={"labels": labels}, spec={}, status=status)


def size(random: Random) -> Json:
    return {
        "cpu": random.choice(("6", "8", "8", "12")),
        "memory": "16Gi",
        "pods": random.choice(("6", "20", "20")),
    }


def cpu_topology(random: Random, name: str) -> Json:
    cpus = [{"id": cpu, "core": cpu % 4, "socket": 0, "node": cpu % 4 // 2} for cpu in range(8)]
    annotations = {
        "node.koordinator.sh/cpu-topology": json.dumps({"detail": cpus}),
        "node.koordinator.sh/reservation": json.dumps({"reservedCPUs": random.choice(("", "0", "0-3"))}),
    }
    return manifest("NodeResourceTopology", name, metadata={"annotations": annotations})


def device_slice(random: Random, name: str) -> Json:
    spec = {
        "driver": DEVICE_DRIVER,
        "nodeName": name,
        "pool": {"name": name, "generation": 1, "resourceSliceCount": 1},
        "devices": [{"name": f"d{index}"} for index in range(random.randint(2, 4))],
    }
    return manifest("ResourceSlice", name, spec=spec)


def failed_cards(random: Random, name: str) -> Json:
    return manifest("ConfigMap", f"unhealthy-gpu-{name}", "kube-system", data={"gpus": random.choice("01")})


def local_volume(random: Random, name: str, node_name: str) -> Json:
    spec = {
        "storageClassName": LOCAL,
        "accessModes": ["ReadWriteOnce"],
        "capacity": {"storage": random.choice(("5Gi", "10Gi"))},
        "local": {"path": f"/mnt/{name}"},
        "nodeAffinity": {"required": {"nodeSelectorTerms": node_terms(HOST, node_name)}},
    }
    return manifest("PersistentVolume", name, spec=spec)

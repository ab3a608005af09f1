"""GPU nodes and pods, and what agents report of a node's hardware."""

import json

from testkit import builders as b

MEM, CORE, COUNT = "aliyun.com/gpu-mem", "aliyun.com/gpu-core.percentage", "aliyun.com/gpu-count"
LINKED, PLAIN = "aliyun.com/gpu", "nvidia.com/gpu"
IDX, ALLOCATION = "ALIYUN_COM_GPU_MEM_IDX", "scheduler.framework.gpushare.allocation"
GROUP, VISIBLE = "topology.kubernetes.io/gpu-group", "topology.kubernetes.io/gpu-visible"
STATUS, ALLOCATED = "scheduling.koordinator.sh/resource-status", "scheduling.koordinator.sh/device-allocated"
PACKING = {"plugins": {"multiPoint": {"enabled": [{"name": "GPUFragmentation"}]}}}


def sharing_node(name, cards, size, cpu="64", *, compute=False, **fields):
    resources = {MEM: str(cards * size), COUNT: str(cards)} | ({CORE: str(100 * cards)} if compute else {})
    return b.node(name, cpu, "256Gi", resources=resources, **fields)


def koordinator_node(name, cards, size_gib, *, replicas=1):
    """With its Device. More than one replica of each card is time-slicing."""
    resources = {f"koordinator.sh/gpu{suffix}": str(100 * cards) for suffix in ("", "-core", "-memory-ratio")}
    resources |= {"koordinator.sh/gpu-memory": f"{cards * size_gib}Gi", PLAIN: str(cards * replicas)}
    return b.node(name, "64", "256Gi", resources=resources), device(name, [size_gib] * cards)


def sharing_pod(name, memory, *, cards=None, core=None, card=None, **fields):
    """With `card`, it has the older annotation."""
    resources = {MEM: str(memory)} | ({CORE: str(core)} if core else {})
    if card is not None:
        fields["metadata"] = {"annotations": {IDX: str(card)}}
    return b.pod(name, labels={COUNT: str(cards)} if cards else {}, resources=resources, **fields)


def device(name, sizes_gib, *, numa=None, unhealthy=()):
    entries = [
        {
            "type": "gpu",
            "id": f"GPU-{name}-{index}",
            "minor": index,
            "health": index not in unhealthy,
            "resources": {"koordinator.sh/gpu-memory": f"{size}Gi"},
            **({"topology": {"nodeID": numa[index], "pcieID": str(index)}} if numa else {}),
        }
        for index, size in enumerate(sizes_gib)
    ]
    header = {
        "apiVersion": "scheduling.koordinator.sh/v1alpha1",
        "kind": "Device",
        "metadata": {"name": name},
    }
    return header | {"spec": {"devices": entries}}


def config_map(name, labels=None, **data):
    metadata = {"name": name, "namespace": "kube-system", "labels": labels or {}}
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}


def links(name, matrix, unhealthy=()):
    health = {str(card): "Unhealthy" if card in unhealthy else "Healthy" for card in range(len(matrix))}
    labels = {"ack.node.gpu.schedule": "topology", "nodename": name}
    return config_map(f"links-{name}", labels, bandwidth=json.dumps(matrix), devices=json.dumps(health))


def cpu_details(sockets=2, numa_per_socket=1, l3_per_numa=1, cores_per_l3=4, threads=2):
    """Numbered as Linux does: the first thread of every core, and then the second."""
    cores = sockets * numa_per_socket * l3_per_numa * cores_per_l3
    return [
        {
            "id": thread * cores + core,
            "core": core % (cores // sockets),
            "socket": core // (cores // sockets),
            "node": core // (l3_per_numa * cores_per_l3),
            **({"l3": core // cores_per_l3} if l3_per_numa > 1 else {}),
        }
        for thread in range(threads)
        for core in range(cores)
    ]


def cpu_topology(name, details=None, *, reserved="", annotations=None, **fields):
    own = {
        "node.koordinator.sh/cpu-topology": json.dumps({"detail": details or cpu_details()}),
        "node.koordinator.sh/reservation": json.dumps({"reservedCPUs": reserved}),
    }
    return {
        "apiVersion": "topology.node.k8s.io/v1alpha1",
        "kind": "NodeResourceTopology",
        "metadata": {"name": name, "annotations": own | (annotations or {})},
        **fields,
    }


def pinned_pod(name, cpus, *, gpus=0, policy=None, exclusive=None, annotations=None, **fields):
    """In ACK's form."""
    own = {"cpuset-scheduler": "required" if policy else "true"} | (annotations or {})
    if policy:
        spec = {"numaTopologyPolicy": policy, "singleNUMANodeExclusive": exclusive}
        own["scheduling.alibabacloud.com/numa-topology-spec"] = json.dumps(spec)
    resources = {"cpu": str(cpus)} | ({LINKED: str(gpus)} if gpus else {})
    return b.pod(name, resources=resources, metadata={"annotations": own}, **fields)


def reserved_pod(name, cpus, **spec):
    """In Koordinator's form."""
    annotations = {"scheduling.koordinator.sh/resource-spec": json.dumps(spec)}
    return b.pod(
        name, str(cpus), labels={"koordinator.sh/qosClass": "LSR"}, metadata={"annotations": annotations}
    )


def annotations_of(pod):
    return pod["metadata"].get("annotations", {})


def memory_by_card(pod):
    totals = {}
    for amounts in json.loads(annotations_of(pod).get(ALLOCATION, "{}")).values():
        for card, amount in amounts.items():
            totals[int(card)] = totals.get(int(card), 0) + amount
    return totals


def group_of(pod):
    return [int(card) for card in annotations_of(pod).get(GROUP, "").split(",") if card]


def ratio_by_card(pod):
    entries = json.loads(annotations_of(pod).get(ALLOCATED, "{}")).get("gpu", ())
    return {entry["minor"]: int(entry["resources"]["koordinator.sh/gpu-memory-ratio"]) for entry in entries}


def cpus_of(pod):
    annotations = annotations_of(pod)
    if json.loads(annotations.get("cpuset", "{}")):
        parts = (part for by_numa in json.loads(annotations["cpuset"]).values() for part in by_numa.values())
        return sorted(int(cpu) for part in parts for cpu in part["elems"])
    runs = [
        run.split("-")
        for run in json.loads(annotations.get(STATUS, "{}")).get("cpuset", "").split(",")
        if run
    ]
    return [cpu for run in runs for cpu in range(int(run[0]), int(run[-1]) + 1)]

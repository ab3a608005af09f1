"""Gangs, in each of the ways that pods declare them."""

from testkit import builders as b

ACK, KOORDINATOR = "pod-group.scheduling.sigs.k8s.io/", "gang.scheduling.koordinator.sh/"
POD_GROUP_LABEL = "scheduling.x-k8s.io/pod-group"
OLD_GROUP = "scheduling.sigs.k8s.io"


def pod_group(name, minimum, *, group="scheduling.x-k8s.io", metadata=None, **spec):
    return {
        "apiVersion": f"{group}/v1alpha1",
        "kind": "PodGroup",
        "metadata": {"name": name, "namespace": "default", **(metadata or {})},
        "spec": {"minMember": minimum, **spec},
    }


def gang(name, count, minimum=0, cpu="1", *, first=0, policy=None, annotations=None, labels=None, **fields):
    """By ACK's labels. The minimum defaults to the count, and None leaves it to a PodGroup."""
    own = (
        {POD_GROUP_LABEL: name}
        if minimum is None
        else {f"{ACK}name": name, f"{ACK}min-available": str(minimum or count)}
    )
    own |= ({f"{ACK}match-policy": policy} if policy else {}) | (labels or {})
    metadata = {"annotations": annotations or {}} | fields.pop("metadata", {})
    return [
        b.pod(f"{name}-{index}", cpu, labels=own, metadata=metadata, **fields)
        for index in range(first, first + count)
    ]


def spark(name, cpu="6", *, namespace="default", resources=None, timeout_s=60, **fields):
    """A PodGroup as the Spark operator makes it, and the driver. `executors` makes the other pods."""
    group = pod_group(
        name,
        1,
        metadata={"namespace": namespace},
        minResources={"cpu": cpu, **(resources or {})},
        scheduleTimeoutSeconds=timeout_s,
    )
    return [group, *gang(name, 1, None, namespace=namespace, **fields)]


def executors(name, count, cpu="1", *, first=1, **fields):
    return gang(name, count, None, cpu, first=first, **fields)


def slots(count, cpu="1", **fields):
    return [b.node(f"n{index}", cpu, **fields) for index in range(count)]


def on_node(manifest, name):
    return manifest | {"spec": manifest["spec"] | {"nodeName": name}}

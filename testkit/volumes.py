"""Storage manifests, as the API server would return them."""

from testkit import builders as b

DRIVER = "disk.example.com"
NO_PROVISIONER = "kubernetes.io/no-provisioner"
SELECTED_NODE = "volume.kubernetes.io/selected-node"
STORAGE_API = "storage.k8s.io/v1"


def storage_class(name="standard", provisioner=DRIVER, *, waits=True, zones=(), annotations=None, **fields):
    if zones:
        fields["allowedTopologies"] = [{"matchLabelExpressions": [{"key": b.ZONE, "values": list(zones)}]}]
    return {
        "apiVersion": STORAGE_API,
        "kind": "StorageClass",
        "metadata": {"name": name, "annotations": annotations or {}},
        "provisioner": provisioner,
        "volumeBindingMode": "WaitForFirstConsumer" if waits else "Immediate",
        **fields,
    }


LOCAL = storage_class("local", NO_PROVISIONER)


def within(*expressions, fields=()):
    return {"required": {"nodeSelectorTerms": [b.node_term(*expressions, fields=fields)]}}


def volume(name, size="10Gi", *, of="local", on=None, zone=None, phase="Available", metadata=None, **spec):
    if on or zone:
        spec["nodeAffinity"] = within(b.expression(b.HOST if on else b.ZONE, "In", on or zone))
    source = {"local": {"path": f"/mnt/{name}"}} if on else {"csi": {"driver": DRIVER, "volumeHandle": name}}
    spec = (
        {"accessModes": ["ReadWriteOnce"], "capacity": {"storage": size}, "storageClassName": of}
        | source
        | spec
    )
    return {
        "apiVersion": "v1",
        "kind": "PersistentVolume",
        "metadata": {"name": name, **(metadata or {})},
        "spec": {key: value for key, value in spec.items() if value is not None},
        "status": {"phase": phase} if phase else {},
    }


def claim(name="data", size="1Gi", *, of="local", annotations=None, metadata=None, phase=None, **spec):
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": size}}} | spec
    return {
        "apiVersion": "v1",
        "kind": "PersistentVolumeClaim",
        "metadata": {
            "name": name,
            "namespace": "default",
            "annotations": annotations or {},
            **(metadata or {}),
        },
        "spec": spec if of is None else spec | {"storageClassName": of},
        "status": {"phase": phase} if phase else {},
    }


def bound_claim(name, volume_name, **fields):
    return claim(
        name, volumeName=volume_name, annotations={"pv.kubernetes.io/bind-completed": "yes"}, **fields
    )


def ref(name, **fields):
    return {"namespace": "default", "name": name, **fields}


def bound(name="data", *, modes=("ReadWriteOnce",), **fields):
    """A claim, and its volume `pv-NAME`."""
    return [
        bound_claim(name, f"pv-{name}", accessModes=list(modes)),
        volume(f"pv-{name}", phase="Bound", claimRef=ref(name), accessModes=list(modes), **fields),
    ]


def mounts(*claims):
    return [{"name": f"v{i}", "persistentVolumeClaim": {"claimName": name}} for i, name in enumerate(claims)]


def user(name="pod", *claims, **fields):
    return b.pod(name, volumes=mounts(*claims or ["data"]), **fields)


def ephemeral(name="scratch", **fields):
    return {"name": name, "ephemeral": {"volumeClaimTemplate": {"spec": claim(**fields)["spec"]}}}


def owned_by_pod(name, uid=None):
    owner = {"apiVersion": "v1", "kind": "Pod", "name": name, "uid": uid or name, "controller": True}
    return {"ownerReferences": [owner]}


def csi_node(name, count=None, **counts):
    limits = {DRIVER: count} | counts
    drivers = [
        {"name": driver, "nodeID": name} | ({} if limit is None else {"allocatable": {"count": limit}})
        for driver, limit in limits.items()
    ]
    return {
        "apiVersion": STORAGE_API,
        "kind": "CSINode",
        "metadata": {"name": name},
        "spec": {"drivers": drivers},
    }


def csi_driver(name=DRIVER, *, publishes=True):
    spec = {"storageCapacity": publishes}
    return {"apiVersion": STORAGE_API, "kind": "CSIDriver", "metadata": {"name": name}, "spec": spec}


def capacity(name, size, labels, *, of="standard", **fields):
    return {
        "apiVersion": STORAGE_API,
        "kind": "CSIStorageCapacity",
        "metadata": {"name": name, "namespace": "default"},
        "storageClassName": of,
        "capacity": size,
        **({} if labels is None else {"nodeTopology": {"matchLabels": labels}}),
        **fields,
    }


def attachment(volume_name, node_name, name=None):
    return {
        "apiVersion": STORAGE_API,
        "kind": "VolumeAttachment",
        "metadata": {"name": name or f"{volume_name}-{node_name}"},
        "spec": {"attacher": DRIVER, "nodeName": node_name, "source": {"persistentVolumeName": volume_name}},
    }

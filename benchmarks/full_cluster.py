"""A cluster at Kubernetes' own limits: 5,000 nodes, and 150,000 running pods in 10,000 ReplicaSets."""

import base64
import http.client
import json
import time
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from typing import Any

from benchmarks import workloads
from benchmarks.workloads import HOSTNAME, ZONE, Json
from cranesched.sandbox.api import object_path
from cranesched.sandbox.control_plane import ControlPlane

NODES, WORKLOADS, REPLICAS, NAMESPACES = 5000, 10_000, 15, 200
PODS = WORKLOADS * REPLICAS
# Of every ten workloads, one spreads over zones and one keeps its replicas on different nodes.
_KINDS = 10
# etcd's limit on a transaction.
_BATCH = 128
_THEN = "2025-01-01T00:00:00Z"
_TOKEN_PATH = "/var/run/secrets/kubernetes.io/serviceaccount"


def _names(index: int) -> dict[str, str]:
    """What differs from one pod of a kind to the next. Each has the same length for every pod."""
    number = index // REPLICAS
    return {
        "namespace": f"team-{number % NAMESPACES:03}",
        "app": f"app-{number:05}",
        "suffix": f"z{index:06}",
        "node": workloads.node_name(index * 7 % NODES),
        "uid": f"00000000-0000-4000-8000-{index:012}",
    }


def _template(number: int) -> Json:
    names, kind = _names(number * REPLICAS), number % _KINDS
    app, selector = names["app"], {"matchLabels": {"app": names["app"]}}
    container = {
        "name": "main",
        "image": f"registry.example/{app}:1.0",
        "env": [{"name": f"SETTING_{index}", "value": "a value of the usual length"} for index in range(4)],
        "ports": [{"containerPort": 8080}],
        "resources": {"requests": {"cpu": f"{100 + 50 * kind}m", "memory": f"{256 * (1 + kind)}Mi"}},
    }
    spec: Json = {"serviceAccountName": "default", "containers": [container]}
    if kind == 0:
        spread = {"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": "ScheduleAnyway"}
        spec["topologySpreadConstraints"] = [spread | {"labelSelector": selector}]
    elif kind == 1:
        terms = [{"topologyKey": HOSTNAME, "labelSelector": selector}]
        spec["affinity"] = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}}
    return {"metadata": {"labels": {"app": app, "pod-template-hash": "5d78c9869d"}}, "spec": spec}


def replica_set(number: int) -> Json:
    names, template = _names(number * REPLICAS), _template(number)
    return {
        "apiVersion": "apps/v1",
        "kind": "ReplicaSet",
        "metadata": {"name": f"{names['app']}-5d78c9869d", "namespace": names["namespace"]},
        "spec": {
            "replicas": REPLICAS,
            "selector": {"matchLabels": template["metadata"]["labels"]},
            "template": template,
        },
    }


def running_pod(index: int) -> Json:
    """With what admission and a kubelet add to it."""
    names, template = _names(index), _template(index // REPLICAS)
    owner, token = f"{names['app']}-5d78c9869d", f"kube-api-access-{names['suffix']}"
    (container,) = template["spec"]["containers"]
    container["volumeMounts"] = [{"name": token, "mountPath": _TOKEN_PATH, "readOnly": True}]
    sources = [{"serviceAccountToken": {"path": "token"}}, {"configMap": {"name": "kube-root-ca.crt"}}]
    conditions = ("PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled")
    state = {
        "name": "main",
        "image": container["image"],
        "imageID": f"{container['image']}@sha256:{'0' * 64}",
        "containerID": f"containerd://{'0' * 64}",
        "ready": True,
        "started": True,
        "state": {"running": {"startedAt": _THEN}},
        "resources": container["resources"],
        "allocatedResources": container["resources"]["requests"],
    }
    reference = {
        "apiVersion": "apps/v1",
        "kind": "ReplicaSet",
        "name": owner,
        "uid": owner,
        "controller": True,
    }
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": template["metadata"]
        | {
            "name": f"{owner}-{names['suffix']}",
            "namespace": names["namespace"],
            "ownerReferences": [reference],
        },
        "spec": template["spec"]
        | {"nodeName": names["node"], "volumes": [{"name": token, "projected": {"sources": sources}}]},
        "status": {
            "phase": "Running",
            "startTime": _THEN,
            "conditions": [
                {"type": one, "status": "True", "lastTransitionTime": _THEN} for one in conditions
            ],
            "containerStatuses": [state],
        },
    }


def fill(plane: ControlPlane) -> None:
    """Two writes for each pod would take ten minutes. So the API server stores one pod of each kind, and
    the rest are copies of those bytes under other names, put straight into etcd.
    """
    api = plane.api
    spaces = (_names(number * REPLICAS)["namespace"] for number in range(NAMESPACES))
    api.create_all({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}} for name in spaces)
    api.create_all([*map(workloads.node, range(NODES)), *map(replica_set, range(WORKLOADS))])
    with closing(http.client.HTTPConnection("127.0.0.1", plane.etcd_port)) as etcd:

        def call(verb: str, body: Json) -> Any:
            etcd.request("POST", f"/v3/kv/{verb}", json.dumps(body))
            return json.load(etcd.getresponse())

        originals = []
        for index in range(0, _KINDS * REPLICAS, REPLICAS):
            pod = running_pod(index)
            uid = api.create(pod)["metadata"]["uid"]
            api.patch(f"{object_path(pod)}/status", {"status": pod["status"]})
            key = "/registry/pods/{namespace}/{name}".format_map(pod["metadata"]).encode()
            value = base64.b64decode(call("range", {"key": _text(key)})["kvs"][0]["value"])
            originals.append((_names(index) | {"uid": uid}, key, value))
        puts = _copies(originals)
        while batch := list(islice(puts, _BATCH)):
            call("txn", {"success": batch})
    last = object_path(running_pod(PODS - 1)).rpartition("/")[0]
    while len(api.items(last, resourceVersion="0")) < PODS // NAMESPACES:
        time.sleep(1)


def _copies(originals: list[tuple[dict[str, str], bytes, bytes]]) -> Iterator[Json]:
    for index in range(PODS):
        before, key, value = originals[index // REPLICAS % _KINDS]
        for part, name in _names(index).items():
            old, new = before[part].encode(), name.encode()
            key, value = key.replace(old, new), value.replace(old, new)
        yield {"requestPut": {"key": _text(key), "value": _text(value)}}


def _text(data: bytes) -> str:
    return base64.b64encode(data).decode()

"""Pods that a real kubelet can run, and ways to follow them."""

from testkit import builders as b
from testkit.node.images import PLAIN
from testkit.waiting import eventually

PODS = "/api/v1/namespaces/default/pods"
_UNTIL_STOPPED = "trap exit TERM; sleep infinity & wait"


def container(name="main", script=_UNTIL_STOPPED, **fields):
    return {"name": name, "image": PLAIN, "command": ["sh", "-c", script], **fields}


def pod(name, cpu="1m", **fields):
    main = container(resources={"requests": {"cpu": cpu}})
    return b.pod(name, **{"containers": [main], "automountServiceAccountToken": False} | fields)


def condition(manifest, kind):
    """An empty dict if it has none of that type."""
    conditions = manifest.get("status", {}).get("conditions") or ()
    return next((found for found in conditions if found["type"] == kind), {})


def is_ready(manifest):
    return condition(manifest, "Ready").get("status") == "True"


def await_running(api, *names, namespace="default"):
    def waiting():
        pods = api.items(f"/api/v1/namespaces/{namespace}/pods")
        return set(names) - {found["metadata"]["name"] for found in pods if is_ready(found)}

    eventually(lambda: not waiting(), timeout_s=120, every_s=0.2)


def scheduler_of(api, name):
    """The host of the scheduler that bound the pod, as its Event reports it."""
    selector = f"regarding.name={name},reason=Scheduled"
    (event,) = eventually(lambda: api.items("/apis/events.k8s.io/v1/events", fieldSelector=selector))
    return event["reportingInstance"]

"""Reads a real control plane's pods and Events."""

from tests.support.waiting import eventually

PODS = "/api/v1/namespaces/default/pods"


def nodes_by_pod(api):
    return {pod["metadata"]["name"]: pod["spec"].get("nodeName") for pod in api.items("/api/v1/pods")}


def await_bound(api, *names, timeout_s=60.0):
    """These pods, or with no names all of them. Returns each pod's node."""

    def check():
        nodes = nodes_by_pod(api)
        return nodes if all(nodes.get(name) for name in names or nodes) else None

    return eventually(check, timeout_s=timeout_s)


def condition_of(pod, kind="PodScheduled"):
    return next((c for c in pod["status"].get("conditions", []) if c["type"] == kind), None)


def await_condition(api, name, text=""):
    """The pod's PodScheduled=False condition, once its message has the text."""

    def check():
        condition = condition_of(api.get(f"{PODS}/{name}"))
        return (
            condition
            if condition and condition["status"] == "False" and text in condition["message"]
            else None
        )

    return eventually(check)


def await_event(api, name, reason):
    selector = f"regarding.name={name},reason={reason}"
    return eventually(lambda: api.items("/apis/events.k8s.io/v1/events", fieldSelector=selector))[0]


def await_log(process, text):
    eventually(lambda: text in process.log() or process.popen.poll() is not None)
    assert text in process.log(), process.log()

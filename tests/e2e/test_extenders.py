"""One extender server, under the real kube-scheduler and then under cranesched."""

import json
import threading

import pytest

from testkit import builders as b
from testkit.extenders import GADGET, WIDGET, extender, serving, widget
from testkit.gangs import gang
from testkit.live.cluster import PODS, await_bound, await_condition, await_event

VERBS = ("filter", "prioritize", "preempt", "bind")


class Widgets:
    """Node `a` has no widgets, `c` is its favourite, and it lets nothing be evicted from `b`."""

    def __init__(self, api):
        self.api = api
        # The first request of each verb about each pod.
        self.requests = {}

    def __call__(self, request, body):
        verb = request.path.rpartition("/")[2]
        self.requests.setdefault((verb, body.get("PodName") or body["Pod"]["metadata"]["name"]), body)
        return getattr(self, verb)(body)

    def filter(self, body):
        if body["NodeNames"] is None:
            passed = {"nodes": {"items": [n for n in body["Nodes"]["items"] if n["metadata"]["name"] != "a"]}}
        else:
            passed = {"nodenames": [name for name in body["NodeNames"] if name != "a"]}
        return passed | {"failedAndUnresolvableNodes": {"a": "node(s) had no widgets"}}

    def prioritize(self, body):
        return [{"host": name, "score": 10 * (name == "c")} for name in _node_names(body)]

    def preempt(self, body):
        allowed = {name: uids for name, uids in _victims(body).items() if name != "b"}
        return {
            "NodeNameToMetaVictims": {n: {"Pods": [{"UID": u} for u in uids]} for n, uids in allowed.items()}
        }

    def bind(self, body):
        metadata = {"name": body["PodName"], "uid": body["PodUID"], "annotations": {"bound-by": "widgets"}}
        path = f"/api/v1/namespaces/{body['PodNamespace']}/pods/{body['PodName']}/binding"
        self.api.request("POST", path, {"metadata": metadata, "target": {"name": body["Node"]}})
        return {}


def _node_names(body):
    return sorted(body["NodeNames"] or [node["metadata"]["name"] for node in body["Nodes"]["items"]])


def _victims(body):
    return {
        name: [pod.get("UID") or pod["metadata"]["uid"] for pod in victims["Pods"]]
        for name, victims in (body["NodeNameToVictims"] or body["NodeNameToMetaVictims"]).items()
    }


def _outline(verb, body):
    """What has to be the same from both schedulers."""
    fields = {name: type(value) for name, value in body.items()}
    if verb == "bind":
        return fields, body["Node"]
    return fields, body["Pod"]["spec"], sorted(_victims(body)) if verb == "preempt" else _node_names(body)


def _play(api):
    """Without the extender, `first` would go to the emptier `a` or `b`, and `urgent` would evict `on-b`."""
    api.create(b.pod("on-c", "1", on="c", priorityClassName="priority2"))
    api.create(widget("first", "1"))
    assert await_bound(api, "first")["first"] == "c"
    api.create(b.pod("on-b", "2", on="b", priorityClassName="priority1"))
    api.create(widget("waits", "1"))
    message = await_condition(api, "waits", "2 Insufficient cpu")["message"]
    assert "1 node(s) had no widgets, 2 Insufficient cpu" in message
    api.request("DELETE", f"{PODS}/waits")
    api.create(widget("urgent", "2", priorityClassName="priority3"))
    await_event(api, "first", "Preempted")
    await_event(api, "on-c", "Preempted")
    # Only now, since kube-scheduler can miss victims that go while it is still evicting.
    api.request("DELETE", f"{PODS}?gracePeriodSeconds=0&fieldSelector=spec.nodeName=c")
    assert await_bound(api, "urgent") == {"on-b": "b", "urgent": "c"}
    assert api.get(f"{PODS}/urgent")["metadata"]["annotations"]["bound-by"] == "widgets"


@pytest.mark.parametrize("by_name", [False, True], ids=["whole nodes", "node names"])
def test_one_server_works_with_both_schedulers(plane, api, by_name):
    api.create_all([*(b.node(name, "2") for name in "abc"), *map(b.priority_class, (1, 2, 3))])
    server, authority = Widgets(api), plane.authority
    certificate, key = authority.issue("scheduler")
    tls = {"caFile": str(authority.certificate), "certFile": str(certificate), "keyFile": str(key)}
    outlines = []
    with serving(server, pair=authority.issue("widgets"), client_authority=authority.certificate) as url:
        settings = extender(*VERBS, url=f"{url}/v1", weight=5, nodeCacheCapable=by_name, tlsConfig=tls)
        config, path = b.configuration(extenders=[settings]), plane.folder / "extenders.json"
        path.write_text(json.dumps(config))
        for start in (
            lambda: plane.start_kube_scheduler(config),
            lambda: plane.start_cranesched(f"--config={path}", "--leader-elect=false"),
        ):
            process = start()
            _play(api)
            process.kill()
            outlines.append({key: _outline(key[0], body) for key, body in server.requests.items()})
            server.requests.clear()
            api.request("DELETE", f"{PODS}?gracePeriodSeconds=0")
            api.request("DELETE", "/api/v1/namespaces/default/events")
    theirs, ours = outlines
    assert {verb for verb, _ in ours} == set(VERBS)
    for key in (("filter", "first"), ("prioritize", "first"), ("bind", "first"), ("preempt", "urgent")):
        assert ours[key] == theirs[key]


def test_one_that_hangs_and_one_that_talks_nonsense_stop_only_their_own_pods(plane, api):
    server, is_asked, is_mended = Widgets(api), threading.Event(), threading.Event()

    def respond(request, body):
        if request.path.startswith("/hangs"):
            is_asked.set()
            is_mended.wait()
        return server(request, body) if is_mended.is_set() else {"NodeNames": ["no such node"]}

    with serving(respond) as url:
        extenders = [
            extender("filter", "bind", url=f"{url}/hangs", httpTimeout="10m"),
            extender("filter", url=f"{url}/nonsense", manages=GADGET, nodeCacheCapable=True),
        ]
        path = plane.folder / "extenders.json"
        path.write_text(json.dumps(b.configuration(extenders=extenders)))
        plane.start_cranesched(f"--config={path}", "--leader-elect=false")
        api.create_all([*(b.node(name, "2") for name in "abc"), *gang("g", 3, resources={WIDGET: "1"})])
        assert is_asked.wait(60)
        api.create_all([b.pod("gadget", resources={GADGET: "1"}), b.pod("plain")])
        condition = await_condition(api, "gadget", "extenders[1]: its answer has the node 'no such node'")
        assert condition["reason"] == "SchedulerError"
        assert [name for name, node in await_bound(api, "plain").items() if node] == ["plain"]

        is_mended.set()
        assert "a" not in [node for name, node in await_bound(api).items() if name != "plain"]

"""The in-memory API server, as a client sees it over HTTP."""

import json
from urllib.request import ProxyHandler, Request, build_opener

from testkit.apiserver.loopback import LoopbackCluster
from testkit.builders import pod


def test_a_binding_reaches_a_watch(tmp_path):
    fetch = build_opener(ProxyHandler({})).open
    with LoopbackCluster(tmp_path / "kubeconfig").running() as cluster:
        cluster.hold(pod("web"))
        pods = f"{cluster.url}/api/v1/namespaces/default/pods"
        binding = json.dumps({"metadata": {"name": "web"}, "target": {"name": "a"}}).encode()
        with fetch(f"{pods}?watch=true&resourceVersion=1&timeoutSeconds=60") as events:
            fetch(Request(f"{pods}/web/binding", binding)).close()
            event = json.loads(events.readline())
    assert (event["type"], event["object"]["spec"]["nodeName"]) == ("MODIFIED", "a")

"""A real `cranesched run` on the in-memory API server: its ports, what it writes, and an upgrade."""

import base64
import copy
import http.client
import json
import re
import ssl
import time
from contextlib import closing, contextmanager, suppress
from types import SimpleNamespace
from urllib.request import ProxyHandler, build_opener

import pytest
from prometheus_client.parser import text_string_to_metric_families

from testkit import product
from testkit.released import RELEASES, documents, key_paths

# Their values are times, sentences or digests.
UNSTABLE = re.compile(r"(?i).*(time|timestamp|message|gang-batch)$")
# The other labels' values depend on timing, or on which requests the scheduler happens to send.
FIXED_LABELS = {"le", "result", "reason", "state", "type", "name", "profile", "extender", "extension_point"}


@pytest.fixture(scope="module", params=RELEASES, ids=str)
def release(request):
    return request.param


def name_of(manifest):
    return f"{manifest['kind']}/{manifest['metadata']['name']}"


def fixed_answers(release):
    """By path: discovery, which the operators need, and the replies of reviewers and of an extender."""
    answers = {"/apis": {"groups": []}}
    for crd in documents(release.inputs / "crds.yaml"):
        group, names, version = crd["spec"]["group"], crd["spec"]["names"], crd["spec"]["versions"][0]["name"]
        if (path := f"/apis/{group}/{version}") not in answers:
            entry = {"version": version, "groupVersion": f"{group}/{version}"}
            answers["/apis"]["groups"].append({"name": group, "versions": [entry], "preferredVersion": entry})
        resource = {
            "name": names["plural"],
            "singularName": names["singular"],
            "kind": names["kind"],
            "namespaced": crd["spec"]["scope"] == "Namespaced",
            "verbs": ["get", "list", "watch", "patch"],
        }
        answers.setdefault(path, {"resources": []})["resources"].append(resource)
    return answers | release.read("service/answers.yaml")


@contextmanager
def running(release, manifests, folder):
    answers = fixed_answers(release)

    def answer(path):
        if path.endswith("/subjectaccessreviews") and service.is_refusing:
            return 200, {"status": {"allowed": False}}
        now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
        return (200, json.loads(json.dumps(answers[path]).replace("NOW", now))) if path in answers else None

    def request(port, path, body=None, headers=None):
        context = ssl.create_default_context(cafile=folder / "ca.crt")
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        with closing(
            http.client.HTTPSConnection("127.0.0.1", port, context=context, timeout=60)
        ) as connection:
            connection.request("POST" if body else "GET", path, body and json.dumps(body), headers or {})
            response = connection.getresponse()
            return response.status, response.read().decode()

    def review(path, operation, manifest):
        """The object as the webhook leaves it."""
        asked = {"uid": "1", "operation": operation, "object": manifest, "oldObject": manifest}
        response = json.loads(request(webhook_port, path, {"request": asked})[1])["response"]
        assert (response["uid"], response["allowed"]) == ("1", True)
        return patched(manifest, json.loads(base64.b64decode(response.get("patch", "W10="))))

    secure_port, webhook_port = product.free_ports(2)
    service = SimpleNamespace(review=review, is_refusing=False)
    service.get = lambda path, **headers: request(secure_port, path, headers=headers)
    product.certificate(folder)
    with product.api_server(folder, manifests, answer) as service.api:
        config = (release.inputs / "service/config.yaml").read_text()
        (folder / "config.yaml").write_text(config.replace("SERVER", service.api.url))
        with product.process(
            *("run", "--config", folder / "config.yaml", "--kubeconfig", service.api.kubeconfig),
            *("--bind-address=127.0.0.1", f"--secure-port={secure_port}"),
            *("--tls-cert-file", folder / "tls.crt", "--tls-private-key-file", folder / "tls.key"),
            *(f"--webhook-port={webhook_port}", "--webhook-cert-dir", folder),
            "--authorization-webhook-cache-unauthorized-ttl=0s",
        ) as process:
            deadline_s = time.monotonic() + 120
            while True:
                assert process.poll() is None and time.monotonic() < deadline_s, "it did not become ready"
                with suppress(OSError):
                    if service.get("/readyz")[0] == 200 and request(webhook_port, "/"):
                        break
                time.sleep(0.05)
            yield service


def patched(manifest, steps):
    """Applies a JSON patch that sets or removes keys."""
    manifest = copy.deepcopy(manifest)
    for step in steps:
        *parents, key = (part.replace("~1", "/") for part in step["path"].split("/")[1:])
        target = manifest
        for parent in parents:
            target = target[parent]
        if step["op"] == "remove":
            del target[key]
        else:
            target[key] = step["value"]
    return manifest


def comparable(value):
    """With JSON in texts decoded, since its spacing and order mean nothing."""
    if isinstance(value, str) and value.startswith("{"):
        return comparable(json.loads(value))
    if isinstance(value, dict):
        return {
            key: "set" if UNSTABLE.match(key) and item else comparable(item) for key, item in value.items()
        }
    return [comparable(item) for item in value] if isinstance(value, list) else value


def outcome(service, before):
    """What the scheduler has made of each object. An annotation that it has removed is None."""
    had = {name_of(manifest): manifest["metadata"].get("annotations", {}) for manifest in before}
    found = {"events": []}
    for manifest in service.api.objects():
        name = name_of(manifest)
        if manifest["kind"] == "Event" and manifest["regarding"]["kind"] == "Pod":
            found["events"] = sorted(
                {*found["events"], f"{manifest['reason']} {manifest['regarding']['name']}"}
            )
        elif manifest["kind"] == "Lease":
            found[name] = manifest["metadata"]["namespace"]
        elif name in had:
            if manifest["kind"] == "Node":
                manifest = service.review("/amplify", "UPDATE", manifest)
            metadata, status = manifest["metadata"], manifest.get("status", {})
            found[name] = {
                "annotations": dict.fromkeys(had[name]) | metadata.get("annotations", {}),
                "labels": metadata.get("labels", {}),
                "node": manifest.get("spec", {}).get("nodeName"),
                "status": status | ({"warnings": []} if "warnings" in status else {}),
            }
    return comparable(found)


@pytest.fixture(scope="module")
def service(release, tmp_path_factory):
    """Once it has scheduled the cluster as the release did."""
    manifests = documents(release.inputs / "service/cluster.yaml")
    with running(release, manifests, tmp_path_factory.mktemp("service")) as service:
        release.check_eventually("service", "first run", lambda: outcome(service, manifests))
        yield service


@pytest.fixture(scope="module")
def stored(release, request):
    """The objects that the release left in the cluster, and its snapshot of them."""

    def objects():
        service = request.getfixturevalue("service")
        return [
            service.review("/amplify", "UPDATE", manifest) if manifest["kind"] == "Node" else manifest
            for manifest in service.api.objects()
            if manifest["kind"] not in ("Event", "Lease")
        ]

    def snapshot():
        folder = request.getfixturevalue("tmp_path_factory").mktemp("snapshot")
        with product.api_server(folder, release.recorded("stored", "objects", objects)) as api:
            return product.command("snapshot", "--kubeconfig", api.kubeconfig).out.splitlines()

    return SimpleNamespace(
        objects=release.recorded("stored", "objects", objects),
        snapshot="\n".join(release.recorded("stored", "snapshot", snapshot)),
    )


def test_the_secure_ports_routes(release, service):
    service.is_refusing = True
    paths = ["/livez", "/healthz", "/readyz", "/readyz?verbose", "/readyz?verbose&exclude=shutdown"]
    found = {}
    for path in (*paths, "/metrics", "/configz"):
        status, text = service.get(path)
        found[path] = {"status": status, "lines": text.splitlines() if status == 200 else []}
    service.is_refusing = False
    found["keys"] = sorted(key_paths(json.loads(service.get("/configz", Authorization="Bearer any")[1])))
    release.check("service", "routes", found)


def test_metrics_keep_their_names_types_labels_and_buckets(release, service):
    def observe():
        found = {}
        for family in text_string_to_metric_families(service.get("/metrics", Authorization="Bearer any")[1]):
            # The client library makes these, and only on Linux.
            if family.name.startswith("process_"):
                continue
            labels = {}
            for sample in family.samples:
                for label, value in sample.labels.items():
                    labels.setdefault(label, set()).add(value)
            values = {key: sorted(labels[key]) for key in labels.keys() & FIXED_LABELS}
            if family.name == "scheduler_pending_pods":
                values["queue"] = sorted(labels["queue"])
            found[family.name] = {"type": family.type, "labels": sorted(labels), "values": values}
        return found

    release.check_eventually("service", "metrics", observe)


def test_the_webhook_routes_pods(release, service):
    pods = release.read("service/admitted.yaml")
    found = {pod["metadata"]["name"]: service.review("/route", "CREATE", pod)["spec"] for pod in pods}
    release.check("service", "route", found)


def test_after_an_upgrade_it_reads_back_what_the_release_wrote(release, stored, tmp_path):
    """The changes are such that each result depends on one of the release's annotations or statuses."""
    changes = release.read("service/changes.yaml")
    manifests = [
        patched(manifest, changes["patch"].get(name_of(manifest), ()))
        for manifest in stored.objects
        if name_of(manifest) not in changes["delete"]
    ]
    manifests += documents(release.inputs / "service/later.yaml")
    with running(release, manifests, tmp_path) as service:
        release.check_eventually("service", "second run", lambda: outcome(service, manifests))


def test_a_snapshot_is_simulated_as_before(release, stored):
    later = release.inputs / "service/later.yaml"
    result = product.command("simulate", "-", later, "-o", "json", stdin=stored.snapshot)
    assert result.status == 0, result.err
    found = json.loads(result.out)
    pods = {pod["name"]: {"node": pod["node"], "annotations": pod["annotations"]} for pod in found["pods"]}
    release.check("snapshot", "simulate", comparable({"pods": pods, "pools": found["pools"]}))


def test_the_dashboards_routes_keep_their_keys(release, stored, tmp_path):
    (tmp_path / "snapshot.json").write_text(stored.snapshot)
    (port,), found = product.free_ports(1), {}
    fetch = build_opener(ProxyHandler({})).open
    with product.dashboard("-f", tmp_path / "snapshot.json", "--port", port) as address:
        assert address == f"http://127.0.0.1:{port}/"
        assert b"<html" in fetch(address, timeout=60).read()
        for route in release.read("dashboard.yaml"):
            found[route] = sorted(key_paths(json.load(fetch(address + route, timeout=60))))
    release.check("dashboard", "keys", found)

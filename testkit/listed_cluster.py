"""A server on loopback that answers lists of fixed objects, and nothing else."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import yaml

from cranesched.model.manifests.schema import LISTED
from testkit.hardware import config_map

TOKEN = "token-of-the-user"


def chart(*documents):
    labels = {"app.kubernetes.io/name": "cranesched"}
    return config_map("cranesched", labels, **{"config.yaml": yaml.safe_dump_all(documents)})


class ListedCluster:
    def __init__(self, kubeconfig):
        self.kubeconfig = kubeconfig
        self.objects = []
        self.paths = []
        # Given a request's path and query, returns a status and a body to answer with, or None.
        self.fault = lambda path, query: None

    def hold(self, *manifests):
        for manifest in manifests:
            metadata = manifest["metadata"]
            stamp = {"uid": f"uid-{metadata['name']}", "creationTimestamp": "2025-01-01T00:00:00Z"}
            self.objects.append(manifest | {"metadata": stamp | metadata})

    def refuse(self, status, *endings):
        self.fault = lambda path, query: (status, {"message": "no"}) if path.endswith(endings) else None

    def answer(self, target):
        path, query = urlsplit(target).path, dict(parse_qsl(urlsplit(target).query))
        self.paths.append(path)
        if fault := self.fault(path, query):
            return fault
        namespace = path.split("/")[-2] if "/namespaces/" in path else ""
        kind = next(kind for kind in LISTED if kind.path(namespace) == path)
        key, _, value = query.get("labelSelector", "").partition("=")
        items = [
            found
            for found in self.objects
            if (found["kind"], found["apiVersion"]) == (kind.name, kind.api_version)
            and namespace in ("", found["metadata"].get("namespace"))
            and found["metadata"].get("labels", {}).get(key, "") == value
        ]
        start = int(query.get("continue", 0))
        end = start + int(query["limit"])
        return 200, {
            "metadata": {"continue": str(end) if end < len(items) else ""},
            "items": items[start:end],
        }

    def _write_kubeconfig(self):
        contexts = [
            {"name": "main", "context": {"cluster": "c", "user": "u"}},
            {"name": "team", "context": {"cluster": "c", "user": "u", "namespace": "team"}},
        ]
        content = {
            "current-context": "main",
            "contexts": contexts,
            "clusters": [{"name": "c", "cluster": {"server": self.url}}],
            "users": [{"name": "u", "user": {"token": TOKEN}}],
        }
        self.kubeconfig.write_text(json.dumps(content))

    @contextmanager
    def running(self):
        answer = self.answer

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                status, body = answer(self.path)
                self.send_response(status)
                self.end_headers()
                self.wfile.write(json.dumps(body).encode())

            def log_message(self, *_):
                pass

        class Server(ThreadingHTTPServer):
            request_queue_size = 64

            def handle_error(self, *_):
                """A client that has given up has closed its connections."""

        with Server(("127.0.0.1", 0), Handler) as server:
            self.url = f"http://127.0.0.1:{server.server_port}"
            self._write_kubeconfig()
            thread = threading.Thread(target=server.serve_forever, args=(0.01,))
            thread.start()
            try:
                yield self
            finally:
                server.shutdown()
                thread.join()

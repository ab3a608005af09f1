"""Extenders' settings, and a server for them on loopback."""

import json
import ssl
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from testkit import builders as b

WIDGET, GADGET = "example.com/widget", "example.com/gadget"


def extender(*verbs, manages=WIDGET, url="http://127.0.0.1:1", **fields):
    """No node has what it manages, so only the extender limits that."""
    managed = [{"name": manages, "ignoredByScheduler": True}] if manages else []
    return (
        {"urlPrefix": url, "weight": 1, "managedResources": managed} | {f"{v}Verb": v for v in verbs} | fields
    )


def widget(name="widget", cpu=None, **fields):
    return b.pod(name, cpu, resources={WIDGET: "1"}, **fields)


@contextmanager
def serving(respond, *, pair=None, client_authority=None):
    """Gives the URL. `respond` takes the handler and the request's JSON. It returns JSON or writes bytes."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            with suppress(ConnectionError):
                reply = respond(self, json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
                if reply is not None:
                    self.send_response(200)
                    self.end_headers()
                    self.wfile.write(json.dumps(reply).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if pair:
            tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            tls.load_cert_chain(*pair)
            if client_authority:
                tls.load_verify_locations(client_authority)
                tls.verify_mode = ssl.CERT_REQUIRED
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http{'s' if pair else ''}://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()

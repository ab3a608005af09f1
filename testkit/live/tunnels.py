"""A SOCKS5 or HTTP CONNECT proxy on loopback, which leads only to the port that it is given."""

import base64
import select
import socket
import threading
from contextlib import contextmanager, suppress
from socketserver import StreamRequestHandler, ThreadingTCPServer

USER, PASSWORD = "proxy-user", "p@ss-secret"
LOGIN = f"{USER}:p%40ss-secret"


def _socks(read, write):
    read(read(2)[1])
    write(b"\x05\x02")
    user = read(read(2)[1]).decode()
    if (user, read(read(1)[0]).decode()) != (USER, PASSWORD):
        write(b"\x01\x01")
        return None
    write(b"\x01\x00")
    host = socket.inet_ntoa(read(4)) if read(4)[3] == 1 else read(read(1)[0]).decode()
    port = int.from_bytes(read(2))
    write(b"\x05\x00\x00\x01" + bytes(6))
    return f"{host}:{port}"


def _connect(read, write):
    head = b""
    while not head.endswith(b"\r\n\r\n") and (byte := read(1)):
        head += byte
    if base64.b64encode(f"{USER}:{PASSWORD}".encode()) not in head:
        write(b"HTTP/1.1 407 Proxy Authentication Required\r\nContent-Length: 0\r\n\r\n")
        return None
    write(b"HTTP/1.1 200 OK\r\n\r\n")
    return head.split()[1].decode()


@contextmanager
def tunnel(scheme, server_port):
    """Yields its host and port, and the list of the destinations that it has been asked for."""
    asked = []

    class Handler(StreamRequestHandler):
        def handle(self):
            handshake = _connect if scheme == "http" else _socks
            if not (destination := handshake(self.rfile.read, self.wfile.write)):
                return
            asked.append(destination)
            with suppress(OSError), socket.create_connection(("127.0.0.1", server_port)) as server:
                other = {server: self.request, self.request: server}
                while data := (ready := select.select(list(other), [], [])[0][0]).recv(65536):
                    other[ready].sendall(data)

    with ThreadingTCPServer(("127.0.0.1", 0), Handler) as proxy:
        proxy.daemon_threads = True
        threading.Thread(target=proxy.serve_forever, args=(0.01,)).start()
        try:
            yield f"127.0.0.1:{proxy.server_address[1]}", asked
        finally:
            proxy.shutdown()

"""Chooses a proxy as Go's HTTP client does, and makes the aiohttp sessions that use it."""

import os
import re
import ssl
from contextlib import suppress
from functools import lru_cache
from ipaddress import ip_address, ip_network
from typing import Any

import aiohttp
import aiohttp_socks
from yarl import URL

from cranesched.kube.transport import KubeError

# They derive from neither aiohttp's errors nor OSError.
SOCKS_ERRORS = (aiohttp_socks.ProxyError, aiohttp_socks.ProxyConnectionError, aiohttp_socks.ProxyTimeoutError)
_SOCKS_SCHEMES = ("socks5", "socks5h")
_SOCKS_PORT = 1080
_HOST_AND_PORT = re.compile(r"(?:\[(.+)\]|([^:]+)):([0-9]*)")


def parse_proxy(text: str, field: str) -> URL:
    """The error names `field` and does not quote the text, which may hold a password."""
    with suppress(ValueError):
        url = URL(text if "://" in text else f"http://{text}")
        if url.host and url.scheme in ("http", "https", *_SOCKS_SCHEMES):
            return url.with_port(url.port or _SOCKS_PORT)
    raise KubeError(f"{field} must be a URL such as http://host:3128 or socks5://host:1080")


def environment_proxy(server: URL) -> URL | None:
    name = f"{server.scheme.upper()}_PROXY"
    text = _variable(name)
    return parse_proxy(text, name) if text and not is_exempt(server, _variable("NO_PROXY")) else None


def _variable(name: str) -> str:
    return (os.environ.get(name) or os.environ.get(name.lower(), "")).strip()


def is_exempt(server: URL, no_proxy: str) -> bool:
    """Whether the server is reached directly. Loopback always is."""
    entries = f"127.0.0.0/8,::1,{no_proxy}".lower().split(",")
    return server.host == "localhost" or any(_matches(entry.strip(), server) for entry in entries)


def _matches(entry: str, server: URL) -> bool:
    if entry == "*":
        return True
    if parts := _HOST_AND_PORT.fullmatch(entry):
        if parts[3] not in ("", str(server.port)):
            return False
        entry = parts[1] or parts[2]
    try:
        address = ip_address(server.host or "")
    except ValueError:
        domain = entry[1:] if entry.startswith("*.") else entry
        # "example.com" stands for itself and its subdomains, and ".example.com" only for the subdomains.
        return bool(domain) and any(
            host == domain or host.endswith("." + domain.removeprefix("."))
            for host in (server.host or "", server.raw_host or "")
        )
    with suppress(ValueError):
        return address in ip_network(entry, strict=False)
    return False


def through(proxy: URL | None) -> str:
    """The end of a message about a failure. It leaves out the proxy's user and password."""
    return f" (through the proxy {proxy.origin()})" if proxy else ""


def session_through(
    proxy: URL | None, *, tls: ssl.SSLContext | None = None, **options: Any
) -> aiohttp.ClientSession:
    """It has no limit on connections. `options` are those of aiohttp's session."""
    if proxy is None or proxy.scheme not in _SOCKS_SCHEMES:
        connector = aiohttp.TCPConnector(limit=0, ssl=tls or True)
        return aiohttp.ClientSession(connector=connector, proxy=proxy, **options)
    connector = aiohttp_socks.ProxyConnector(
        host=proxy.raw_host or "",
        port=proxy.port or _SOCKS_PORT,
        username=proxy.user,
        password=proxy.password,
        rdns=True,  # As in Go, the proxy resolves names under either scheme.
        limit=0,
        ssl=tls or True,
    )
    return aiohttp.ClientSession(connector=connector, **options)


# aiohttp reuses a connection only for the same context.
@lru_cache(maxsize=64)
def tls_through(proxy: URL | None, tls: ssl.SSLContext, server_name: str | None) -> ssl.SSLContext:
    """The SOCKS connector ignores a request's `server_hostname`, so there the context has to carry it."""
    if not (server_name and proxy and proxy.scheme in _SOCKS_SCHEMES):
        return tls
    named = _NamedContext(ssl.PROTOCOL_TLS_CLIENT)
    named.context, named.server_name = tls, server_name
    return named


class _NamedContext(ssl.SSLContext):
    """Connects with another context, and checks the server's certificate against a fixed name."""

    context: ssl.SSLContext
    server_name: str

    def wrap_bio(self, incoming: ssl.MemoryBIO, outgoing: ssl.MemoryBIO, *_: Any, **__: Any) -> ssl.SSLObject:
        return self.context.wrap_bio(incoming, outgoing, server_hostname=self.server_name)

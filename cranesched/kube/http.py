"""The real transport: HTTP/1.1 with aiohttp."""

import os
from collections.abc import AsyncGenerator
from contextlib import suppress
from functools import lru_cache
from ipaddress import ip_address, ip_network
from urllib.request import getproxies, proxy_bypass

import aiohttp
from yarl import URL

from cranesched import __version__
from cranesched.kube.credentials import Access, Credentials
from cranesched.kube.transport import JSON, KubeError, NoAnswerError, Request, Response, StatusError

_CONNECT_TIMEOUT_S = 10.0
_MAX_RETRY_AFTER_S = 60.0


class HttpTransport:
    def __init__(self, credentials: Credentials) -> None:
        self._credentials = credentials
        self._server = ""
        # Callers bound their own requests, so that one lane cannot use up another's connections.
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            cookie_jar=aiohttp.DummyCookieJar(),
            # With no Accept-Encoding, the API server spends nothing on compressing lists.
            skip_auto_headers=("Accept-Encoding",),
            headers={"User-Agent": f"cranesched/{__version__}", "Accept": JSON},
        )

    @property
    def server(self) -> str:
        return _parse(self._server).with_user(None).human_repr().rstrip("/")

    async def aclose(self) -> None:
        await self._session.close()

    async def send(self, request: Request) -> Response:
        timeout = aiohttp.ClientTimeout(total=request.timeout_s, sock_connect=_CONNECT_TIMEOUT_S)
        try:
            async with await self._open(request, timeout) as reply:
                return await _read(reply)
        except (aiohttp.ClientError, OSError) as error:
            raise _no_answer(error) from None

    async def stream(self, path: str, *, silence_s: float) -> AsyncGenerator[bytes]:
        timeout = aiohttp.ClientTimeout(sock_connect=_CONNECT_TIMEOUT_S, sock_read=silence_s)
        try:
            async with await self._open(Request("GET", path), timeout) as reply:
                if reply.status != 200:
                    raise StatusError(await _read(reply))
                yield b""
                async for chunk in reply.content.iter_any():
                    yield chunk
        except (aiohttp.ClientError, OSError) as error:
            raise _no_answer(error) from None

    async def _open(self, request: Request, timeout: aiohttp.ClientTimeout) -> aiohttp.ClientResponse:
        access = await self._credentials.access()
        reply = await self._open_as(access, request, timeout)
        if reply.status == 401 and await self._credentials.renew(access):
            reply.release()
            reply = await self._open_as(await self._credentials.access(), request, timeout)
        return reply

    async def _open_as(
        self, access: Access, request: Request, timeout: aiohttp.ClientTimeout
    ) -> aiohttp.ClientResponse:
        self._server = access.server
        headers = {"Content-Type": request.content_type}
        if access.authorization:
            headers["Authorization"] = access.authorization
        proxy = access.proxy or _proxy_from_environment(access.server)
        return await self._session.request(
            request.method,
            URL(access.server + request.path, encoded=True),
            data=request.body,
            headers=headers,
            timeout=timeout,
            allow_redirects=False,
            ssl=access.tls,
            server_hostname=access.tls_server_name,
            proxy=proxy,
        )


async def _read(reply: aiohttp.ClientResponse) -> Response:
    wait = reply.headers.get("Retry-After", "")
    retry_after_s = min(float(wait), _MAX_RETRY_AFTER_S) if wait.isdecimal() else None
    return Response(reply.status, await reply.read(), retry_after_s)


def _parse(server: str) -> URL:
    try:
        url = URL(server)
    except ValueError:
        url = URL()
    if url.scheme not in ("http", "https") or not url.host:
        raise KubeError("the API server's address must be a URL such as https://host:6443")
    return url


@lru_cache(maxsize=8)
def _proxy_from_environment(server: str) -> str | None:
    """As Go decides it: never for loopback, and NO_PROXY may hold address ranges."""
    url = _parse(server)
    host = url.host or ""
    if host == "localhost" or proxy_bypass(host):
        return None
    exempt = f"127.0.0.0/8,::1,{os.environ.get('NO_PROXY') or os.environ.get('no_proxy', '')}"
    for entry in exempt.split(","):
        with suppress(ValueError):
            if ip_address(host) in ip_network(entry.strip(), strict=False):
                return None
    return getproxies().get(url.scheme)


def _no_answer(error: Exception) -> NoAnswerError:
    # aiohttp's own messages can hold a proxy's address, password included.
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        cause = getattr(error.certificate_error, "verify_message", "")
        return NoAnswerError(f"its certificate is not trusted: {cause}", maybe_sent=False)
    if isinstance(error, aiohttp.ClientSSLError):
        return NoAnswerError("the TLS handshake failed", maybe_sent=False)
    if isinstance(error, aiohttp.ClientConnectorError):
        return NoAnswerError(error.os_error.strerror or "cannot connect", maybe_sent=False)
    if isinstance(error, aiohttp.ConnectionTimeoutError):
        return NoAnswerError("timed out connecting", maybe_sent=False)
    if isinstance(error, TimeoutError):
        return NoAnswerError("timed out waiting for an answer", maybe_sent=True)
    return NoAnswerError(f"the connection failed ({type(error).__name__})", maybe_sent=True)

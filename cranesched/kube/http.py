"""The real transport: HTTP/1.1, with aiohttp for reads and for all that goes through a proxy."""

import os
from collections.abc import AsyncGenerator
from contextlib import suppress
from functools import lru_cache
from ipaddress import ip_address, ip_network
from urllib.request import getproxies, proxy_bypass

import aiohttp
from yarl import URL

from cranesched.kube.credentials import Access, Credentials
from cranesched.kube.transport import (
    COMMON_HEADERS,
    CONNECT_TIMEOUT_S,
    KubeError,
    NoAnswerError,
    Request,
    Response,
    StatusError,
    connect_failure,
    retry_after_s,
)
from cranesched.kube.write_pool import WritePool


class HttpTransport:
    def __init__(self, credentials: Credentials) -> None:
        self._credentials = credentials
        self._server = ""
        self._writes: WritePool | None = None
        # Callers bound their own requests, so that one lane cannot use up another's connections.
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            cookie_jar=aiohttp.DummyCookieJar(),
            # With no Accept-Encoding, the API server spends nothing on compressing lists.
            skip_auto_headers=("Accept-Encoding",),
            headers=COMMON_HEADERS,
        )

    @property
    def server(self) -> str:
        return _printable(self._server)

    async def aclose(self) -> None:
        if self._writes:
            self._writes.close()
        await self._session.close()

    async def send(self, request: Request) -> Response:
        access = await self._credentials.access()
        response = await self._send_as(access, request)
        if response.status == 401 and await self._credentials.renew(access):
            response = await self._send_as(await self._credentials.access(), request)
        return response

    async def stream(self, path: str, *, silence_s: float) -> AsyncGenerator[bytes]:
        timeout = aiohttp.ClientTimeout(sock_connect=CONNECT_TIMEOUT_S, sock_read=silence_s)
        access = await self._credentials.access()
        try:
            async with await self._open(access, Request("GET", path), timeout) as reply:
                if reply.status == 401:
                    await self._credentials.renew(access)
                if reply.status != 200:
                    raise StatusError(await _read(reply))
                yield b""
                async for chunk in reply.content.iter_any():
                    yield chunk
        except (aiohttp.ClientError, OSError) as error:
            raise no_answer(error) from None

    async def _send_as(self, access: Access, request: Request) -> Response:
        self._server = access.server
        if request.method != "GET" and not _proxy(access):
            return await self._write_pool(access).send(request)
        # Through a proxy the bytes leave only once it has connected, which must not outlast the Lease.
        connect_s = (
            min(CONNECT_TIMEOUT_S, request.time_left_s() / 4) if request.time_left_s else CONNECT_TIMEOUT_S
        )
        timeout = aiohttp.ClientTimeout(total=request.timeout_s, connect=connect_s)
        try:
            async with await self._open(access, request, timeout) as reply:
                return await _read(reply)
        except (aiohttp.ClientError, OSError) as error:
            raise no_answer(error) from None

    def _write_pool(self, access: Access) -> WritePool:
        if self._writes is None or self._writes.access != access:
            if self._writes:
                self._writes.close()
            self._writes = WritePool(access, _parse(access.server))
        return self._writes

    async def _open(
        self, access: Access, request: Request, timeout: aiohttp.ClientTimeout
    ) -> aiohttp.ClientResponse:
        headers = {"Content-Type": request.content_type}
        if access.authorization:
            headers["Authorization"] = access.authorization
        proxy = _proxy(access)
        return await self._session.request(
            request.method,
            URL(access.server + request.target(), encoded=True),
            data=request.body,
            headers=headers,
            timeout=timeout,
            allow_redirects=False,
            ssl=access.tls,
            server_hostname=access.tls_server_name,
            proxy=proxy,
        )


def session_for(access: Access) -> aiohttp.ClientSession:
    """For a library that makes its own requests."""

    async def name_server(
        request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        request.server_hostname = access.tls_server_name
        return await send(request)

    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(ssl=access.tls),
        headers=COMMON_HEADERS | ({"Authorization": access.authorization} if access.authorization else {}),
        proxy=_proxy(access),
        middlewares=(name_server,),
    )


async def _read(reply: aiohttp.ClientResponse) -> Response:
    return Response(reply.status, await reply.read(), retry_after_s(reply.headers.get("Retry-After", "")))


def _proxy(access: Access) -> str | None:
    return access.proxy or proxy_from_environment(access.server)


@lru_cache(maxsize=8)
def _printable(server: str) -> str:
    return _parse(server).with_user(None).human_repr().rstrip("/")


def _parse(server: str) -> URL:
    try:
        url = URL(server)
    except ValueError:
        url = URL()
    if url.scheme not in ("http", "https") or not url.host:
        raise KubeError("the API server's address must be a URL such as https://host:6443")
    return url


@lru_cache(maxsize=8)
def proxy_from_environment(server: str) -> str | None:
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


def no_answer(error: Exception) -> NoAnswerError:
    # aiohttp's own messages can hold a proxy's address, password included.
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        return connect_failure(error.certificate_error)
    if isinstance(error, aiohttp.ClientConnectorError):
        return connect_failure(error.os_error)
    if isinstance(error, aiohttp.ConnectionTimeoutError):
        return connect_failure(error)
    if isinstance(error, TimeoutError):
        return NoAnswerError("timed out waiting for an answer", maybe_sent=True)
    return NoAnswerError(f"the connection failed ({type(error).__name__})", maybe_sent=True)

"""The real transport: HTTP/1.1, with aiohttp for reads and for all that goes through a proxy."""

import ssl
from collections.abc import AsyncGenerator
from functools import lru_cache

import aiohttp
from aiohttp_socks import ProxyError
from yarl import URL

from cranesched.kube.credentials import Access, Credentials
from cranesched.kube.proxy import SOCKS_ERRORS, environment_proxy, session_through, through, tls_through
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

# What a request with aiohttp raises if it gets no answer.
REQUEST_ERRORS = (aiohttp.ClientError, OSError, *SOCKS_ERRORS)


class HttpTransport:
    """The transport to a real API server."""

    def __init__(self, credentials: Credentials) -> None:
        self._credentials = credentials
        self._server = ""
        self._writes: WritePool | None = None
        # By proxy, which may change with the kubeconfig.
        self._sessions: dict[URL | None, aiohttp.ClientSession] = {}

    @property
    def server(self) -> str:
        return _printable(self._server)

    async def aclose(self) -> None:
        if self._writes:
            self._writes.close()
        for session in self._sessions.values():
            await session.close()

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
        except REQUEST_ERRORS as error:
            raise no_answer(error, _proxy(access)) from None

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
        except REQUEST_ERRORS as error:
            raise no_answer(error, _proxy(access)) from None

    def _write_pool(self, access: Access) -> WritePool:
        if self._writes is None or self._writes.access != access:
            if self._writes:
                self._writes.close()
            self._writes = WritePool(access, _parse(access.server))
        return self._writes

    def _session(self, proxy: URL | None) -> aiohttp.ClientSession:
        """Callers bound their own requests, so that one priority cannot use up another's connections."""
        if proxy not in self._sessions:
            self._sessions[proxy] = session_through(
                proxy,
                cookie_jar=aiohttp.DummyCookieJar(),
                # With no Accept-Encoding, the API server spends nothing on compressing lists.
                skip_auto_headers=("Accept-Encoding",),
                headers=COMMON_HEADERS,
            )
        return self._sessions[proxy]

    async def _open(
        self, access: Access, request: Request, timeout: aiohttp.ClientTimeout
    ) -> aiohttp.ClientResponse:
        headers = {"Content-Type": request.content_type}
        if access.authorization:
            headers["Authorization"] = access.authorization
        proxy = _proxy(access)
        return await self._session(proxy).request(
            request.method,
            URL(access.server + request.target(), encoded=True),
            data=request.body,
            headers=headers,
            timeout=timeout,
            allow_redirects=False,
            ssl=tls_through(proxy, access.tls, access.tls_server_name),
            server_hostname=access.tls_server_name,
        )


def session_for(access: Access) -> aiohttp.ClientSession:
    """For a library that makes its own requests."""
    proxy = _proxy(access)

    async def adapt(
        request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        request.server_hostname = access.tls_server_name
        try:
            reply = await send(request)
        except REQUEST_ERRORS as error:
            if proxy is None or isinstance(error, TimeoutError):
                raise
            # The library retries only aiohttp's errors, and would log the proxy's password with them.
            raise aiohttp.ClientConnectionError(str(no_answer(error, proxy))) from None
        if reply.status == 401:
            access.forget()
        return reply

    return session_through(
        proxy,
        tls=tls_through(proxy, access.tls, access.tls_server_name),
        headers=COMMON_HEADERS | ({"Authorization": access.authorization} if access.authorization else {}),
        middlewares=(adapt,),
    )


async def _read(reply: aiohttp.ClientResponse) -> Response:
    return Response(reply.status, await reply.read(), retry_after_s(reply.headers.get("Retry-After", "")))


def _proxy(access: Access) -> URL | None:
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
def proxy_from_environment(server: str) -> URL | None:
    return environment_proxy(_parse(server))


def no_answer(error: Exception, proxy: URL | None = None) -> NoAnswerError:
    failure = _failure(error)
    return NoAnswerError(f"{failure}{through(proxy)}", maybe_sent=failure.maybe_sent)


def _failure(error: Exception) -> NoAnswerError:
    # aiohttp's own messages can hold a proxy's address, password included.
    if isinstance(error, aiohttp.ClientHttpProxyError):
        return NoAnswerError(f"the tunnel was refused with status {error.status}", maybe_sent=False)
    if isinstance(error, ProxyError):
        return NoAnswerError(f"the tunnel was refused: {error}", maybe_sent=False)
    if isinstance(error, SOCKS_ERRORS):
        return connect_failure(error)
    for cause in (error.__cause__, error):
        if isinstance(cause, ssl.SSLCertVerificationError):
            return connect_failure(cause)
    if isinstance(error, aiohttp.ClientConnectorError):
        return connect_failure(error.os_error)
    if isinstance(error, aiohttp.ConnectionTimeoutError):
        return connect_failure(error)
    if isinstance(error, TimeoutError):
        return NoAnswerError("timed out waiting for an answer", maybe_sent=True)
    return NoAnswerError(f"the connection failed ({type(error).__name__})", maybe_sent=True)

"""The connection to one extender. Its address may hold a password, so no message quotes it."""

import os
import ssl
from contextlib import suppress
from io import BytesIO
from typing import Protocol

import aiohttp
from aiohttp.http import HttpProcessingError
from yarl import URL

from cranesched.api.errors import InputError, quote
from cranesched.config.extender import Extender, extender_name
from cranesched.kube.client_tls import client_context
from cranesched.kube.http import REQUEST_ERRORS, no_answer, proxy_from_environment
from cranesched.kube.proxy import session_through, through, tls_through
from cranesched.kube.transport import COMMON_HEADERS, JSON, KubeError


class CallError(Exception):
    """An extender gave no usable answer. The message is one line."""

    def __init__(self, message: str, *, may_have_acted: bool = True) -> None:
        super().__init__(message)
        self.may_have_acted = may_have_acted


class Endpoint(Protocol):
    """Something that posts requests to one extender."""

    async def post(self, path: str, body: bytes, *, max_bytes: int) -> bytes:
        """The body of an answer with status 200. Raises CallError. The caller sets the time limit."""


class HttpEndpoint:
    """An extender that is reached over HTTP or HTTPS."""

    def __init__(self, index: int, extender: Extender) -> None:
        """Raises InputError. It connects only when it is used."""
        self._extender, self._name = extender, extender_name(index)
        self._prefix = extender.url_prefix.rstrip("/")
        self._session: aiohttp.ClientSession | None = None
        try:
            is_usable = not self._prefix or bool(URL(self._prefix).host)
        except ValueError:
            is_usable = False
        if not is_usable:
            raise InputError(f"{self._name}.urlPrefix: its host or port is not valid")
        self._tls = self._load_tls()

    async def aclose(self) -> None:
        if self._session:
            await self._session.close()

    async def post(self, path: str, body: bytes, *, max_bytes: int) -> bytes:
        try:
            proxy = proxy_from_environment(self._prefix)
        except KubeError as error:
            raise CallError(str(error), may_have_acted=False) from None
        server_name = (self._tls and self._extender.tls_config.server_name) or None
        self._session = self._session or session_through(
            proxy,
            cookie_jar=aiohttp.DummyCookieJar(),
            skip_auto_headers=("Accept-Encoding",),
            auto_decompress=False,
            headers=COMMON_HEADERS | {"Content-Type": JSON},
            timeout=aiohttp.ClientTimeout(),
        )
        try:
            async with self._session.post(
                f"{self._prefix}/{path}",
                data=BytesIO(body),  # Sent in pieces, so that a long list of nodes does not hold up the loop.
                allow_redirects=False,
                ssl=tls_through(proxy, self._tls, server_name) if self._tls else True,
                server_hostname=server_name,
            ) as reply:
                if reply.status != 200:
                    raise CallError(f"it answered with status {reply.status}{through(proxy)}")
                return await _read(reply, max_bytes)
        except (*REQUEST_ERRORS, HttpProcessingError, ValueError) as error:
            with suppress(InputError):  # The certificates may have been rotated.
                self._tls = self._load_tls()
            failure = no_answer(error, proxy)
            raise CallError(str(failure), may_have_acted=failure.maybe_sent) from None

    def _load_tls(self) -> ssl.SSLContext | None:
        if not self._extender.uses_tls:
            return None
        tls = self._extender.tls_config
        has_pair = tls.has_certificate and tls.has_key
        authority = tls.ca_data or tls.ca_file
        certificate, key = (
            (tls.cert_data or tls.cert_file, tls.key_data or tls.key_file) if has_pair else ("", "")
        )
        for field, pem in (("caFile", authority), ("certFile", certificate), ("keyFile", key)):
            if pem and isinstance(pem, str) and not (os.path.isfile(pem) and os.access(pem, os.R_OK)):
                raise InputError(f"{self._name}.tlsConfig.{field}: cannot read {quote(pem)}")
        try:
            return client_context(
                authority=authority, certificate=certificate, key=key, verifies=self._extender.verifies_server
            )
        except ssl.SSLError:
            cause = "a certificate or key is not valid PEM, or the two do not match"
        except OSError as error:
            cause = str(error.strerror)
        raise InputError(f"{self._name}.tlsConfig: {cause}")


async def _read(reply: aiohttp.ClientResponse, max_bytes: int) -> bytes:
    body = bytearray()
    async for chunk in reply.content.iter_any():
        body += chunk
        if max(len(body), reply.content_length or 0) > max_bytes:
            raise CallError(f"its answer is larger than {max_bytes >> 20} MiB")
    return bytes(body)

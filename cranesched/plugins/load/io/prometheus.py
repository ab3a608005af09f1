"""Reads load from Prometheus."""

import asyncio
import math
import re
import ssl
from collections.abc import Iterator, Sequence
from pathlib import Path

import aiohttp
import msgspec
import structlog

from cranesched.api.errors import quote
from cranesched.config.load_source import LoadSource, Tls
from cranesched.kube.client_tls import client_context
from cranesched.kube.clock import Clock
from cranesched.kube.http import no_answer
from cranesched.kube.transport import COMMON_HEADERS
from cranesched.plugins.load.api.report import PodUsage, Reading, Report
from cranesched.plugins.load.io.queries import SAMPLE_TIME, node_query, pod_queries
from cranesched.plugins.load.io.source import SourceError

# Four times the answer for 150,000 pods.
MAX_ANSWER_BYTES = 64 << 20
_MAX_ERROR_BYTES = 64 << 10
_MAX_QUOTED = 300
_MAX_WARNINGS = 5
_FOREIGN = "the answer is not Prometheus'"
_HOST_AND_PORT = re.compile(r"(?:\[(.+)\]|([^:]+))(?::[0-9]+)?")

_log = structlog.get_logger()


class _Labels(msgspec.Struct, gc=False):
    instance: str = ""
    node: str = ""
    namespace: str = ""
    pod: str = ""
    sample: str = ""


class _Sample(msgspec.Struct, gc=False):
    metric: _Labels
    # The time, and a number that may be "NaN" or "+Inf".
    value: tuple[float, str]


class _Vector(msgspec.Struct):
    result: list[_Sample] | None = None


class _Answer(msgspec.Struct):
    data: _Vector | None = None
    warnings: list[str] | None = None


class _Failure(msgspec.Struct, rename="camel"):
    error_type: str
    error: str = ""


class Prometheus:
    """Reads node and pod usage with Prometheus queries."""

    reads_singly = True

    def __init__(self, source: LoadSource, clock: Clock) -> None:
        assert source.prometheus
        self._source, self._settings, self._clock = source, source.prometheus, clock
        # By query, as last logged.
        self._warnings: dict[str, list[str]] = {}
        # As last sent. A server may repeat it in what it says.
        self._token = ""
        # How far our clock is ahead of the server's.
        self._skew_s = 0.0

    async def nodes(self, metrics: Sequence[str]) -> Report:
        report, at_s = Report(are_shares=True), self._clock.now_s()
        for metric in metrics:
            samples = list(await self._ask(node_query(metric, self._source)))
            scraped_at_s = {
                _node_of(labels): time_s + self._skew_s
                for labels, time_s in samples
                if labels.sample == SAMPLE_TIME
            }
            shares = {_node_of(labels): share for labels, share in samples if labels.sample != SAMPLE_TIME}
            # A counter that runs a little fast makes an idle node's figure negative.
            report.nodes[metric] = {
                name: Reading(max(share, 0.0), scraped_at_s.get(name, at_s)) for name, share in shares.items()
            }
        return report

    async def pods(self) -> PodUsage:
        cpu, memory = [
            {(labels.namespace, labels.pod): amount for labels, amount in await self._ask(query)}
            for query in pod_queries(self._source)
        ]
        return {key: (cpu[key], memory[key]) for key in cpu if key in memory}

    async def _ask(self, query: str) -> Iterator[tuple[_Labels, float]]:
        if self._source.log_requests:
            _log.info("asking for load", url=self._settings.url, query=query)
        try:
            body = await self._fetch(query)
            answer = msgspec.json.decode(body, type=_Answer)
            if answer.data is None:
                raise SourceError(cause_in(body, token=self._token) or _FOREIGN)
            samples = [(sample.metric, float(sample.value[1])) for sample in answer.data.result or ()]
        except (aiohttp.ClientError, OSError) as error:
            raise SourceError(str(no_answer(error))) from None
        except (msgspec.DecodeError, ValueError, RecursionError):
            raise SourceError(_FOREIGN) from None
        self._note_warnings(query, answer.warnings or ())
        if answer.data.result:
            self._note_server_time(answer.data.result[0].value[0])
        return (sample for sample in samples if math.isfinite(sample[1]))

    def _note_server_time(self, evaluated_at_s: float) -> None:
        # A difference that the query's duration can explain is ignored, so that one scrape keeps one time.
        skew_s = self._clock.now_s() - evaluated_at_s
        if abs(skew_s - self._skew_s) > self._source.timeout:
            self._skew_s = skew_s

    def _note_warnings(self, query: str, given: Sequence[str]) -> None:
        # Prometheus gives them in no fixed order.
        warnings = [_quoted(text, self._token) for text in sorted(set(given))[:_MAX_WARNINGS]]
        if warnings == self._warnings.get(query, []):
            return
        self._warnings[query] = warnings
        if warnings:
            _log.warning("Prometheus warns about a query", query=query, warnings=warnings)
        else:
            _log.info("Prometheus no longer warns about a query", query=query)

    async def _fetch(self, query: str) -> bytearray:
        """The files are read each time, since tokens and certificates are rotated."""
        settings, body = self._settings, bytearray()
        token = self._token = _token(settings.bearer_token_file)
        async with aiohttp.request(
            "GET",
            f"{settings.url}/api/v1/query",
            params={"query": query, "timeout": f"{self._source.timeout:.0f}s"},
            headers=COMMON_HEADERS | ({"Authorization": f"Bearer {token}"} if token else {}),
            ssl=_context(settings.tls) if settings.url.lower().startswith("https") else True,
            server_hostname=settings.tls.server_name or None,
            allow_redirects=False,
        ) as reply:
            if reply.status != 200:
                cause = cause_in(await _error_body(reply), token=token)
                problem = f"Prometheus answered with status {reply.status}"
                raise SourceError(f"{problem}: {cause}" if cause else problem)
            async for chunk in reply.content.iter_any():
                body += chunk
                if len(body) > MAX_ANSWER_BYTES:
                    raise SourceError(f"the answer is larger than {MAX_ANSWER_BYTES >> 20} MiB")
        return body


def cause_in(body: bytes | bytearray, *, token: str = "") -> str:
    """What an error answer says, quoted. Empty if it is not Prometheus', as with a proxy's page."""
    try:
        failure = msgspec.json.decode(body, type=_Failure)
    except (msgspec.DecodeError, ValueError, RecursionError):
        return ""
    return _quoted(f"{failure.error_type}: {failure.error}", token)


def _quoted(text: str, token: str) -> str:
    return quote(text.replace(token, "[token]") if token else text, limit=_MAX_QUOTED)


async def _error_body(reply: aiohttp.ClientResponse) -> bytes:
    """Empty if it is too long or breaks off, since the status is worth reporting without it."""
    try:
        await reply.content.readexactly(_MAX_ERROR_BYTES)
    except asyncio.IncompleteReadError as whole:
        return whole.partial
    except (aiohttp.ClientError, OSError):
        pass
    return b""


def _node_of(labels: _Labels) -> str:
    """Its name, or one of its addresses."""
    parts = _HOST_AND_PORT.fullmatch(labels.instance)
    return labels.node or (parts[1] or parts[2] if parts else labels.instance)


def _token(token_file: str) -> str:
    if not token_file:
        return ""
    try:
        token = Path(token_file).read_text(encoding="utf-8-sig", errors="replace").strip()
    except OSError as error:
        raise SourceError(f"bearerTokenFile: {quote(token_file)}: {error.strerror}") from None
    if not (token.isascii() and token.isprintable() and token):
        raise SourceError(f"bearerTokenFile: {quote(token_file)} must hold one line of ASCII")
    return token


def _context(tls: Tls) -> ssl.SSLContext:
    try:
        return client_context(
            authority=tls.ca_file,
            certificate=tls.cert_file,
            key=tls.key_file,
            verifies=not tls.insecure_skip_verify,
        )
    except OSError as error:
        raise SourceError(f"tls: cannot load caFile, certFile or keyFile: {error.strerror}") from None

"""The one interface through which the network is reached."""

import ssl
from collections.abc import AsyncGenerator, Callable
from typing import Protocol

import msgspec

from cranesched import __version__

JSON = "application/json"
MERGE_PATCH = "application/merge-patch+json"
APPLY_PATCH = "application/apply-patch+yaml"
STRATEGIC_MERGE_PATCH = "application/strategic-merge-patch+json"
COMMON_HEADERS = {"User-Agent": f"cranesched/{__version__}", "Accept": JSON}
CONNECT_TIMEOUT_S = 10.0
# The most that the server may spend on a write that has a `time_left_s`.
WRITE_TIMEOUT_S = 15.0
_MAX_RETRY_AFTER_S = 60.0


class Request(msgspec.Struct, frozen=True, gc=False):
    """One HTTP request to the API server."""

    method: str
    # With its query, already escaped.
    path: str
    body: bytes | None = None
    content_type: str = JSON
    timeout_s: float = 30.0
    # How long the write may take to land. It raises if the write must not be sent at all.
    time_left_s: Callable[[], float] | None = None
    # Whether it is sent again after a 429.
    may_repeat: bool = True

    def target(self) -> str:
        """The path to send. A transport asks at the last moment, with no wait before the bytes leave."""
        if self.time_left_s is None:
            return self.path
        timeout_ms = int(1000 * min(self.time_left_s(), WRITE_TIMEOUT_S))
        return f"{self.path}{'&' if '?' in self.path else '?'}timeout={max(timeout_ms, 1)}ms"


class _Status(msgspec.Struct):
    message: str = ""


class Response(msgspec.Struct, frozen=True, gc=False):
    """The API server's answer to a request."""

    status: int
    body: bytes
    retry_after_s: float | None = None

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    @property
    def problem(self) -> str:
        try:
            message = msgspec.json.decode(self.body, type=_Status).message
        except msgspec.DecodeError:
            message = ""
        return message or f"HTTP status {self.status}"


class KubeError(Exception):
    """The API server could not be used. The message is one line and holds no credentials."""


class NoAnswerError(KubeError):
    """A request got no answer. With `maybe_sent`, the server may still have acted on it."""

    def __init__(self, message: str, *, maybe_sent: bool) -> None:
        super().__init__(message)
        self.maybe_sent = maybe_sent


class StatusError(KubeError):
    """The server answered with an error status."""

    def __init__(self, response: Response) -> None:
        super().__init__(response.problem)
        self.response = response


def retry_after_s(header: str) -> float | None:
    return min(float(header), _MAX_RETRY_AFTER_S) if header.isdecimal() else None


def connect_failure(error: Exception) -> NoAnswerError:
    if isinstance(error, ssl.SSLCertVerificationError):
        cause = f"its certificate is not trusted: {error.verify_message}"
    elif isinstance(error, ssl.SSLError):
        cause = "the TLS handshake failed"
    elif isinstance(error, TimeoutError):
        cause = "timed out connecting"
    else:
        cause = getattr(error, "strerror", None) or "cannot connect"
    return NoAnswerError(cause, maybe_sent=False)


class Transport(Protocol):
    """Sends requests to the API server, or to a simulated one."""

    @property
    def server(self) -> str:
        """The address, for messages."""

    async def send(self, request: Request) -> Response:
        """Returns any answer, or raises NoAnswerError."""

    def stream(self, path: str, *, silence_s: float) -> AsyncGenerator[bytes]:
        """An empty chunk once the server accepts, then the body. Raises NoAnswerError or StatusError."""

"""The one interface through which the network is reached."""

from collections.abc import AsyncGenerator
from dataclasses import dataclass
from typing import Protocol

import msgspec

JSON = "application/json"
MERGE_PATCH = "application/merge-patch+json"
STRATEGIC_MERGE_PATCH = "application/strategic-merge-patch+json"


@dataclass(frozen=True, slots=True)
class Request:
    method: str
    # With its query, already escaped.
    path: str
    body: bytes | None = None
    content_type: str = JSON
    timeout_s: float = 30.0


class _Status(msgspec.Struct):
    message: str = ""


@dataclass(frozen=True, slots=True)
class Response:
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
    def __init__(self, message: str, *, maybe_sent: bool) -> None:
        super().__init__(message)
        self.maybe_sent = maybe_sent


class StatusError(KubeError):
    def __init__(self, response: Response) -> None:
        super().__init__(response.problem)
        self.response = response


class Transport(Protocol):
    @property
    def server(self) -> str:
        """The address, for messages."""

    async def send(self, request: Request) -> Response:
        """Returns any answer, or raises NoAnswerError."""

    def stream(self, path: str, *, silence_s: float) -> AsyncGenerator[bytes]:
        """An empty chunk once the server accepts, then the body. Raises NoAnswerError or StatusError."""

"""Requests that honour the server's call to slow down."""

from collections.abc import Callable
from functools import lru_cache
from typing import TypeVar
from urllib.parse import quote

import msgspec

from cranesched.api import kinds
from cranesched.api.pod import Pod
from cranesched.kube.clock import Clock
from cranesched.kube.transport import KubeError, NoAnswerError, Request, Response, StatusError, Transport

_Body = TypeVar("_Body")

# As in client-go.
_MAX_RETRIES = 10


class Client:
    """Sends requests over a transport, and repeats those that the server asks it to."""

    def __init__(self, transport: Transport, clock: Clock) -> None:
        self.transport = transport
        self.clock = clock
        # Told each try's method, status (0 for no answer) and duration.
        self.on_try: Callable[[str, int, float], None] = lambda method, status, duration_s: None

    async def send(self, request: Request) -> Response:
        """Repeats a request that the server turned away. Raises NoAnswerError."""
        for _ in range(_MAX_RETRIES):
            started_at_s = self.clock.now_s()
            try:
                response = await self.transport.send(request)
            except NoAnswerError:
                self.on_try(request.method, 0, self.clock.now_s() - started_at_s)
                raise
            self.on_try(request.method, response.status, self.clock.now_s() - started_at_s)
            # After a 5xx a write may have gone through, which only the caller can deal with.
            is_safe = (
                response.status >= 500 and request.method == "GET" and response.retry_after_s is not None
            )
            if not request.may_repeat or (response.status != 429 and not is_safe):
                break
            await self.clock.sleep(1.0 if response.retry_after_s is None else response.retry_after_s)
        return response

    async def fetch(self, request: Request, body_type: type[_Body]) -> _Body:
        """The body of a successful answer. Raises KubeError."""
        response = await self.send(request)
        if not response.ok:
            raise StatusError(response)
        try:
            return msgspec.json.decode(response.body, type=body_type)
        except msgspec.DecodeError:
            raise KubeError("the answer is not the Kubernetes API's") from None


def pod_path(pod: Pod) -> str:
    return f"{_pods_path(pod.namespace)}/{quote(pod.name, safe='')}"


@lru_cache(maxsize=1024)
def _pods_path(namespace: str) -> str:
    return kinds.POD.path(quote(namespace, safe=""))

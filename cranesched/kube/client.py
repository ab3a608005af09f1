"""Requests that honour the server's call to slow down."""

from collections.abc import Callable
from urllib.parse import quote

from cranesched.kube.clock import Clock
from cranesched.kube.transport import Request, Response, StatusError, Transport
from cranesched.model import kinds
from cranesched.model.pod import Pod

# As in client-go.
_MAX_RETRIES = 10


class Client:
    def __init__(self, transport: Transport, clock: Clock) -> None:
        self.transport = transport
        self.clock = clock

    async def send(self, request: Request, *, before_each_try: Callable[[], None] | None = None) -> Response:
        """Repeats a request that the server turned away. Raises NoAnswerError."""
        for _ in range(_MAX_RETRIES):
            if before_each_try:
                before_each_try()
            response = await self.transport.send(request)
            # After a 5xx a write may have gone through, which only the caller can deal with.
            is_safe = (
                response.status >= 500 and request.method == "GET" and response.retry_after_s is not None
            )
            if response.status != 429 and not is_safe:
                break
            await self.clock.sleep(1.0 if response.retry_after_s is None else response.retry_after_s)
        return response

    async def get(self, path: str, *, timeout_s: float = 60.0) -> bytes:
        response = await self.send(Request("GET", path, timeout_s=timeout_s))
        if not response.ok:
            raise StatusError(response)
        return response.body


def pod_path(pod: Pod) -> str:
    return f"{kinds.POD.path(quote(pod.namespace, safe=''))}/{quote(pod.name, safe='')}"

"""Lists a resource a page at a time."""

from collections.abc import AsyncGenerator
from urllib.parse import urlencode

import msgspec

from cranesched.kube.client import Client
from cranesched.kube.transport import Request
from cranesched.model import wire

PAGE_SIZE = 500


class _ListMetadata(wire.Wire):
    resource_version: str = ""
    next_page: str = msgspec.field(default="", name="continue")


class Page(msgspec.Struct):
    metadata: _ListMetadata
    items: list[msgspec.Raw] | None = None


async def pages(
    client: Client, path: str, *, field_selector: str = "", size: int = PAGE_SIZE
) -> AsyncGenerator[Page]:
    """A consistent read. Raises KubeError."""
    query = {"limit": size, "continue": "", "fieldSelector": field_selector}
    while True:
        url = f"{path}?{urlencode({key: value for key, value in query.items() if value})}"
        page = await client.fetch(Request("GET", url, timeout_s=60), Page)
        yield page
        if not page.metadata.next_page:
            return
        query["continue"] = page.metadata.next_page

"""Lists a resource a page at a time."""

from collections.abc import AsyncGenerator
from contextlib import suppress
from urllib.parse import urlencode

import msgspec

from cranesched.api import wire
from cranesched.kube.client import Client
from cranesched.kube.transport import Request, StatusError

PAGE_SIZE = 500


class _ListMetadata(wire.Wire):
    resource_version: str = ""
    next_page: str = msgspec.field(default="", name="continue")


class Page(msgspec.Struct):
    """One page of a list response."""

    metadata: _ListMetadata
    items: list[msgspec.Raw] | None = None


async def pages(
    client: Client,
    path: str,
    *,
    field_selector: str = "",
    label_selector: str = "",
    size: int = PAGE_SIZE,
    is_consistent: bool = True,
) -> AsyncGenerator[Page]:
    """Raises KubeError. One that need not be consistent goes on when it outlasts etcd's history."""
    query = {"limit": size, "continue": "", "fieldSelector": field_selector, "labelSelector": label_selector}
    while True:
        url = f"{path}?{urlencode({key: value for key, value in query.items() if value})}"
        try:
            page = await client.fetch(Request("GET", url, timeout_s=60), Page)
        except StatusError as error:
            if is_consistent or (offered := _offered_place(error)) in ("", query["continue"]):
                raise
            query["continue"] = offered
            continue
        yield page
        if not page.metadata.next_page:
            return
        query["continue"] = page.metadata.next_page


def _offered_place(error: StatusError) -> str:
    if error.response.status == 410:
        with suppress(msgspec.DecodeError):
            return msgspec.json.decode(error.response.body, type=Page).metadata.next_page
    return ""

"""Keeps other sites away from a server that holds what the user's credentials can read."""

import re

from aiohttp import hdrs, web
from aiohttp.typedefs import Handler

# With any port, since ssh may forward another.
_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:[0-9]+)?", re.IGNORECASE)
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}


@web.middleware
async def only_from_here(request: web.Request, handler: Handler) -> web.StreamResponse:
    # A site can point its own name at 127.0.0.1, but its requests then still bear that name.
    if not _LOOPBACK.fullmatch(request.headers.get(hdrs.HOST, "")):
        raise web.HTTPForbidden(text="Open this page at 127.0.0.1 or localhost.\n")
    if request.path != "/" and request.headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin"):
        raise web.HTTPForbidden(text="Other sites may not ask for this.\n")
    return await handler(request)


async def add_safety_headers(_: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)

"""`cranesched ui`."""

import asyncio
import logging
import socket
from collections.abc import Callable
from contextlib import AsyncExitStack

import structlog

from cranesched.cli.explanation_text import sections
from cranesched.cli.reading import reading, say_notes
from cranesched.survey.inquiry import Inquiry
from cranesched.survey.mirror import mirrored
from cranesched.survey.situation import Sources
from cranesched.survey.vantage import Vantage
from cranesched.ui.routes import dashboard
from cranesched.ui.server import listen, serving


def run_ui(sources: Sources, port: int, announce: Callable[[str], None]) -> None:
    """Until it is interrupted. `announce` is given the page's address."""
    # The page itself says what cannot be read.
    structlog.configure(wrapper_class=structlog.make_filtering_bound_logger(logging.ERROR))
    with listen(port) as listener:
        inquiry = None
        if sources.paths:
            with reading() as progress:
                inquiry = Inquiry(sources, progress)
            say_notes(inquiry.notes)
        asyncio.run(_serve(sources, inquiry, listener, announce))


async def _serve(
    sources: Sources, vantage: Vantage | None, listener: socket.socket, announce: Callable[[str], None]
) -> None:
    async with AsyncExitStack() as stack:
        if vantage is None:
            with reading() as progress:
                vantage = await stack.enter_async_context(mirrored(sources, progress))
        announce(await stack.enter_async_context(serving(dashboard(vantage, sections), listener)))
        await asyncio.Event().wait()

"""What the page may ask for. These routes serve the page alone, and may change with it."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from cranesched.api.errors import InputError
from cranesched.explain.explanation import Explanation
from cranesched.framework.observers import DashboardPlugin, DashboardView
from cranesched.framework.window import Window
from cranesched.plugins.registry import PLUGINS
from cranesched.sources.cluster_view import ClusterView
from cranesched.ui.guard import add_safety_headers, only_from_here
from cranesched.ui.views.nodes import node_details, node_map
from cranesched.ui.views.waiting import WaitingList

# Turns an explanation into headings with their lines.
Describe = Callable[[Explanation], Iterable[tuple[str, list[str]]]]
_Query = Mapping[str, str]
_PAGE = Path(__file__).with_name("page")


def dashboard(view: ClusterView, describe: Describe) -> web.Application:
    engine, waiting = view.engine, WaitingList(view)

    def explanation(query: _Query) -> dict[str, Any]:
        found = view.explain(query.get("namespace", ""), query.get("name", ""))
        return {"sections": list(describe(found))}

    views: dict[str, Callable[[_Query], dict[str, Any]]] = {
        "nodes": lambda query: node_map(
            engine, _window(query), by=query.get("by", ""), colour=query.get("colour", "")
        ),
        "node": lambda query: node_details(engine, query.get("name", "")),
        "waiting": lambda query: waiting.groups(_window(query)),
        "pod": explanation,
    }

    def windowed(render: DashboardView, query: _Query) -> dict[str, Any]:
        return render(engine, _window(query))

    for plugin in PLUGINS:
        if issubclass(plugin, DashboardPlugin):
            views |= {name: partial(windowed, render) for name, render in plugin.dashboard_views().items()}

    def answering(render: Callable[[_Query], dict[str, Any]]) -> Handler:
        async def answer(request: web.Request) -> web.Response:
            engine.run_timers(view.now_s)
            try:
                found = {"view": render(request.query)}
            except InputError as error:
                found = {"view": {"error": str(error)}}
            body = msgspec.json.encode(found | {"summary": _summary(view)})
            return web.Response(body=body, content_type="application/json")

        return answer

    async def index(_: web.Request) -> web.FileResponse:
        return web.FileResponse(_PAGE / "index.html")

    app = web.Application(middlewares=[only_from_here])
    app.on_response_prepare.append(add_safety_headers)
    app.add_routes([web.get(f"/api/{name}", answering(render)) for name, render in views.items()])
    app.add_routes([web.get("/", index), web.static("/page", _PAGE)])
    return app


def _summary(view: ClusterView) -> dict[str, Any]:
    cluster = view.engine.cluster
    return {
        "nodes": len(cluster.nodes),
        "placed": len(cluster.pods),
        "waiting": sum(not pod.terminating for pod in view.waiting()),
        "isStale": view.is_stale,
        "notes": view.notes,
    }


def _window(query: _Query) -> Window:
    limit = query.get("limit", "")
    window = Window(query.get("find", ""))
    return window._replace(limit=int(limit)) if limit.isdecimal() and len(limit) < 9 else window

"""Reads extenders' answers as Go would: names of fields in any case, and null for anything."""

from collections.abc import Collection, Iterable
from functools import cache
from typing import Any

import msgspec
from msgspec import Raw

from cranesched.api.errors import quote
from cranesched.kube.extenders.endpoint import CallError
from cranesched.scheduler.extenders.requests import FilterResponse, PreemptResponse, PrioritizeResponse

_MAX_MESSAGE_CHARS = 300
_NULL = Raw(b"null")


class _Fields:
    """One JSON object. A value is decoded only when it is asked for, since whole Nodes come back."""

    def __init__(self, raw: bytes | Raw, name: str) -> None:
        fields = _decode(raw, dict[str, Raw], name) or {}
        self._fields = {key.lower(): value for key, value in fields.items()}

    def get(self, name: str, of_type: Any) -> Any:
        return _decode(self._fields.get(name.lower(), _NULL), of_type, name)

    def child(self, name: str) -> "_Fields":
        return _Fields(self._fields.get(name.lower(), _NULL), name)

    def children(self, name: str) -> list["_Fields"]:
        return [_Fields(raw, name) for raw in self.get(name, list[Raw]) or ()]


def read_filtered(body: bytes, asked: Collection[str], *, by_name: bool) -> FilterResponse:
    reply = _without_error(body)
    passed = reply.get("NodeNames", list[str]) if by_name else None
    if passed is None:
        passed = [node.child("metadata").get("name", str) for node in reply.child("Nodes").children("items")]
    _check_asked(passed, asked)
    failed, unresolvable = (
        {name: _as_text(text or "") for name, text in messages.items() if name in asked}
        for field in ("FailedNodes", "FailedAndUnresolvableNodes")
        for messages in [reply.get(field, dict[str, str | None]) or {}]
    )
    return FilterResponse(frozenset(passed), failed, unresolvable)


def read_scored(body: bytes, asked: Collection[str]) -> PrioritizeResponse:
    """As in kube-scheduler, a node's entries add up, and those of other nodes are ignored."""
    scores = dict.fromkeys(asked, 0)
    for raw in _decode(body, list[Raw], "the top level") or ():
        entry = _Fields(raw, "an entry")
        if (host := entry.get("Host", str)) in scores:
            scores[host] += entry.get("Score", int) or 0
    return PrioritizeResponse(scores)


def read_preempt_response(body: bytes, asked: Collection[str]) -> PreemptResponse:
    field = "NodeNameToMetaVictims"
    by_node = _Fields(body, "the top level").get(field, dict[str, Raw]) or {}
    _check_asked(by_node, asked)
    return PreemptResponse(
        {
            name: frozenset(pod.get("UID", str) for pod in _Fields(raw, field).children("Pods"))
            for name, raw in by_node.items()
        }
    )


def read_bound(body: bytes) -> None:
    _without_error(body)


def _without_error(body: bytes) -> _Fields:
    reply = _Fields(body, "the top level")
    if error := reply.get("Error", str):
        raise CallError(_as_text(error), may_have_acted=False)
    return reply


def _decode(raw: bytes | Raw, of_type: Any, name: str) -> Any:
    try:
        return _decoder(of_type).decode(raw)
    except msgspec.ValidationError:
        raise CallError(f"in its answer, {name} has the wrong type") from None
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        raise CallError("its answer is not JSON") from None


@cache
def _decoder(of_type: Any) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(of_type | None)


def _check_asked(names: Iterable[str], asked: Collection[str]) -> None:
    for name in names:
        if name not in asked:
            raise CallError(f"its answer has the node {quote(name)}, which it was not asked about")


def _as_text(message: str) -> str:
    """It goes into conditions, Events and logs."""
    short = message if len(message) <= _MAX_MESSAGE_CHARS else f"{message[:_MAX_MESSAGE_CHARS]}..."
    return short if short.isprintable() else "".join(c if c.isprintable() else " " for c in short)

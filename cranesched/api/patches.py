"""Patches as `kubectl patch` takes them: a mapping is a merge patch, and a list is a JSON Patch."""

from copy import deepcopy
from typing import Any

Operation = dict[str, Any]
Patch = dict[str, Any] | list[Operation]


class PatchError(Exception):
    """The document lacks what the patch starts from."""


def put(value: Any, *path: str | int) -> Operation:
    """Sets a key. As the last part of the path, `-` appends to a list."""
    return {"op": "add", "path": _pointer(path), "value": value}


def remove(*path: str | int) -> Operation:
    return {"op": "remove", "path": _pointer(path)}


def expect(value: Any, *path: str | int) -> Operation:
    """Fails the patch if the list has changed since, and an index would mean another entry."""
    return {"op": "test", "path": _pointer(path), "value": value}


def patched(document: dict[str, Any], patch: Patch) -> dict[str, Any]:
    """The document must be as JSON decodes, with lists and no tuples. It is left as it is."""
    if isinstance(patch, dict):
        return _merged(document, patch)
    document = deepcopy(document)
    for operation in patch:
        try:
            _apply(document, operation)
        except LookupError:
            raise PatchError(operation["path"]) from None
    return document


def _merged(document: Any, patch: dict[str, Any]) -> dict[str, Any]:
    merged = dict(document) if isinstance(document, dict) else {}
    for key, value in patch.items():
        if value is None:
            merged.pop(key, None)
        else:
            merged[key] = _merged(merged.get(key), value) if isinstance(value, dict) else value
    return merged


def _apply(parent: Any, operation: Operation) -> None:
    *path, last = (part.replace("~1", "/").replace("~0", "~") for part in operation["path"].split("/")[1:])
    for part in path:
        parent = parent[int(part) if isinstance(parent, list) else part]
    key = last if isinstance(parent, dict) else len(parent) if last == "-" else int(last)
    if operation["op"] == "remove":
        del parent[key]
    elif operation["op"] == "test":
        if parent[key] != operation["value"]:
            raise PatchError(operation["path"])
    elif isinstance(parent, list):
        parent.insert(key, deepcopy(operation["value"]))
    else:
        parent[key] = deepcopy(operation["value"])


def _pointer(path: tuple[str | int, ...]) -> str:
    return "".join(f"/{str(part).replace('~', '~0').replace('/', '~1')}" for part in path)

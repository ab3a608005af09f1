"""Patches as `kubectl patch` takes them: a mapping is a merge patch, and a list is a JSON Patch."""

from typing import Any

from jsonpatch import JsonPatchException, apply_patch, path_join
from jsonpointer import JsonPointerException

Operation = dict[str, Any]
Patch = dict[str, Any] | list[Operation]


class PatchError(Exception):
    """The document lacks what the patch starts from."""


def put(value: Any, *path: str | int) -> Operation:
    """Sets a key. As the last part of the path, `-` appends to a list."""
    return {"op": "add", "path": path_join(path), "value": value}


def remove(*path: str | int) -> Operation:
    return {"op": "remove", "path": path_join(path)}


def expect(value: Any, *path: str | int) -> Operation:
    """Fails the patch if the list has changed since, and an index would mean another entry."""
    return {"op": "test", "path": path_join(path), "value": value}


def patched(document: dict[str, Any], patch: Patch) -> dict[str, Any]:
    """The document must be as JSON decodes, with lists and no tuples. It is left as it is."""
    if isinstance(patch, dict):
        return _merged(document, patch)
    try:
        result: dict[str, Any] = apply_patch(document, patch)
    except (JsonPatchException, JsonPointerException) as error:
        raise PatchError(str(error)) from None
    return result


def _merged(document: Any, patch: dict[str, Any]) -> dict[str, Any]:
    merged = dict(document) if isinstance(document, dict) else {}
    for key, value in patch.items():
        if value is None:
            merged.pop(key, None)
        else:
            merged[key] = _merged(merged.get(key), value) if isinstance(value, dict) else value
    return merged

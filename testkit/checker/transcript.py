"""A record as text, with only what each change altered."""

import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from testkit.checker.record import Change, Key

_NOISE = ("resourceVersion", "managedFields", "apiVersion", "kind", "holderIdentity", "renewTime")


def transcript(changes: Iterable[Change], start_s: float) -> Iterator[str]:
    known: dict[tuple[str, Key], Any] = {}
    for version, at_s, kind, key, manifest in changes:
        text = json.dumps(_altered(known.get((kind, key)), manifest)) if manifest else "deleted"
        known[kind, key] = manifest
        if text != "{}":
            yield f"{at_s - start_s:8.3f} {version} {kind} {'/'.join(key).lstrip('/')} {text}"


def totals(tally: Mapping[str, int]) -> str:
    return "\n".join(f"{count:>9,} {name}" for name, count in sorted(tally.items()))


def _altered(before: Any, after: Any) -> Any:
    if not isinstance(after, dict):
        return after
    before = before if isinstance(before, dict) else {}
    keys = [key for key in before | after if key not in _NOISE and before.get(key) != after.get(key)]
    parts = {key: _altered(before.get(key), after.get(key)) for key in keys}
    return {key: part for key, part in parts.items() if part != {}}

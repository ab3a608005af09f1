"""The checkpoint's format: the data of a ConfigMap, with one JSON section for each plugin."""

import re
from collections.abc import Mapping
from typing import Any

import msgspec

from cranesched.api.errors import quote
from cranesched.framework.handle import SchedulerView
from cranesched.framework.observers import Checkpointer

VERSION_KEY, VERSION = "version", "1"
SAVED_AT_KEY = "savedAt"
MAX_SECTION_BYTES = 256 * 1024
# A ConfigMap holds 1 MiB.
MAX_BYTES = 3 * MAX_SECTION_BYTES
_SUFFIX = ".json"


class History:
    """Moves the history of one engine's plugins to and from a checkpoint's data.

    Both directions return their problems in words. Each problem costs one section, or with an unknown
    version all of them.
    """

    def __init__(self, view: SchedulerView) -> None:
        self._view = view
        self._plugins = {_key_of(plugin): plugin for plugin in view.plugins(Checkpointer)}
        # The keys of the sections that the last `restore` was given.
        self._restored: set[str] = set()

    def own(self, data: Mapping[str, str]) -> dict[str, str]:
        """The data without the sections of plugins that are not enabled."""
        return {key: text for key, text in data.items() if key in (VERSION_KEY, SAVED_AT_KEY, *self._plugins)}

    def restore(self, data: Mapping[str, str], now_s: float) -> list[str]:
        if data and (version := data.get(VERSION_KEY, "")) != VERSION:
            return [f"its version is {quote(version)}, and this release reads {VERSION}"]
        self._view.refresh(now_s)
        problems = []
        for key, plugin in self._plugins.items():
            if key in data or key in self._restored:
                try:
                    saved = msgspec.json.decode(_bounded(data.get(key, "null").encode()))
                    with self._view.cluster.transaction() as transaction:
                        plugin.restore(saved)
                        transaction.commit()
                except Exception as error:
                    problems.append(_problem(key, error))
        self._restored = self._plugins.keys() & data
        return problems

    def sections(self, stored: Mapping[str, str], now_s: float) -> tuple[dict[str, str], list[str]]:
        """What to save. Stored sections of plugins that are not enabled are kept while there is room."""
        self._view.refresh(now_s)
        sections, problems, room = {}, [], MAX_BYTES
        for key, plugin in self._plugins.items():
            try:
                if (value := plugin.checkpoint()) is not None:
                    encoded = _bounded(msgspec.json.encode(value), room)
                    sections[key], room = encoded.decode(), room - len(encoded)
            except Exception as error:
                problems.append(_problem(key, error))
        for key, text in sections_of(stored).items():
            if key not in self._plugins and (size := len(key) + len(text.encode())) <= room:
                sections[key], room = text, room - size
        return sections, problems


def sections_of(data: Mapping[str, str]) -> dict[str, str]:
    is_known = data.get(VERSION_KEY) == VERSION
    return {key: text for key, text in data.items() if is_known and key.endswith(_SUFFIX)}


def _key_of(plugin: Any) -> str:
    return re.sub(r"[^-\w]", "_", plugin.name, flags=re.ASCII) + _SUFFIX


def _bounded(encoded: bytes, room: int = MAX_BYTES) -> bytes:
    if len(encoded) > (limit := min(room, MAX_SECTION_BYTES)):
        raise ValueError(f"it is larger than {limit:,} bytes")
    return encoded


def _problem(key: str, error: Exception) -> str:
    return f"{key}: {type(error).__name__}: {str(error)[:200]}"

"""Reads YAML or JSON into dicts, lists, strings and None.

Scalars stay as they were typed, because only the field knows what one means: `1.10` is a version in a
label and a number in a quantity, and `no` is a country or a boolean.
"""

import gzip
import json
import re
import zlib
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import IO, Any

import yaml

from cranesched.model.errors import InputError, quote

MAX_FILE_BYTES = 1 << 30
MAX_DEPTH = 200
# Aliases may expand to this many values, and one more for each character of the text.
MAX_ALIASED_VALUES = 5_000_000
# A long scalar counts as several values.
_CHARACTERS_PER_VALUE = 100

_NULLS = ("", "~", "null", "Null", "NULL")
_BLANK = re.compile(r"\s*")
_LOOKS_LIKE_JSON = re.compile(r'\s*(\[\s*)?\{\s*"')
_TOO_LARGE = (
    f"larger than the limit of {MAX_FILE_BYTES >> 30} GiB; to save a cluster, use `cranesched snapshot`"
)
_TOO_DEEP = f"nested more than {MAX_DEPTH} levels deep"


def read_file(path: Path) -> list[Any]:
    return parse(read_bytes(path), source=str(path))


def read_bytes(path: Path) -> bytes:
    """A file whose name ends in .gz is unpacked."""
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"{path}: {_TOO_LARGE}")
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as stream:
            return read_stream(stream, source=str(path))
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise InputError(f"{path}: is not a whole gzip file") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


def read_stream(stream: IO[bytes] | gzip.GzipFile, *, source: str) -> bytes:
    data = stream.read(MAX_FILE_BYTES + 1)
    if len(data) > MAX_FILE_BYTES:
        raise InputError(f"{source}: {_TOO_LARGE}")
    return data


def parse(data: bytes, *, source: str, max_aliased_values: int = MAX_ALIASED_VALUES) -> list[Any]:
    """The documents in `data` that are not empty."""
    try:
        documents = _documents(data.decode(json.detect_encoding(data)), max_aliased_values)
        check_depth(documents)
    except RecursionError:
        raise InputError(f"{source}: {_TOO_DEEP}") from None
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"{source}: line {line}: not UTF-8 text; save the file as UTF-8") from None
    except yaml.MarkedYAMLError as error:
        where = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        context = f" {error.context}" if error.context else ""
        hint = " (a tab, or a Markdown fence?)" if "cannot start any token" in str(error.problem) else ""
        raise InputError(f"{source}: {where}invalid YAML: {error.problem}{context}{hint}") from None
    except (yaml.YAMLError, InputError) as error:
        raise InputError(f"{source}: {str(error).splitlines()[0]}") from None
    return [document for document in documents if document is not None]


def check_depth(documents: list[Any]) -> None:
    """Aliases and JSON can nest deeply without the YAML reader noticing."""
    level = documents
    for _ in range(MAX_DEPTH + 1):
        mappings = {id(value): value.values() for value in level if isinstance(value, dict)}
        lists = {id(value): value for value in level if isinstance(value, list)}
        if not (level := list(chain(*mappings.values(), *lists.values()))):
            return
    raise InputError(_TOO_DEEP)


def _documents(text: str, max_aliased_values: int) -> list[Any]:
    if _LOOKS_LIKE_JSON.match(text):
        with suppress(json.JSONDecodeError):  # YAML also covers JSON with `---`, comments or trailing commas.
            return list(_json_documents(text))
    return list(_YamlComposer(text, max_aliased_values + len(text)).documents())


def _json_documents(text: str) -> Iterator[Any]:
    decoder = json.JSONDecoder(
        parse_int=str, parse_float=str, parse_constant=str, object_pairs_hook=_json_object
    )
    position = 0
    while (blank := _BLANK.match(text, position)) and blank.end() < len(text):
        document, position = decoder.raw_decode(text, blank.end())
        yield document


def _json_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping: dict[str, Any] = {}
    for key, value in pairs:
        if mapping.setdefault(key, value) != value:
            raise InputError(f"the key {quote(key)} is given twice, with different values")
    return mapping


class _YamlComposer:
    """Builds values from libyaml's events, since its own composer has no limits and drops repeated keys."""

    def __init__(self, text: str, max_aliased_values: int) -> None:
        self._events: Iterator[Any] = yaml.parse(text, Loader=yaml.CSafeLoader)
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._values = 0
        self._aliased_values = 0
        self._max_aliased_values = max_aliased_values

    def documents(self) -> Iterator[Any]:
        for event in self._events:
            if isinstance(event, yaml.DocumentStartEvent):
                yield self._value(next(self._events), 0)

    def _value(self, event: Any, depth: int) -> Any:
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event)
        if depth > MAX_DEPTH:
            raise _at(event, _TOO_DEEP)
        first = self._values
        self._values += 1
        value: Any
        if isinstance(event, yaml.ScalarEvent):
            value = None if event.implicit[0] and event.value in _NULLS else event.value
            self._values += len(event.value) // _CHARACTERS_PER_VALUE
        elif isinstance(event, yaml.MappingStartEvent):
            value = self._mapping(depth + 1)
        else:
            value = []
            while not isinstance(item := next(self._events), yaml.SequenceEndEvent):
                value.append(self._value(item, depth + 1))
        if event.anchor:
            self._anchors[event.anchor] = (value, self._values - first)
        return value

    def _alias(self, event: Any) -> Any:
        if event.anchor not in self._anchors:
            raise _at(event, f"the alias *{event.anchor} has no anchor before it")
        value, size = self._anchors[event.anchor]
        self._values += size
        self._aliased_values += size
        if self._aliased_values > self._max_aliased_values:
            raise _at(event, f"aliases expand to more than {self._max_aliased_values:,} values")
        return value

    def _mapping(self, depth: int) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        merged: list[dict[str, Any]] = []
        while not isinstance(event := next(self._events), yaml.MappingEndEvent):
            key = self._value(event, depth)
            if not isinstance(key, str):
                raise _at(event, "a key must be text; is this a template that has not been rendered?")
            value = self._value(next(self._events), depth)
            if key == "<<":
                for source in value if isinstance(value, list) else [value]:
                    if not isinstance(source, dict):
                        raise _at(event, "<< can merge only mappings")
                    merged.append(source)
            elif mapping.setdefault(key, value) != value:
                raise _at(
                    event, f"the key {quote(key)} is given twice; is a --- missing between two objects?"
                )
        return {k: v for part in (*reversed(merged), mapping) for k, v in part.items()} if merged else mapping


def _at(event: Any, problem: str) -> InputError:
    return InputError(f"line {event.start_mark.line + 1}: {problem}")

"""Reads and compares the fixtures of `tests/released`. It imports nothing of cranesched."""

import json
import os
import time
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import yaml

ROOT = Path(__file__).parent.parent
_TIMEOUT_S = 60
# While recording, a result counts as final once it has not changed for this long.
_SETTLED_S = 15


@dataclass(frozen=True)
class Release:
    """A folder of inputs, and of the results that one release gave for them."""

    folder: Path

    def __str__(self):
        return self.folder.name

    @property
    def inputs(self):
        return self.folder / "inputs"

    def read(self, name):
        return documents(self.inputs / name)[0]

    def recorded(self, topic, case, observe):
        """What the release gave. `observe` is called only to record a result that is not stored yet."""
        path = self.folder / "recorded" / f"{topic}.json"
        stored = json.loads(path.read_text()) if path.exists() else {}
        if case not in stored and os.environ.get("CRANESCHED_RECORD") == str(self):
            stored[case] = observe()
            path.write_text(json.dumps(stored, indent=1, sort_keys=True) + "\n")
        return stored[case]

    def check(self, topic, case, found):
        assert_kept(self.recorded(topic, case, lambda: found), found)

    def check_eventually(self, topic, case, observe):
        """For a result that a running scheduler builds up."""
        expected = self.recorded(topic, case, lambda: _settled(observe))
        deadline_s = time.monotonic() + _TIMEOUT_S
        while any(losses(expected, found := observe())) and time.monotonic() < deadline_s:
            time.sleep(0.1)
        assert_kept(expected, found)


RELEASES = [Release(path.parent) for path in sorted(ROOT.glob("tests/released/*/inputs"))]


def cases(name):
    """Each release with each key of one of its input files."""
    return [(release, case) for release in RELEASES for case in release.read(name)]


@cache
def documents(path):
    return load_all(path.read_text())


def load_all(text):
    return [document for document in yaml.load_all(text, yaml.CSafeLoader) if document]


def _settled(observe):
    found, since_s = observe(), time.monotonic()
    while time.monotonic() < since_s + _SETTLED_S:
        time.sleep(0.5)
        if (now := observe()) != found:
            found, since_s = now, time.monotonic()
    return found


def assert_kept(old, new):
    lost = list(losses(old, new))
    assert not lost, "\n".join(["The release gave something that is now missing or different:", *lost])


def losses(old, new, path=""):
    """What `old` has and `new` lacks. A dict may gain keys, and a list items, in any place."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key, value in old.items():
            yield from losses(value, new[key], f"{path}.{key}") if key in new else [f"{path}.{key} is gone"]
    elif isinstance(old, list) and isinstance(new, list):
        unmatched = list(new)
        for item in old:
            found = [list(losses(item, other, f"{path}[]")) for other in unmatched]
            if [] in found:
                del unmatched[found.index([])]
            elif found and isinstance(item, dict):
                yield from min(found, key=len)
            else:
                yield f"{path} lacks {item!r}"
    elif old != new or isinstance(old, bool) != isinstance(new, bool):
        yield f"{path} was {old!r} and is {new!r}"


def key_paths(value, opaque=(), path=""):
    """Each path in a JSON value, with its type. The content under an `opaque` key is data, and left out."""
    if isinstance(value, dict):
        inner = (
            key_paths(type(item)() if key in opaque else item, opaque, f"{path}.{key}")
            for key, item in value.items()
        )
        return {f"{path}: object"}.union(*inner)
    if isinstance(value, list):
        return {f"{path}: list"}.union(*(key_paths(item, opaque, f"{path}[]") for item in value))
    names = {str: "text", bool: "boolean", int: "number", float: "number", type(None): "null"}
    return {f"{path}: {names[type(value)]}"}


_COMMENTARY = {"description", "title", "example", "$schema", "definitions"}


def narrowings(old, new, path=""):
    """Where a schema may refuse, drop or default differently something that the old one took."""
    for name, field in old.get("properties", {}).items():
        if name in new.get("properties", {}):
            yield from narrowings(field, new["properties"][name], f"{path}.{name}")
        else:
            yield f"{path}.{name} is gone"
    for keyword in ("default", "x-kubernetes-preserve-unknown-fields", "nullable"):
        if keyword in old and keyword not in new:
            yield f"{path} has lost its {keyword}"
    for keyword, now in new.items():
        before = old.get(keyword)
        if keyword in ("items", "additionalProperties", "propertyNames") and isinstance(now, dict):
            if before is not False:
                yield from narrowings(before if isinstance(before, dict) else {}, now, f"{path}[]")
        elif keyword not in (*_COMMENTARY, "properties") and not _is_no_stricter(keyword, before, now):
            yield f"{path}: {keyword} was {before!r} and is {now!r}"


def _is_no_stricter(keyword, before, now):
    if keyword in ("required", "x-kubernetes-validations"):
        rules = [rule["rule"] if isinstance(rule, dict) else rule for rule in (*(before or ()), *now)]
        return set(rules) == set(rules[: len(before or ())])
    if keyword in ("x-kubernetes-preserve-unknown-fields", "nullable", "additionalProperties") and now:
        return True
    if before is None:
        return False
    if keyword in ("enum", "type", "anyOf"):
        before, now = (one if isinstance(one, list) else [one] for one in (before, now))
        return all(one in now for one in before)
    if keyword.startswith("max"):
        return now >= before
    if keyword.startswith("min"):
        return now <= before
    return now == before

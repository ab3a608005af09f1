"""Kubernetes' quantities and semantic versions for CEL.

The binding has no custom types, so each travels as bytes: a letter for the type, then a canonical text.
That makes `==` right without an overload.
"""

import math
import re
from collections.abc import Callable
from typing import Any

from cranesched.api.dra.devices import Trait
from cranesched.api.errors import InputError, quote
from cranesched.api.quantity import parse_nanos

_QUANTITY, _VERSION = b"q", b"v"
_UNIT = 10**9
_NUMBER = r"(?:0|[1-9][0-9]{0,18})"
_PRERELEASE = rf"(?:{_NUMBER}|[0-9]*[A-Za-z-][0-9A-Za-z-]*)"
_SEMVER = re.compile(
    rf"({_NUMBER}\.{_NUMBER}\.{_NUMBER}(?:-{_PRERELEASE}(?:\.{_PRERELEASE})*)?)"
    r"(?:\+[0-9A-Za-z-]+(?:\.[0-9A-Za-z-]+)*)?"
)
_LOOSE_VERSION = re.compile(r"v?([0-9]{1,19})(?:\.([0-9]{1,19})(?:\.([0-9]{1,19})([-+].*)?)?)?")


def value_of(trait: Trait) -> int | bool | str | bytes:
    kind, value = trait
    if kind == "quantity":
        return _quantity(str(value).strip())
    return _semver(str(value)) if kind == "version" else value


def _quantity(text: str) -> bytes:
    # Kubernetes trims a quantity in a manifest, but not one in an expression.
    if text.split() != [text]:
        raise InputError(f"{quote(text)} is not a quantity such as 500m, 2 or 4Gi")
    is_negative = text.startswith("-") and not text.startswith(("--", "-+"))
    return _from_nanos(-parse_nanos(text[1:]) if is_negative else parse_nanos(text))


def _from_nanos(nanos: int) -> bytes:
    return _QUANTITY + str(nanos).encode()


def _nanos(value: bytes | int) -> int:
    return value * _UNIT if isinstance(value, int) else int(_text(value, _QUANTITY))


def _is_integer(value: bytes) -> bool:
    whole, rest = divmod(_nanos(value), _UNIT)
    return not rest and -(2**63) <= whole < 2**63


def _as_integer(value: bytes) -> int:
    if not _is_integer(value):
        raise InputError("cannot convert value to integer")
    return _nanos(value) // _UNIT


def _as_float(value: bytes) -> float:
    try:
        return _nanos(value) / _UNIT
    except OverflowError:
        return _sign(value) * math.inf


def _semver(text: str, normalize: bool = False) -> bytes:
    if normalize and (loose := _LOOSE_VERSION.fullmatch(text)):
        text = ".".join(str(int(part or 0)) for part in loose.groups()[:3]) + (loose[4] or "")
    match = _SEMVER.fullmatch(text)
    if match is None:
        raise InputError(f"{quote(text)} is not a semantic version such as 1.2.3")
    return _VERSION + match[1].encode()


def _precedence(version: bytes) -> tuple[Any, ...]:
    """Major, minor and patch, then a release above its prereleases."""
    release, _, prerelease = _text(version, _VERSION).partition("-")
    parts = [(0, int(part), "") if part.isdecimal() else (1, 0, part) for part in prerelease.split(".")]
    return *map(int, release.split(".")), not prerelease, parts


def _text(value: bytes, tag: bytes) -> str:
    if not value.startswith(tag):
        raise InputError(f"no such overload: expected a {'quantity' if tag == _QUANTITY else 'version'}")
    return value[1:].decode()


def _compare(left: bytes, right: bytes) -> int:
    order: Callable[[bytes], Any] = _precedence if left.startswith(_VERSION) else _nanos
    return int(order(left) > order(right)) - int(order(left) < order(right))


def _sign(value: bytes) -> int:
    return (_nanos(value) > 0) - (_nanos(value) < 0)


def _accepts(parse: Callable[..., bytes]) -> Callable[..., bool]:
    def test(*arguments: Any) -> bool:
        try:
            parse(*arguments)
        except InputError:
            return False
        return True

    return test


# The name (with a dot for a method), the parameters' types, the result's type and the code.
FUNCTIONS: tuple[tuple[str, str, str, Callable[..., Any]], ...] = (
    ("quantity", "STRING", "BYTES", _quantity),
    ("isQuantity", "STRING", "BOOL", _accepts(_quantity)),
    ("sign", "BYTES", "INT", _sign),
    (".sign", "BYTES", "INT", _sign),
    (".isInteger", "BYTES", "BOOL", _is_integer),
    (".asInteger", "BYTES", "INT", _as_integer),
    (".asApproximateFloat", "BYTES", "DOUBLE", _as_float),
    *(
        (name, f"BYTES {other}", "BYTES", lambda a, b, sign=sign: _from_nanos(_nanos(a) + sign * _nanos(b)))
        for name, sign in ((".add", 1), (".sub", -1))
        for other in ("BYTES", "INT")
    ),
    ("semver", "STRING", "BYTES", _semver),
    ("semver", "STRING BOOL", "BYTES", _semver),
    ("isSemver", "STRING", "BOOL", _accepts(_semver)),
    ("isSemver", "STRING BOOL", "BOOL", _accepts(_semver)),
    (".major", "BYTES", "INT", lambda version: _precedence(version)[0]),
    (".minor", "BYTES", "INT", lambda version: _precedence(version)[1]),
    (".patch", "BYTES", "INT", lambda version: _precedence(version)[2]),
    (".compareTo", "BYTES BYTES", "INT", _compare),
    (".isGreaterThan", "BYTES BYTES", "BOOL", lambda left, right: _compare(left, right) > 0),
    (".isLessThan", "BYTES BYTES", "BOOL", lambda left, right: _compare(left, right) < 0),
)

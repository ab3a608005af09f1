"""The error that bad input raises."""

from collections.abc import Iterator
from contextlib import contextmanager


class InputError(Exception):
    """Something that a user wrote cannot be used. The message says where and why, in one line."""


@contextmanager
def error_context(culprit: object) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{culprit}: {error}") from None


def quote(value: object, *, limit: int = 80) -> str:
    """A user's value as it appears in a message: escaped, and short."""
    text = repr(value)
    return text if len(text) <= limit else f"{text[: limit - 3]}..."

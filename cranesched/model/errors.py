"""The error that bad input raises."""


class InputError(Exception):
    """Something that a user wrote cannot be used. The message says where and why, in one line."""


def quote(value: object) -> str:
    """A user's value as it appears in a message: escaped, and short."""
    text = repr(value)
    return text if len(text) <= 80 else f"{text[:77]}..."

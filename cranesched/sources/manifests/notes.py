"""Notes on what was assumed or left out."""

from collections.abc import Sequence


def note_on(what: str, items: Sequence[str], *, most: int = 10) -> str:
    more = f" and {len(items) - most} more" if len(items) > most else ""
    return f"{what}: {', '.join(items[:most])}{more}"

"""Printing. Names and messages come from users, so control characters in them are shown, not obeyed."""

import sys
from collections.abc import Iterable, Sequence
from typing import NoReturn

BAD_INPUT = 2
FAILURE = 1


def printable(text: str) -> str:
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def say(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)


def fail(problem: object, status: int) -> NoReturn:
    say(f"error: {problem}")
    raise SystemExit(status)


def table_lines(header: Sequence[str], rows: Iterable[Sequence[str]]) -> list[str]:
    """One line per row, as kubectl prints them, so that grep and awk work on it."""
    lines = [[printable(cell) for cell in row] for row in (header, *rows)]
    widths = [max(len(line[column]) for line in lines) for column in range(len(header) - 1)]
    return ["   ".join([*map(str.ljust, line, widths), line[-1]]).rstrip() for line in lines]


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print(*table_lines(header, rows), sep="\n")

"""Finds the name that a misspelt one was meant to be."""

from collections.abc import Iterable
from difflib import get_close_matches

# A name that is longer or shorter by more is another name: NodeResourcesFitPlus is not NodeResourcesFit.
_MAX_LENGTH_DIFFERENCE = 2


def likely_name(given: str, known: Iterable[str], *, min_similarity: float = 0.85) -> str | None:
    """The known name that is most like `given`, whatever its case and separators, or None if none is near."""
    folded = _fold(given)
    candidates = {_fold(name): name for name in known}
    near = [name for name in candidates if abs(len(name) - len(folded)) <= _MAX_LENGTH_DIFFERENCE]
    matches = get_close_matches(folded, near, n=1, cutoff=min_similarity)
    return candidates[matches[0]] if matches else None


def _fold(name: str) -> str:
    return name.lower().replace("_", "").replace("-", "").replace(" ", "")

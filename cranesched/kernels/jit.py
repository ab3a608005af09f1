"""Compiles a kernel when its module is imported, so that no decision ever waits for the compiler."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import InTreeCacheLocator

_Function = TypeVar("_Function", bound=Callable[..., Any])

_TYPES = {
    "Rows": "uint32[::1]",
    "Mask": "uint32[::1]",
    "Domains": "uint32[::1]",
    "Counts": "int32[::1]",
    "Flags": "boolean[::1]",
    "Ints": "int64[::1]",
    "Floats": "float64[::1]",
    "Table": "int64[:, ::1]",
    "Grid": "float64[:, ::1]",
    "int": "int64",
    "float": "float64",
    "bool": "boolean",
}


class ReadOnlyLocator(InTreeCacheLocator):  # type: ignore[misc]
    """Reads kernels that were compiled into an image. numba's own locators insist on being able to write."""

    def ensure_cache_path(self) -> None:
        if not any(Path(self.get_cache_path()).glob("*.nbi")):
            raise FileNotFoundError(self.get_cache_path())


numba.config.CACHE_LOCATOR_CLASSES = numba.config.CACHE_LOCATOR_CLASSES or (
    f"UserProvidedCacheLocator,InTreeCacheLocator,{__name__}.ReadOnlyLocator,UserWideCacheLocator"
)


def kernel(function: _Function) -> _Function:
    """The signature comes from the annotations, which must be the names in `_TYPES`, unevaluated."""
    names = [name for parameter, name in function.__annotations__.items() if parameter != "return"]
    signature = f"({', '.join(_TYPES[name] for name in names)},)"
    try:
        compiled = numba.njit(signature, cache=True, error_model="numpy")(function)
    except (OSError, RuntimeError):  # There is nowhere to cache it.
        compiled = numba.njit(signature, error_model="numpy")(function)
    return cast(_Function, compiled)

"""Inner loops, written once as plain functions and handed to Numba only when the input is large.

Importing Numba and loading its cache costs more than a small job does, and a first compile far more.
"""

import functools
import threading
from collections.abc import Callable
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])

_unregistered: list[Callable[..., Any]] = []
_lock = threading.Lock()


def helper(function: Function) -> Function:
    """Mark a plain function that kernels call. Numba's cache watches only the kernel's own file."""
    _unregistered.append(function)
    return function


def compiled(kernel: Function) -> Function:
    """Return `kernel` as machine code that releases the GIL and is cached on disk."""
    with _lock:
        return cast(Function, _compile(kernel))


@functools.cache
def _compile(kernel: Callable[..., Any]) -> Any:
    import numba
    from numba.extending import register_jitable

    while _unregistered:
        register_jitable(_unregistered.pop())
    return numba.njit(cache=True, nogil=True, error_model="numpy")(kernel)

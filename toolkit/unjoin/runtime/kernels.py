"""Inner loops, written once as plain functions and handed to Numba only when the input is large.

Importing Numba and loading its cache costs more than a small job does, and a first compile far more.
"""

import functools
import threading
import time
from collections.abc import Callable, Sequence
from typing import Any, Generic, TypeVar, cast

import numpy as np

from unjoin.runtime.parallel import Item, Outcome, Workers

Function = TypeVar("Function", bound=Callable[..., Any])

PATIENCE = 1.0
"""Seconds of plain Python that are worth loading Numba to avoid."""
_FORGIVEN = 0.01
"""Seconds of each run that do not count, so that many tiny jobs never add up to a compile."""
_PLAIN_STEP = 2.5e-6
"""Seconds."""

_unregistered: list[Callable[..., Any]] = []
_dispatchers: dict[Callable[..., Any], Any] = {}
_lock = threading.Lock()


def helper(function: Function) -> Function:
    """Mark a plain function that kernels call. Numba's cache watches only the kernel's own file."""
    _unregistered.append(function)
    return function


def bit_count(word: Any) -> int:
    """How many bits of an int64 are set: one instruction in a compiled kernel."""
    return (int(word) & 0xFFFF_FFFF_FFFF_FFFF).bit_count()


def add_four(target: Any, start: int, source: Any, offset: int, factor: float) -> None:
    """Add a multiple of four doubles of one contiguous array to four of another: vector instructions in a kernel.

    The compiler makes none of a loop as short as the rows of a table.
    """
    target.flat[start : start + 4] += source.flat[offset : offset + 4] * factor


def compiled(kernel: Function, signature: str | None = None) -> Function:
    """Return `kernel` as machine code that releases the GIL and is cached on disk.

    With a signature it is compiled now, on this thread, where Ctrl-C can reach the compiler.
    """
    with _lock:
        if kernel not in _dispatchers:
            _dispatchers[kernel] = _compile(kernel, signature)
        return cast(Function, _dispatchers[kernel])


class Kernel(Generic[Function]):
    """A kernel whose cost cannot be foreseen. It runs as plain Python until that has wasted about a second."""

    def __init__(self, plain: Function, signature: str) -> None:
        self.plain = plain
        self.signature = signature
        self.patience = PATIENCE

    def map(
        self,
        workers: Workers,
        work: Callable[[Function, Item], Outcome],
        items: Sequence[Item],
        least_steps: int,
    ) -> list[Outcome]:
        """`workers.map` of `work(kernel, item)`, which may be stopped and run again. A step is one turn of a loop."""
        if least_steps * _PLAIN_STEP < self.patience:
            start = time.monotonic()
            outcomes = workers.map(functools.partial(self._plainly, work), items, self.patience)
            self.patience = min(PATIENCE, self.patience + _FORGIVEN - (time.monotonic() - start))
            if not workers.stopped or time.monotonic() >= workers.deadline:
                return outcomes
        return workers.map(functools.partial(work, self.load()), items)

    def load(self) -> Function:
        """Use machine code from now on."""
        self.patience = 0
        return compiled(self.plain, self.signature)

    def _plainly(self, work: Callable[[Function, Item], Outcome], item: Item) -> Outcome:
        with np.errstate(over="ignore"):  # words wrap around, as they do when compiled
            return work(self.plain, item)


def _compile(kernel: Callable[..., Any], signature: str | None) -> Any:
    numba = _numba()
    while _unregistered:
        numba.extending.register_jitable(no_cfunc_wrapper=True, forceinline=True)(_unregistered.pop())
    jit = functools.partial(numba.njit, signature, nogil=True, error_model="numpy", no_cfunc_wrapper=True)
    try:
        return jit(cache=True)(kernel)
    except (RuntimeError, OSError):  # neither the package's folder nor the user's cache can be written
        return jit(cache=False)(kernel)


@functools.cache
def _numba() -> Any:
    import numba.extending
    from llvmlite import ir

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    population = numba.extending.intrinsic(lambda context, word: (numba.int64(numba.int64), generate))
    numba.extending.overload(bit_count)(lambda word: lambda word: population(word))

    def generate_four(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        vector = ir.VectorType(ir.DoubleType(), 4)
        arrays = (context.make_array(signature.args[at])(context, builder, arguments[at]) for at in (0, 2))
        places = (builder.gep(array.data, [index]) for array, index in zip(arrays, arguments[1::2], strict=True))
        target, source = (builder.bitcast(place, vector.as_pointer()) for place in places)
        factors = ir.Constant(vector, None)
        for lane in range(4):
            factors = builder.insert_element(factors, arguments[4], ir.IntType(32)(lane))
        product = builder.fmul(builder.load(source, align=8), factors)
        builder.store(builder.fadd(builder.load(target, align=8), product), target, align=8)

    four = numba.extending.intrinsic(lambda context, a, b, c, d, e: (numba.void(a, b, c, d, e), generate_four))
    numba.extending.overload(add_four, inline="always")(
        lambda target, start, source, offset, factor: (
            lambda target, start, source, offset, factor: four(target, start, source, offset, factor)
        )
    )
    return numba

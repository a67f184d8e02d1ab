"""The one way in which kernels are compiled."""

import hashlib
import logging
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core.caching import FunctionCache, NullCache
from numba.extending import intrinsic

# Enough to vectorise sums, while NaN and infinity keep their meaning.
_FAST_MATH = {"contract", "reassoc", "nsz", "arcp"}


@cache
def _sources_digest() -> str:
    """Return a checksum of all files that define kernels."""
    sources = (path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py")))
    return hashlib.sha256(b"".join(text for text in sources if b"@kernel" in text)).hexdigest()


@cache
def _announce_compiling() -> None:
    logging.getLogger("scjgn").warning("scjgn: compiling kernels, as this is their first use.")


class _DiskCache(FunctionCache):
    """A cache that any change to a kernel ends.

    numba's own watches only the function's file, though callees are compiled into it, and pip
    leaves it behind on an upgrade.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        # Checked before the rest of the index is unpickled, which may name classes that are gone.
        self._cache_file._version = f"{numba.__version__} {_sources_digest()}"

    def load_overload(self, *arguments: Any) -> Any:
        if (compiled := super().load_overload(*arguments)) is None:
            _announce_compiling()
        return compiled


class _NoCache(NullCache):
    def load_overload(self, *_: Any) -> None:
        _announce_compiling()


def kernel(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """Compile a function on its first call, keep the result on disk, and release the GIL.

    Kernels are serial; :func:`thread_map` runs them side by side. Unlike numba's own parallel
    loops, that is safe inside other people's threads and forked workers. A kernel that Python calls
    returns no array but fills one, or Ctrl-C during the call would end as a ``SystemError``.

    Parameters
    ----------
    function
        The function to compile.
    **options
        Passed to :func:`numba.njit`, in place of the defaults.
    """
    if function is None:
        return partial(kernel, **options)
    options = {"nogil": True, "error_model": "numpy", "fastmath": _FAST_MATH, **options}
    compiled: Any = numba.njit(**options)(function)
    try:
        compiled._cache = _DiskCache(function)
    except RuntimeError:  # neither the install nor the user's cache folder is writable
        compiled._cache = _NoCache()
    return compiled


@intrinsic
def _as_pointer(_: Any, address: Any) -> tuple:
    def cast(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(signature.return_type))

    return numba.types.voidptr(address), cast


@kernel
def borrowed(array: np.ndarray) -> np.ndarray:
    """Return a view of a C-ordered array that numba hands on without counting references.

    Counting costs more than a small kernel's whole work. The view keeps nothing alive, so borrow
    only the arguments that Python passed.
    """
    pointer: Any = _as_pointer(array.ctypes.data)  # type: ignore[call-arg]
    return numba.carray(pointer, array.shape, array.dtype)

"""How kernels are compiled and cached.

No fast-math flag is set, so every sum is added in the order in which it is written. Kernels
allocate nothing: without reference counts they compile sooner and their inner loops are clean.
"""

import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

from numba import njit
from numba.core.caching import FunctionCache

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_SOURCES = zlib.crc32(b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.glob("*.py")))))


class _KernelCache(FunctionCache):  # type: ignore[misc]
    """Numba's disk cache, keyed for kernels that are made in factories and span files.

    Its own key differs in each process for a closure over compiled functions, and misses a change
    in any file but the kernel's own.
    """

    def _index_key(self, signature: Any, codegen: Any) -> Any:
        return signature, codegen.magic_tuple(), _SOURCES

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba would first import all its implementations and SciPy, a fifth of a small job's time.
        with suppress(OSError):
            return self._load_overload(signature, context)

    def save_overload(self, signature: Any, result: Any) -> None:
        # A full disk costs only the time to compile again.
        with suppress(OSError):
            super().save_overload(signature, result)


def kernel(function: Function) -> Function:
    """Compile `function` on its first call, to run without the GIL and be cached on disk."""
    # Each variant gets its own cache files and symbols.
    function.__qualname__ += f"_{zlib.crc32(_variant(function).encode()):x}"
    compiled = njit(nogil=True, **_OPTIONS)(function)
    # Where no folder can be written to, each process compiles for itself.
    with suppress(RuntimeError):
        compiled._cache = _KernelCache(function)
    return cast(Function, compiled)


def inline(function: Function) -> Function:
    """Compile `function` into the kernels that call it."""
    return cast(Function, njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function))


def _variant(function: Any) -> str:
    """A function's name and, in turn, those of the constants and functions that it closes over."""
    captured = (cell.cell_contents for cell in function.__closure__ or ())
    parts = [_variant(part.py_func) if callable(part) else repr(part) for part in captured]
    return f"{function.__name__}{parts}"

"""How kernels are compiled and cached.

No fast-math flag is set, so every sum is added in the order in which it is written. Kernels
allocate nothing: without reference counts they compile sooner and their inner loops are clean.
"""

import inspect
import pickle
import zlib
from collections.abc import Callable
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import Any, TypeVar, cast

import llvmlite.binding as llvm
import numpy as np
from numba import __version__, njit
from numba.core.caching import FunctionCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.serialize import dumps

Function = TypeVar("Function", bound=Callable[..., Any])

# Without Numba's rewrites, a tuple of mixed types must be unpacked, and cannot be indexed.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True, "no_rewrites": True}
# Rows are converted while a call has few cells, and all calls have cost a tenth of a compilation.
_FEW_CELLS, _MOST_WIDENED = 1 << 17, 100_000_000
_SOURCES = sorted(Path(__file__).parent.glob("*.py"))
# Each file's checksum starts from this, so code from other sources or another Numba never passes.
_VERSION = zlib.crc32(b"".join([__version__.encode(), *map(Path.read_bytes, _SOURCES)]))


class _KernelCache(FunctionCache):  # type: ignore[misc]
    """Numba's disk cache with one file for each signature, which is renamed into place.

    Numba's own index can point at stale or foreign code when two processes write or the disk is
    full. Its key also differs in each process for a closure over compiled functions, and misses a
    change in any file but the kernel's own.
    """

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Whatever is wrong with a file, compiling again puts it right.
        with suppress(Exception):
            checksum, code = self._cache_file._load_data(self._file(signature, context.codegen()))
            if checksum == zlib.crc32(code, _VERSION):
                # Numba's own loading would first import all its implementations and SciPy.
                return self._impl.rebuild(context, pickle.loads(code))
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        if not self._impl.check_cachable(result):
            return
        code = dumps(self._impl.reduce(result))
        # A full disk costs only the time to compile again.
        with suppress(OSError):
            self._impl.locator.ensure_cache_path()
            file = self._file(signature, result.codegen)
            self._cache_file._save_data(file, (zlib.crc32(code, _VERSION), code))

    def holds(self, signature: Any, codegen: Any) -> bool:
        return Path(self._cache_file._data_path(self._file(signature, codegen))).exists()

    def _file(self, signature: Any, codegen: Any) -> str:
        key = repr((signature, codegen.magic_tuple())).encode()
        return f"{self._impl.filename_base}.{sha256(key).hexdigest()[:16]}.nbc"


class _KernelLibrary(JITCodeLibrary):  # type: ignore[misc]
    """A kernel's code, optimised once as a whole. Numba would also do each function beforehand."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        # Most loops run a few times only, so unrolling them costs more than it saves.
        tuning = llvm.create_pipeline_tuning_options(speed_level=2)
        tuning.loop_unrolling, tuning.loop_vectorization = False, True
        early, late = (llvm.create_pass_builder(self._codegen._tm, tuning) for _ in range(2))
        # Numba's `range` tests its end twice. Unless those tests are joined first, LLVM cannot
        # see that an index only grows, and checks each one for wrap-around.
        passes = llvm.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.add_instruction_combine_pass()
        passes.add_jump_threading_pass()
        passes.run(self._final_module, early)
        late.getModulePassManager().run(self._final_module, late)


class _InlineLibrary(_KernelLibrary):
    """Code that runs only inside kernels, and so is neither optimised nor assembled by itself."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True
        self._get_module_for_linking()  # This keeps a copy with the bodies, for the kernels.
        for function in self._final_module.functions:
            if not function.is_declaration:
                function.linkage = "available_externally"
        super()._finalize_final_module()


class _Compiler(Compiler):  # type: ignore[misc]
    def define_pipelines(self) -> Any:
        state = self.state
        kind = _InlineLibrary if state.flags.forceinline else _KernelLibrary
        state.library = kind(state.targetctx.codegen(), state.func_id.func_qualname)
        state.library.enable_object_caching()
        return super().define_pipelines()


def cache_folder() -> str | None:
    """Where compiled code is kept; None if no folder can be written to."""
    with suppress(RuntimeError):
        return str(FunctionCache(cache_folder).cache_path)
    return None


def kernel(function: Function) -> Function:
    """Compile `function` on its first call, to run without the GIL and be cached on disk."""
    # Each variant gets its own cache files and symbols.
    function.__qualname__ += f"_{zlib.crc32(_variant(function).encode()):x}"
    compiled = njit(nogil=True, pipeline_class=_Compiler, **_OPTIONS)(function)
    # Where no folder can be written to, each process compiles for itself.
    with suppress(RuntimeError):
        compiled._cache = _KernelCache(function)
    compiled._compile_for_args = _widening(compiled)
    return cast(Function, compiled)


def _widening(compiled: Any) -> Callable[..., Any]:
    """What finds code for new types of argument. A few float32 rows go to the code for float64.

    The results are the same, and a small job compiles half as much.
    """
    compile_for, allowance = compiled._compile_for_args, _MOST_WIDENED

    def widened(*arguments: Any) -> Any:
        return compiled(*(_as_float64(own) if _is_narrow(own) else own for own in arguments))

    def find(*arguments: Any) -> Any:
        nonlocal allowance
        cells = sum(own.size for own in arguments if _is_narrow(own))
        if not 0 < cells <= min(allowance, _FEW_CELLS):
            return compile_for(*arguments)
        if allowance == _MOST_WIDENED and _is_cached(compiled, arguments):
            return compile_for(*arguments)
        allowance -= cells
        return widened

    return find


def _is_narrow(argument: Any) -> bool:
    """Whether this is float32 rows, which unlike a kernel's other arrays are read-only."""
    is_matrix = isinstance(argument, np.ndarray) and argument.ndim == 2
    return is_matrix and argument.dtype == np.float32 and not argument.flags.writeable


def _as_float64(rows: Any) -> Any:
    wide = rows.astype(np.float64)
    wide.flags.writeable = False
    return wide


def _is_cached(compiled: Any, arguments: tuple[Any, ...]) -> bool:
    cache, signature = compiled._cache, tuple(map(compiled.typeof_pyval, arguments))
    return isinstance(cache, _KernelCache) and cache.holds(signature, compiled.targetctx.codegen())


def inline(function: Function) -> Function:
    """Compile `function` into the kernels that call it."""
    compiler = njit(forceinline=True, no_cpython_wrapper=True, pipeline_class=_Compiler, **_OPTIONS)
    return cast(Function, compiler(function))


def _variant(function: Any) -> str:
    """A function's name and, in turn, those of the constants and functions that it closes over."""
    captured = (cell.cell_contents for cell in function.__closure__ or ())
    parts = [_variant(inspect.unwrap(part)) if callable(part) else repr(part) for part in captured]
    return f"{function.__name__}{parts}"

"""Vector registers for Numba, as portable LLVM vector types.

A value of type `Lanes` takes `+ - * / < > == !=`, against its like or against a scalar. Two shapes
are used: `WIDTH` lanes hold one column of a tile of rows, and a strip holds `STRIP` neighbouring
columns of one row.
"""

import math
import operator
from collections.abc import Callable
from ctypes import addressof, c_char
from functools import cache
from typing import Any

import numpy as np
from llvmlite import ir
from numba import config, types
from numba.core import cgutils, codegen
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numpy.typing import NDArray

_FEATURES = codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES

# This many float32 fill two registers.
WIDTH = 32 if "+avx512f" in _FEATURES else 16
# x86 can multiply pairs of int16 and add each pair up in one instruction, pmaddwd.
_HAS_PAIR_PRODUCTS = "+avx512bw" in _FEATURES if WIDTH == 32 else "+avx2" in _FEATURES
# Without an instruction for it, LLVM turns a masked load into a branch for each lane.
_HAS_MASKED_LOADS = "+avx2" in _FEATURES
EVERY_LANE = 2**WIDTH - 1
STRIP = 8
# This many float32 fill 16 bytes, within which every processor shuffles quickly.
QUAD = 4

CACHE_LINE = 64
_INT = ir.IntType(32)


def aligned_empty(shape: tuple[int, ...], dtype: type[np.number[Any]]) -> NDArray[Any]:
    """An empty array that starts on a cache line, so that no load of `WIDTH` lanes spans two."""
    raw = np.empty(math.prod(shape) + CACHE_LINE, dtype)
    return np.ndarray(shape, dtype, raw, -addressof(c_char.from_buffer(raw.data)) % CACHE_LINE)


class Lanes(types.Type):  # type: ignore[misc]
    """Numba's type for a vector of `count` elements."""

    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"{dtype}x{count}")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Lanes) -> None:
        element = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(element, kind.count))


class _Emitter:
    """Writes the instructions of one operation."""

    def __init__(self, context: Any, builder: Any, signature: Any, values: Any) -> None:
        self.context, self.ir, self.values = context, builder, values
        self.kinds, self.result = signature.args, signature.return_type

    def lanes(self, position: int, kind: Lanes | None = None) -> Any:
        """An argument as lanes of `kind`; a scalar is repeated."""
        value, given, kind = self.values[position], self.kinds[position], kind or self.result
        if isinstance(given, Lanes):
            return value
        return self.repeat(self.context.cast(self.ir, value, given, kind.dtype), kind.count)

    def repeat(self, scalar: Any, count: int) -> Any:
        first = self.ir.insert_element(ir.VectorType(scalar.type, 1)(None), scalar, _INT(0))
        return self.shuffle(first, first, [0] * count)

    def shuffle(self, a: Any, b: Any, picks: Any) -> Any:
        return self.ir.shuffle_vector(a, b, ir.VectorType(_INT, len(picks))(list(picks)))

    def call(self, name: str, *values: Any, suffix: str = "") -> Any:
        """An LLVM intrinsic whose result has the type of its last argument."""
        vector = values[-1].type
        full_name = f"llvm.{name}.v{vector.count}{vector.element.intrinsic_name}{suffix}"
        shape = ir.FunctionType(vector, [value.type for value in values])
        function = cgutils.get_or_insert_function(self.ir.module, shape, full_name)
        return self.ir.call(function, values)

    def array(self, position: int) -> Any:
        """An array argument's fields."""
        fields = self.context.make_array(self.kinds[position])
        return fields(self.context, self.ir, self.values[position])

    def address(self, position: int, offset: Any, count: int) -> Any:
        """Where `count` elements start, `offset` elements into an array argument."""
        array = self.array(position)
        vector = ir.VectorType(self.context.get_data_type(self.kinds[position].dtype), count)
        return self.ir.bitcast(self.ir.gep(array.data, [offset]), vector.as_pointer())

    def row_start(self, rows: int, numbers: int, lane: int) -> Any:
        """The flat offset of a lane's row, from the arguments at these positions."""
        width = self.ir.extract_value(self.array(rows).shape, 1)
        number = self.ir.load(self.ir.gep(self.array(numbers).data, [_INT(lane)]))
        return self.ir.mul(self.ir.sext(number, width.type), width)

    def prefetch(self, position: int, offset: Any) -> None:
        address = self.ir.bitcast(self.address(position, offset, 1), cgutils.voidptr_t)
        shape = ir.FunctionType(ir.VoidType(), [address.type, _INT, _INT, _INT])
        function = cgutils.get_or_insert_function(self.ir.module, shape, "llvm.prefetch.p0")
        # The three constants ask to read, into the second-level cache, as data.
        self.ir.call(function, [address, _INT(0), _INT(2), _INT(1)])

    def doubles(self, value: Any) -> Any:
        return self.ir.fpext(value, ir.VectorType(ir.DoubleType(), value.type.count))

    def join(self, a: Any, b: Any) -> Any:
        return self.shuffle(a, b, range(2 * a.type.count))

    def first(self, position: int, offset: Any, available: Any, count: int) -> Any:
        """`count` elements of an array argument; 0 beyond the first `available`."""
        address = self.address(position, offset, count)
        numbers, zeros = ir.VectorType(_INT, count)(list(range(count))), address.type.pointee(None)
        mask = self.ir.icmp_signed("<", numbers, self.repeat(self.ir.trunc(available, _INT), count))

        def masked() -> Any:
            return self.call("masked.load", address, _INT(4), mask, zeros, suffix=".p0")

        if _HAS_MASKED_LOADS:
            return masked()
        # All the elements can be read anywhere but at the very end of the array.
        stop, read = (
            self.ir.add(offset, offset.type(count)),
            cgutils.alloca_once(self.ir, zeros.type),
        )
        inside = self.ir.icmp_signed("<=", stop, self.array(position).nitems)
        with self.ir.if_else(inside, likely=True) as ways:
            with ways[0]:
                self.ir.store(self.ir.select(mask, self.ir.load(address, align=4), zeros), read)
            with ways[1]:
                self.ir.store(masked(), read)
        return self.ir.load(read)


def _operation(signature: Any, emit: Callable[[_Emitter], Any]) -> Any:
    return signature, lambda *args: emit(_Emitter(*args))


def _first_lanes(*kinds: Any) -> Any:
    return next((kind for kind in kinds if isinstance(kind, Lanes)), None)


def _define_operator(function: Any, instruction: str) -> None:
    compares = not instruction.isalpha()

    def result(a: Any, b: Any) -> Any:
        kind = _first_lanes(a, b)
        return Lanes(types.boolean, kind.count) if kind and compares else kind

    def lower(*args: Any) -> Any:
        e = _Emitter(*args)
        a, b = (e.lanes(position, _first_lanes(*e.kinds)) for position in (0, 1))
        whole = isinstance(a.type.element, ir.IntType)
        if not compares:
            return getattr(e.ir, instruction if whole else f"f{instruction}")(a, b)
        if whole:
            return e.ir.icmp_signed(instruction, a, b)
        # As for scalars, NaN is unequal to everything and fails every other comparison.
        return (e.ir.fcmp_unordered if instruction == "!=" else e.ir.fcmp_ordered)(
            instruction, a, b
        )

    type_callable(function)(lambda context: result)
    for pair in (Lanes, Lanes), (Lanes, types.Number), (types.Number, Lanes):
        lower_builtin(function, *pair)(lower)


for _function, _instruction in {
    operator.add: "add",
    operator.sub: "sub",
    operator.mul: "mul",
    operator.truediv: "div",
    operator.lt: "<",
    operator.gt: ">",
    operator.eq: "==",
    operator.ne: "!=",
}.items():
    _define_operator(_function, _instruction)


def _vector_function(define: Callable[..., Any]) -> Callable[..., Any]:
    return intrinsic(define)  # type: ignore[no-any-return]


@_vector_function
def fill(_: Any, scalar: Any) -> Any:
    """`WIDTH` copies of a scalar."""
    return _operation(Lanes(scalar, WIDTH)(scalar), lambda e: e.lanes(0))


@_vector_function
def zero_strip(_: Any) -> Any:
    """A float64 strip of zeros."""
    return _operation(Lanes(types.float64, STRIP)(), lambda e: e.repeat(ir.DoubleType()(0), STRIP))


@cache
def loader(count: int) -> Callable[..., Any]:
    """The function that loads `count` elements from a flat offset into a contiguous array."""

    def load(_: Any, array: Any, offset: Any) -> Any:
        return _operation(
            Lanes(array.dtype, count)(array, types.intp),
            lambda e: e.ir.load(e.address(0, e.values[1], count), align=4),
        )

    return _vector_function(load)


load = loader(WIDTH)


@_vector_function
def gather(_: Any, array: Any, places: Any) -> Any:
    """The elements at each lane's place, which may lie just before the array."""

    def emit(e: _Emitter) -> Any:
        lanes, data = e.context.get_value_type(e.result)(None), e.array(0).data
        for lane in map(_INT, range(WIDTH)):
            element = e.ir.load(e.ir.gep(data, [e.ir.extract_element(e.values[1], lane)]))
            lanes = e.ir.insert_element(lanes, element, lane)
        return lanes

    return _operation(Lanes(array.dtype, WIDTH)(array, places), emit)


@_vector_function
def load_strip(_: Any, array: Any, offset: Any, available: Any) -> Any:
    """A strip as float64. The lanes beyond the first `available` are 0."""
    return _operation(
        Lanes(types.float64, STRIP)(array, types.intp, types.intp),
        lambda e: e.doubles(e.first(0, e.values[1], e.values[2], STRIP)),
    )


@_vector_function
def prefetch(_: Any, array: Any, offset: Any) -> Any:
    """Ask for the cache line at a flat offset, which may lie outside the array."""

    return _operation(types.void(array, types.intp), lambda e: e.prefetch(0, e.values[1]))


@_vector_function
def prefetch_rows(_: Any, rows: Any, numbers: Any, column: Any) -> Any:
    """Ask for the cache line at one column of each of `WIDTH` numbered rows."""

    def emit(e: _Emitter) -> None:
        for lane in range(WIDTH):
            e.prefetch(0, e.ir.add(e.row_start(0, 1, lane), e.values[2]))

    return _operation(types.void(rows, numbers, types.intp), emit)


@_vector_function
def store(_: Any, array: Any, offset: Any, value: Any) -> Any:
    """Write every lane, from a flat offset into a contiguous array of the same type."""

    def emit(e: _Emitter) -> None:
        e.ir.store(e.values[2], e.address(0, e.values[1], value.count), align=4)

    return _operation(types.void(array, types.intp, value), emit)


@_vector_function
def store_columns(_: Any, tile: Any, rows: Any, numbers: Any, column: Any, by: Any) -> Any:
    """Write `QUAD` columns of `WIDTH` numbered rows into a float32 tile, as (x - by[0]) * by[1]."""

    def emit(e: _Emitter) -> None:
        column, width = e.values[3], e.ir.extract_value(e.array(1).shape, 1)

        def quad(position: int, start: Any) -> Any:
            return e.first(position, e.ir.add(start, column), e.ir.sub(width, column), QUAD)

        def joined(quads: list[Any]) -> Any:
            half = len(quads) // 2
            return e.join(joined(quads[:half]), joined(quads[half:])) if half else quads[0]

        origin, scale = (joined([quad(4, at)] * (WIDTH // QUAD)) for at in (width.type(0), width))
        # Every fourth row is joined, so that what is left is to transpose squares of 16 bytes.
        parts = []
        for first in range(QUAD):
            quads = [quad(1, e.row_start(1, 2, lane)) for lane in range(first, WIDTH, QUAD)]
            scaled = e.ir.fmul(e.ir.fsub(e.doubles(joined(quads)), origin), scale)
            parts.append(e.ir.fptrunc(scaled, ir.VectorType(ir.FloatType(), WIDTH)))
        for pairs, ways in (
            (((0, 1), (2, 3)), ((0, WIDTH, 1, WIDTH + 1), (2, WIDTH + 2, 3, WIDTH + 3))),
            (((0, 2), (1, 3)), ((0, 1, WIDTH, WIDTH + 1), (2, 3, WIDTH + 2, WIDTH + 3))),
        ):
            picks = [[at + i for at in range(0, WIDTH, QUAD) for i in way] for way in ways]
            parts = [e.shuffle(parts[a], parts[b], pick) for a, b in pairs for pick in picks]
        for i, part in enumerate(parts):
            at = e.ir.mul(e.ir.add(column, width.type(i)), width.type(WIDTH))
            e.ir.store(part, e.address(0, at, WIDTH), align=4)

    return _operation(types.void(tile, rows, numbers, types.intp, by), emit)


@_vector_function
def multiply_add(_: Any, a: Any, b: Any, c: Any) -> Any:
    """`a * b + c`, fused where the processor can."""
    return _operation(
        _first_lanes(a, b, c)(a, b, c), lambda e: e.call("fmuladd", *map(e.lanes, range(3)))
    )


@_vector_function
def to_float(_: Any, value: Any) -> Any:
    """Int32 lanes as float32."""
    return _operation(
        Lanes(types.float32, value.count)(value),
        lambda e: e.ir.sitofp(e.values[0], e.context.get_value_type(e.result)),
    )


@_vector_function
def to_pairs(_: Any, low: Any, high: Any) -> Any:
    """Two sets of float32 lanes, rounded to int16 and held side by side in int32 lanes."""

    def emit(e: _Emitter) -> Any:
        shorts = ir.VectorType(ir.IntType(16), WIDTH)
        halves = [e.ir.fptosi(e.call("rint", value), shorts) for value in e.values]
        picks = [lane + half * WIDTH for lane in range(WIDTH) for half in (0, 1)]
        return e.ir.bitcast(e.shuffle(halves[0], halves[1], picks), ir.VectorType(_INT, WIDTH))

    return _operation(Lanes(types.int32, WIDTH)(low, high), emit)


@_vector_function
def add_pair_products(_: Any, sums: Any, pairs: Any, pair: Any) -> Any:
    """`sums` plus each lane's pair times a scalar pair."""

    def emit(e: _Emitter) -> Any:
        half = WIDTH // 2
        shorts = ir.VectorType(ir.IntType(16), WIDTH)
        name = "llvm.x86.avx512.pmaddw.d.512" if WIDTH == 32 else "llvm.x86.avx2.pmadd.wd"
        shape = ir.FunctionType(ir.VectorType(_INT, half), [shorts, shorts])
        function = cgutils.get_or_insert_function(e.ir.module, shape, name)
        factor, pairs = e.ir.bitcast(e.repeat(e.values[2], half), shorts), e.values[1]
        registers = [e.shuffle(pairs, pairs, range(at, at + half)) for at in (0, half)]
        low, high = (e.ir.call(function, [e.ir.bitcast(r, shorts), factor]) for r in registers)
        return e.ir.add(e.values[0], e.join(low, high))

    def emit_portably(e: _Emitter) -> Any:
        sums, shorts = e.values[0], ir.VectorType(ir.IntType(16), 2 * WIDTH)
        both = [e.ir.bitcast(e.lanes(position), shorts) for position in (1, 2)]
        for odd in 0, 1:
            halves = (e.shuffle(side, side, range(odd, 2 * WIDTH, 2)) for side in both)
            sums = e.ir.add(sums, e.ir.mul(*(e.ir.sext(half, sums.type) for half in halves)))
        return sums

    return _operation(sums(sums, pairs, types.int32), emit if _HAS_PAIR_PRODUCTS else emit_portably)


@_vector_function
def root(_: Any, value: Any) -> Any:
    """Square roots."""
    return _operation(value(value), lambda e: e.call("sqrt", e.values[0]))


@_vector_function
def magnitude(_: Any, value: Any) -> Any:
    """Absolute values."""
    return _operation(value(value), lambda e: e.call("fabs", e.values[0]))


@_vector_function
def where(_: Any, mask: Any, then: Any, otherwise: Any) -> Any:
    """Choose lane by lane. Either choice may be a scalar."""
    return _operation(
        _first_lanes(then, otherwise)(mask, then, otherwise),
        lambda e: e.ir.select(e.values[0], e.lanes(1), e.lanes(2)),
    )


@_vector_function
def lesser(_: Any, a: Any, b: Any) -> Any:
    """The lesser of two floats, lane by lane; `b` where either is NaN. `b` may be a scalar."""

    def emit(e: _Emitter) -> Any:
        a, b = e.lanes(0), e.lanes(1)
        return e.ir.select(e.ir.fcmp_ordered("<", a, b), a, b)

    return _operation(a(a, b), emit)


@_vector_function
def bits(_: Any, mask: Any) -> Any:
    """A mask as a whole number, with lane 0 in its lowest bit."""

    def emit(e: _Emitter) -> Any:
        packed = e.ir.bitcast(e.values[0], ir.IntType(mask.count))
        return e.ir.zext(packed, e.context.get_value_type(types.int64))

    return _operation(types.int64(mask), emit)


@_vector_function
def first_bit(_: Any, number: Any) -> Any:
    """The place of the lowest bit that is set."""
    return _operation(number(number), lambda e: e.ir.cttz(e.values[0], cgutils.true_bit))


def _fold(e: _Emitter, join: Callable[[Any, Any], Any]) -> Any:
    value = e.values[0]
    while half := value.type.count // 2:
        value = join(*(e.shuffle(value, value, range(at, at + half)) for at in (0, half)))
    return e.ir.extract_element(value, _INT(0))


@_vector_function
def total(_: Any, value: Any) -> Any:
    """The sum of the lanes."""
    return _operation(value.dtype(value), lambda e: _fold(e, e.ir.fadd))


@_vector_function
def lowest(_: Any, value: Any) -> Any:
    """The least of float lanes, none of which is NaN."""
    return _operation(
        value.dtype(value),
        lambda e: _fold(e, lambda a, b: e.ir.select(e.ir.fcmp_ordered("<", a, b), a, b)),
    )

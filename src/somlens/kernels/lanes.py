"""The operations on vector registers that kernels are written in.

Two shapes are used: `WIDTH` lanes hold one column of a tile of rows, and a strip holds `STRIP`
neighbouring columns of one row.
"""

import math
from collections.abc import Callable
from ctypes import addressof, c_char
from functools import cache
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numpy.typing import NDArray

from somlens.kernels.emitter import (
    FEATURES,
    INT,
    Emitter,
    Lanes,
    first_lanes,
    operation,
    vector_function,
)

# This many float32 fill two registers.
WIDTH = 32 if "+avx512f" in FEATURES else 16
EVERY_LANE = 2**WIDTH - 1
STRIP = 8

CACHE_LINE = 64


def aligned_empty(shape: tuple[int, ...], dtype: type[np.number[Any]]) -> NDArray[Any]:
    """An empty array that starts on a cache line, so that no load of `WIDTH` lanes spans two."""
    raw = np.empty(math.prod(shape) + CACHE_LINE, dtype)
    return np.ndarray(shape, dtype, raw, -addressof(c_char.from_buffer(raw.data)) % CACHE_LINE)


def zero_padded(array: NDArray[Any], multiple: int = WIDTH) -> NDArray[Any]:
    """An aligned float64 copy, with zeros added until its last axis is such a multiple."""
    length = array.shape[-1]
    out = aligned_empty((*array.shape[:-1], length + -length % multiple), np.float64)
    out[..., :length], out[..., length:] = array, 0
    return out


def padded(n_columns: int) -> int:
    """`n_columns` rounded up to whole strips."""
    return -(-n_columns // STRIP) * STRIP


@vector_function
def fill(_: Any, scalar: Any) -> Any:
    """`WIDTH` copies of a scalar."""
    return operation(Lanes(scalar, WIDTH)(scalar), lambda e: e.lanes(0))


@vector_function
def zero_strip(_: Any) -> Any:
    """A float64 strip of zeros."""
    return operation(Lanes(types.float64, STRIP)(), lambda e: e.repeat(ir.DoubleType()(0), STRIP))


@cache
def loader(count: int) -> Callable[..., Any]:
    """The function that loads `count` elements from a flat offset into a contiguous array."""

    def load(_: Any, array: Any, offset: Any) -> Any:
        return operation(
            Lanes(array.dtype, count)(array, types.intp),
            lambda e: e.ir.load(e.address(0, e.values[1], count), align=4),
        )

    return vector_function(load)


load = loader(WIDTH)


@vector_function
def gather(_: Any, array: Any, places: Any) -> Any:
    """The elements at each lane's place, which may lie just before the array."""

    def emit(e: Emitter) -> Any:
        lanes, data = e.context.get_value_type(e.result)(None), e.array(0).data
        for lane in map(INT, range(WIDTH)):
            element = e.ir.load(e.ir.gep(data, [e.ir.extract_element(e.values[1], lane)]))
            lanes = e.ir.insert_element(lanes, element, lane)
        return lanes

    return operation(Lanes(array.dtype, WIDTH)(array, places), emit)


@vector_function
def load_strip(_: Any, array: Any, offset: Any, available: Any) -> Any:
    """A strip as float64. The lanes beyond the first `available` are 0."""
    return operation(
        Lanes(types.float64, STRIP)(array, types.intp, types.intp),
        lambda e: e.doubles(e.first(0, e.values[1], e.values[2], STRIP)),
    )


@vector_function
def prefetch(_: Any, array: Any, offset: Any) -> Any:
    """Ask for the cache line at a flat offset, which may lie outside the array."""

    return operation(types.void(array, types.intp), lambda e: e.prefetch(0, e.values[1]))


@vector_function
def store(_: Any, array: Any, offset: Any, value: Any) -> Any:
    """Write every lane, from a flat offset into a contiguous array of the same type."""

    def emit(e: Emitter) -> None:
        e.ir.store(e.values[2], e.address(0, e.values[1], value.count), align=4)

    return operation(types.void(array, types.intp, value), emit)


@vector_function
def multiply_add(_: Any, a: Any, b: Any, c: Any) -> Any:
    """`a * b + c`, fused where the processor can."""
    return operation(
        first_lanes(a, b, c)(a, b, c), lambda e: e.call("fmuladd", *map(e.lanes, range(3)))
    )


@vector_function
def to_float(_: Any, value: Any) -> Any:
    """Int32 lanes as float32."""
    return operation(
        Lanes(types.float32, value.count)(value),
        lambda e: e.ir.sitofp(e.values[0], e.context.get_value_type(e.result)),
    )


@vector_function
def root(_: Any, value: Any) -> Any:
    """Square roots."""
    return operation(value(value), lambda e: e.call("sqrt", e.values[0]))


@vector_function
def magnitude(_: Any, value: Any) -> Any:
    """Absolute values."""
    return operation(value(value), lambda e: e.call("fabs", e.values[0]))


@vector_function
def where(_: Any, mask: Any, then: Any, otherwise: Any) -> Any:
    """Choose lane by lane. Either choice may be a scalar."""
    return operation(
        first_lanes(then, otherwise)(mask, then, otherwise),
        lambda e: e.ir.select(e.values[0], e.lanes(1), e.lanes(2)),
    )


@vector_function
def lesser(_: Any, a: Any, b: Any) -> Any:
    """The lesser of two floats, lane by lane; `b` where either is NaN. `b` may be a scalar."""

    def emit(e: Emitter) -> Any:
        a, b = e.lanes(0), e.lanes(1)
        return e.ir.select(e.ir.fcmp_ordered("<", a, b), a, b)

    return operation(a(a, b), emit)


@vector_function
def bits(_: Any, mask: Any) -> Any:
    """A mask as a whole number, with lane 0 in its lowest bit."""

    def emit(e: Emitter) -> Any:
        packed = e.ir.bitcast(e.values[0], ir.IntType(mask.count))
        return e.ir.zext(packed, e.context.get_value_type(types.int64))

    return operation(types.int64(mask), emit)


@vector_function
def first_bit(_: Any, number: Any) -> Any:
    """The place of the lowest bit that is set."""
    return operation(number(number), lambda e: e.ir.cttz(e.values[0], cgutils.true_bit))


def _fold(e: Emitter, join: Callable[[Any, Any], Any]) -> Any:
    value = e.values[0]
    while half := value.type.count // 2:
        value = join(*(e.shuffle(value, value, range(at, at + half)) for at in (0, half)))
    return e.ir.extract_element(value, INT(0))


@vector_function
def total(_: Any, value: Any) -> Any:
    """The sum of the lanes."""
    return operation(value.dtype(value), lambda e: _fold(e, e.ir.fadd))


@vector_function
def lowest(_: Any, value: Any) -> Any:
    """The least of float lanes, none of which is NaN."""
    return operation(
        value.dtype(value),
        lambda e: _fold(e, lambda a, b: e.ir.select(e.ir.fcmp_ordered("<", a, b), a, b)),
    )

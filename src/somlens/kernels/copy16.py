"""Rows and prototypes in 16-bit integers, which x86 multiplies at twice the rate of float32.

Each is stretched to the length FULL and rounded, so no product overflows int32. Rows are kept in
tiles of pairs of columns, and sorted so that near ones share a *bundle* of tiles.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from somlens.arrays import Floats, Ints
from somlens.kernels.compiling import kernel
from somlens.kernels.emitter import FEATURES, INT, Emitter, Lanes, operation, vector_function
from somlens.kernels.lanes import WIDTH, load, root, store, where
from somlens.kernels.tiles import ROUND_UP, UNDERFLOW, pack, squared_lengths

# This leaves room below the largest int16 for what rounding adds to a length.
FULL = 32_000
# x86 can multiply pairs of int16 and add each pair up in one instruction, pmaddwd.
_HAS_PAIR_PRODUCTS = "+avx512bw" in FEATURES if WIDTH == 32 else "+avx2" in FEATURES


class Rounded(NamedTuple):
    """Prototypes in 16 bits. Each is its `pairs` times its step, and has just made its move."""

    pairs: Ints
    steps: Floats
    half_squares: Floats
    moves: Floats


class Copy(NamedTuple):
    """Rows in 16 bits, as (bundles, tiles, ..., WIDTH), and what the last search left of them.

    `numbers` says which row each is. Its *reach* is an upper bound on the distance to its nearest.
    """

    numbers: Ints
    labels: Ints
    pairs: Ints
    lengths: Floats
    reaches: Floats
    gaps: Floats


@vector_function
def _to_pairs(_: Any, low: Any, high: Any) -> Any:
    """Two sets of float32 lanes, rounded to int16 and held side by side in int32 lanes."""

    def emit(e: Emitter) -> Any:
        shorts = ir.VectorType(ir.IntType(16), WIDTH)
        halves = [e.ir.fptosi(e.call("rint", value), shorts) for value in e.values]
        picks = [lane + half * WIDTH for lane in range(WIDTH) for half in (0, 1)]
        return e.ir.bitcast(e.shuffle(halves[0], halves[1], picks), ir.VectorType(INT, WIDTH))

    return operation(Lanes(types.int32, WIDTH)(low, high), emit)


@vector_function
def add_pair_products(_: Any, sums: Any, pairs: Any, pair: Any) -> Any:
    """`sums` plus each lane's pair times a scalar pair."""

    def emit(e: Emitter) -> Any:
        half = WIDTH // 2
        shorts = ir.VectorType(ir.IntType(16), WIDTH)
        name = "llvm.x86.avx512.pmaddw.d.512" if WIDTH == 32 else "llvm.x86.avx2.pmadd.wd"
        shape = ir.FunctionType(ir.VectorType(INT, half), [shorts, shorts])
        function = cgutils.get_or_insert_function(e.ir.module, shape, name)
        factor, pairs = e.ir.bitcast(e.repeat(e.values[2], half), shorts), e.values[1]
        registers = [e.shuffle(pairs, pairs, range(at, at + half)) for at in (0, half)]
        low, high = (e.ir.call(function, [e.ir.bitcast(r, shorts), factor]) for r in registers)
        return e.ir.add(e.values[0], e.join(low, high))

    def emit_portably(e: Emitter) -> Any:
        sums, shorts = e.values[0], ir.VectorType(ir.IntType(16), 2 * WIDTH)
        both = [e.ir.bitcast(e.lanes(position), shorts) for position in (1, 2)]
        for odd in 0, 1:
            halves = (e.shuffle(side, side, range(odd, 2 * WIDTH, 2)) for side in both)
            sums = e.ir.add(sums, e.ir.mul(*(e.ir.sext(half, sums.type) for half in halves)))
        return sums

    return operation(sums(sums, pairs, types.int32), emit if _HAS_PAIR_PRODUCTS else emit_portably)


@kernel
def round_rows(
    rows: Floats, picked: Ints, transform: Floats, tile: Floats, pairs: Ints, lengths: Floats
) -> None:
    """Fill `pairs` with the picked rows, and `lengths` with theirs: NaN if beyond float32."""
    n_pairs = pairs.shape[1]
    for number in range(len(pairs)):
        pack(rows, picked, number * WIDTH, transform, tile)
        squares = squared_lengths(tile, rows.shape[1]) + UNDERFLOW
        usable = squares < 1 / UNDERFLOW
        length = where(usable, root(squares), np.nan)
        store(lengths, number * WIDTH, length)
        factor = FULL / length
        for pair in range(n_pairs):
            low = where(usable, load(tile, 2 * pair * WIDTH) * factor, 0)
            high = where(usable, load(tile, (2 * pair + 1) * WIDTH) * factor, 0)
            store(pairs, (number * n_pairs + pair) * WIDTH, _to_pairs(low, high))


@kernel
def round_prototypes(
    points: Floats, transform: Floats, last: Floats, shorts: Ints, rounded: Rounded
) -> None:
    """Bring `rounded`, whose pairs are `shorts`, from the `last` points to these."""
    for j in range(len(points)):
        changed = False
        for column in range(points.shape[1]):
            changed |= points[j, column] != last[j, column]
        rounded.moves[j] = 0
        if not changed:
            continue
        square, move, whole_square = UNDERFLOW, 0.0, 0
        for column in range(points.shape[1]):
            value = (points[j, column] - transform[0, column]) * transform[1, column]
            change = (points[j, column] - last[j, column]) * transform[1, column]
            square, move = square + value * value, move + change * change
            last[j, column] = points[j, column]
        factor = FULL / np.sqrt(square)
        for column in range(points.shape[1]):
            value = (points[j, column] - transform[0, column]) * transform[1, column]
            shorts[j, column] = whole = int(np.rint(value * factor))
            whole_square += whole * whole
        rounded.steps[j], rounded.half_squares[j] = 1 / factor, whole_square / (2 * factor * factor)
        rounded.moves[j] = np.sqrt(move) * ROUND_UP + UNDERFLOW

"""Keeping the best of many scores, and listing lanes, without a branch for each."""

from typing import Any

import numpy as np

from somlens.arrays import Floats, Ints
from somlens.kernels.compiling import inline
from somlens.kernels.lanes import WIDTH, bits, fill, first_bit, lesser, load, store, where

# Padding has this score, so it never wins.
FAR = np.float32(1e37)
# For each byte, the places of the bits that are set, and their number.
_BITS = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1, bitorder="little")
_PLACES = np.append(np.argsort(1 - _BITS, kind="stable"), [0] * WIDTH).astype(np.int32)
_N_PLACES = _BITS.sum(axis=1, dtype=np.uint8)


@inline
def list_lanes(chosen: int, start: int, listed: Ints, count: int) -> int:
    """Return the length of a list after adding `start` plus each lane whose bit is `chosen`.

    The list needs 2 * WIDTH places to spare. Nothing branches, as the bits are hard to predict.
    """
    for lane in range(0, WIDTH, 8):
        byte = (chosen >> lane) & 255
        store(listed, count, load(_PLACES, 8 * byte) + (start + lane))
        count += _N_PLACES[byte]
    return count


@inline
def no_ranking() -> Any:
    """Each lane's best score, its second best, and who has the best, before any is seen."""
    return fill(FAR), fill(FAR), fill(np.int32(-1))


@inline
def keep_two_best(ranking: Any, scores: Any, prototype: int) -> Any:
    """`ranking` after one more prototype's scores."""
    best, second, winner = ranking
    loser = where(best < scores, scores, best)
    return lesser(scores, best), lesser(loser, second), where(scores < best, prototype, winner)


@inline
def first_at(costs: Floats, least: float) -> int:
    """The first place of `least`, which is among the costs. Those are padded to whole tiles."""
    at = 0
    while not bits(load(costs, at) == least):
        at += WIDTH
    return at + first_bit(bits(load(costs, at) == least))  # type: ignore[no-any-return]

"""Hamerly's bound, by which k-means skips the rows whose nearest centre cannot have changed.

A row's margin is how much farther its second-nearest centre is than its nearest. When the centres
move, it shrinks by at most the move of the row's own centre plus the largest move of another
(Hamerly, "Making k-means even faster", 2010). That sum is its cluster's *travel*. A row's bound is
its margin when it was last searched, less the travel since, and the row is stale once none is left.
Rounding must never skip a row, so bounds are rounded down and travel is rounded up.
"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from somlens.arrays import Floats, Ints
from somlens.kernels.compiling import inline, kernel
from somlens.kernels.exact import EUCLIDEAN, settle_kernel
from somlens.kernels.lanes import (
    EVERY_LANE,
    STRIP,
    WIDTH,
    bits,
    gather,
    lesser,
    load,
    load_strip,
    magnitude,
    store,
    total,
    where,
    zero_strip,
)
from somlens.kernels.ranking import list_lanes
from somlens.kernels.screen import Prepared, prepare_prototypes, screen_kernel
from somlens.kernels.sums import COUNT, MASS, move_row
from somlens.kernels.tiles import ROUND_DOWN, ROUND_UP, SCALE, fill_tiles

# Bounds are float32, so they stay below this, and its inverse covers what they lose to underflow.
_MOST = 1e37
# A running sum that has shrunk this many times has too few digits left.
MOST_SHRINKAGE = 1e4
# This winner, which is no row's label, marks a row for float64 to decide.
_UNSURE = -2


class Bounded(NamedTuple):
    """Rows and their weights, and their labels and bounds, which are padded to whole tiles.

    Bounds are distances times `zoom`. `travel` follows a 0 in memory, for rows labelled -1.
    """

    rows: Floats
    weights: Floats
    labels: Ints
    bounds: Floats
    travel: Floats
    zoom: float


class StaleRows(NamedTuple):
    """Room for the stale rows that are searched together, with three tiles to spare."""

    picked: Ints
    winners: Ints
    changed: Ints
    margins: Floats
    tile: Floats


@kernel
def find_travel(before: Floats, after: Floats, scales: Floats, travel: Floats) -> float:
    """Return the centres' summed squared move, and fill in each cluster's travel."""
    fastest, first, second, shift = 0, 0.0, 0.0, 0.0
    for j in range(len(before)):
        square = 0.0
        for column in range(len(scales)):
            difference = (after[j, column] - before[j, column]) * scales[column]
            square += difference * difference
        travel[j] = step = np.sqrt(square)
        shift += square
        if step > first:
            fastest, first, second = j, step, first
        elif step > second:
            second = step
    for j in range(len(before)):
        travel[j] = (travel[j] + (second if j == fastest else first)) * ROUND_UP + 1 / _MOST
    return shift


@kernel
def has_shrunk(totals: Floats, scales: Floats, peaks: Floats) -> bool:
    """Return whether a cluster's sums or mass are far below their `peaks`, and update those.

    The rounding in a running sum grows with the largest that it has been.
    """
    shrunk = False
    for j in range(len(totals)):
        sizes = zero_strip()
        for column in range(0, len(scales), STRIP):
            sums = load_strip(totals, j * totals.shape[1] + column, STRIP)
            sizes = sizes + magnitude(sums * load_strip(scales, column, len(scales) - column))
        for kind, now in (0, total(sizes)), (1, totals[j, MASS]):
            shrunk |= peaks[kind, j] > MOST_SHRINKAGE * now
            peaks[kind, j] = now if now > peaks[kind, j] else peaks[kind, j]
    return shrunk


@inline
def _pick_stale(bounded: Bounded, start: int, stop: int, picked: Ints) -> tuple[int, int]:
    """Take the travel off the bounds until `picked` is full. Return its length and the next row."""
    count = 0
    while start < stop and count <= len(picked) - 3 * WIDTH:
        left = load(bounded.bounds, start) - gather(bounded.travel, load(bounded.labels, start))
        store(bounded.bounds, start, left * ROUND_DOWN)
        count = list_lanes(EVERY_LANE - bits(left > 0), start, picked, count)
        start += WIDTH
    while count and picked[count - 1] >= stop:
        count -= 1
    return count, start


@cache
def sweep_kernel(metric: int) -> Callable[..., int]:
    """The kernel that searches a stretch's stale rows, and moves those that change in `totals`.

    It returns how many moved. The stretch starts at a whole tile.
    """
    screen, settle = screen_kernel(metric, False), settle_kernel(metric)

    @kernel
    def sweep(
        bounded: Bounded,
        start: int,
        stop: int,
        centres: Prepared,
        tiles: Floats,
        feature_weights: Floats,
        room: StaleRows,
        totals: Floats,
    ) -> int:
        rows, labels, (picked, winners, changed, margins, tile) = bounded.rows, bounded.labels, room
        ratio, none, n_moved = bounded.zoom / centres.zoom * ROUND_DOWN, picked[:0], 0
        scale = ratio if 1 / _MOST < ratio < _MOST else 0
        while start < stop:
            count, start = _pick_stale(bounded, start, stop, picked)
            for spare in range(count, WIDTH):
                picked[spare] = 0
            size = count if count > WIDTH else WIDTH
            failed = screen(rows, picked[:size], centres, none, tile, winners, margins) < 0
            for at in range(0, count, WIDTH):
                margin = load(margins, at)
                sure = margin > (np.inf if failed else 0)
                store(margins, at, where(sure, lesser(margin * scale, _MOST), -_MOST))
                store(winners, at, where(sure, load(winners, at), _UNSURE))
            # Which rows change is hard to predict, so they are listed without a branch.
            n_changed = np.uintp(0)
            for i in range(count):
                row = np.uintp(picked[i])
                bounded.bounds[row], changed[n_changed] = margins[i], i
                n_changed += np.uintp(winners[i] != labels[row])
            for n in range(n_changed):
                i = changed[n]
                if winners[i] == _UNSURE:
                    winners[i], one = -1, winners[i : i + 1]
                    settle(rows, picked[i : i + 1], tiles, feature_weights, none, one, one)
                    # Costs that all overflow are in a tie, which the first centre wins.
                    winners[i] += winners[i] < 0
                if winners[i] != labels[np.uintp(picked[i])]:
                    move_row(rows, bounded.weights, picked[i], winners[i], labels, totals)
                    n_moved += 1
        return n_moved

    return sweep


@cache
def coasting_kernel() -> Callable[..., int]:
    """The kernel that runs Euclidean Lloyd iterations on `points`, and returns their number.

    It stops short of an iteration that calls for a decision: one with an empty cluster, with sums
    that have shrunk, or with a shift of at most `least`. `means` is scratch space.
    """
    sweep = sweep_kernel(EUCLIDEAN)

    @kernel
    def coast(
        bounded: Bounded,
        points: Floats,
        means: Floats,
        prototypes: Floats,
        transform: Floats,
        tiles: Floats,
        feature_weights: Floats,
        scales: Floats,
        room: StaleRows,
        totals: Floats,
        peaks: Floats,
        most: int,
        least: float,
    ) -> int:
        for n_iter in range(most):
            for j in range(len(points)):
                if not totals[j, COUNT] > 0:
                    return n_iter
                for column in range(len(scales)):
                    means[j, column] = totals[j, column] / totals[j, MASS]
            shift = find_travel(points, means, scales, bounded.travel)
            if has_shrunk(totals, scales, peaks) or not shift > least:
                return n_iter
            for column in range(len(scales)):
                transform[SCALE, column] = np.sqrt(feature_weights[column])
                for j in range(len(points)):
                    points[j, column] = means[j, column]
            zoom, squared_radius = prepare_prototypes(points, np.float64(0), transform, prototypes)
            fill_tiles(points, tiles)
            centres, start = Prepared(zoom, transform, prototypes, squared_radius), np.intp(0)
            sweep(bounded, start, len(bounded.rows), centres, tiles, feature_weights, room, totals)
        return most

    return coast

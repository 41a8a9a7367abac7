"""A search in 16-bit integers that scores only the prototypes that can win.

Each row and each prototype is stretched to the length FULL and rounded, so no product overflows
int32, and x86 multiplies them at twice the rate of float32. Rows are kept in tiles of pairs of
columns. A *bundle* of tiles keeps a *gap* for each prototype: a lower bound on how much farther
it is from any of those rows than the row's nearest. A prototype is scored only once the moves may
have closed its gap. This is Elkan's bound ("Using the triangle inequality to accelerate k-means",
2003), shared between rows so that they can be scored together.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from somlens.arrays import Floats, Ints
from somlens.kernels.compiling import inline, kernel
from somlens.kernels.exact import COSINE
from somlens.kernels.lanes import (
    EVERY_LANE,
    WIDTH,
    add_pair_products,
    bits,
    fill,
    first_bit,
    lesser,
    load,
    lowest,
    multiply_add,
    prefetch,
    root,
    store,
    to_float,
    to_pairs,
    where,
)
from somlens.kernels.screen import (
    FAR,
    GROUP,
    ROUNDOFF,
    UNDERFLOW,
    keep_two_best,
    list_lanes,
    no_ranking,
    pack,
    squared_lengths,
)
from somlens.kernels.sums import pair_cost

# This leaves room below the largest int16 for what rounding adds to a length.
FULL = 32_000

# Float32 puts a squared distance off by less than this share of the row's squared length, beside
# a share of the distance that `_slack` covers.
_ERROR = 48 * ROUNDOFF
_ROUND_DOWN, _ROUND_UP = 1 - 4 * ROUNDOFF, 1 + 4 * ROUNDOFF
# A bundle is prefetched in this many parts.
_PARTS = 4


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


class Scratch(NamedTuple):
    """Room for one bundle: the prototypes scored, their scores, and some lanes for each tile.

    `near` holds the places in `listed` of those that may be some row's nearest. The lists, and
    `gaps`, have 2 * WIDTH places to spare.
    """

    listed: Ints
    near: Ints
    gaps: Floats
    scores: Floats
    best: Floats
    limits: Floats


@kernel
def sort_rows(labels: Ints, order: Ints, places: Ints, numbers: Ints, in_order: Ints) -> None:
    """Fill `numbers` and `in_order` with the rows and their labels, by the labels' `order`.

    This is a counting sort. `places` starts as a 0 for each label.
    """
    for row in range(len(labels)):
        places[labels[row]] += 1
    start = 0
    for i in range(len(order)):
        start, places[order[i]] = start + places[order[i]], start
    for row in range(len(labels)):
        place = np.uintp(places[labels[row]])
        numbers[place], in_order[place] = row, labels[row]
        places[labels[row]] += 1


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
            store(pairs, (number * n_pairs + pair) * WIDTH, to_pairs(low, high))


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
        rounded.moves[j] = np.sqrt(move) * _ROUND_UP + UNDERFLOW


@inline
def _slack(n_pairs: int) -> Any:
    """How far rounding can move a point of length 1, with a little to spare."""
    return np.float32(((np.sqrt(2 * n_pairs) / 2 + 0.1) / FULL + 2 * n_pairs * ROUNDOFF) * 1.01)


@inline
def _squares(length: Any, slack: float) -> Any:
    """More than a rounded row's squared length. The excess acts as one more, harmless, column."""
    return length * length * (1 + 3 * slack + _ERROR)


@inline
def _list_closed(gaps: Floats, moves: Floats, growth: Any, listed: Ints, n_listed: int) -> int:
    """Shrink the gaps, and return the length of the list after adding those that have closed."""
    for at in range(0, len(gaps), WIDTH):
        shrunk = load(gaps, at) - (fill(growth) if growth else load(moves, at))
        store(gaps, at, where(shrunk > 0, shrunk * _ROUND_DOWN, FAR))
        closed = EVERY_LANE - bits(shrunk > 0)
        if closed or not growth:
            n_listed = list_lanes(closed, at, listed, n_listed)
    for spare in range(GROUP - 1):
        listed[np.uintp(n_listed + spare)] = listed[0]
    return n_listed


@inline
def _keep(products: Any, scale: Any, rounded: Rounded, j: Any, scores: Floats, at: int) -> Any:
    """A prototype's scores from its products with a tile, after storing them."""
    own = multiply_add(to_float(products) * rounded.steps[j], scale, rounded.half_squares[j])
    store(scores, at, own)
    return own


@inline
def _score(
    copy: Copy, bundle: int, rounded: Rounded, scratch: Scratch, first: int, stop: int
) -> Any:
    """Score a stretch of the list, renew the reaches, and return the most that one has grown.

    A score is (distance^2 - |row|^2) / 2.
    """
    _, n_tiles, n_pairs, _ = copy.pairs.shape
    listed, slack, growth = scratch.listed, _slack(n_pairs), fill(np.float32(0))
    for i in range(first, stop, GROUP):
        p, q = np.uint32(listed[np.uintp(i)]), np.uint32(listed[np.uintp(i + 1)])
        r, s = np.uint32(listed[np.uintp(i + 2)]), np.uint32(listed[np.uintp(i + 3)])
        for tile in range(n_tiles):
            number = bundle * n_tiles + tile
            # The next bundle is fetched bit by bit, or it would push this one out of the cache.
            part = i // GROUP * n_tiles + tile if i < _PARTS * GROUP else 0
            ahead = ((bundle + 1) * n_tiles * _PARTS + part) * n_pairs * (WIDTH // _PARTS)
            a = b = c = d = fill(np.int32(0))
            for pair in range(n_pairs):
                prefetch(copy.pairs, ahead + pair * (WIDTH // _PARTS))
                values = load(copy.pairs, (number * n_pairs + pair) * WIDTH)
                a = add_pair_products(a, values, rounded.pairs[p, pair])
                b = add_pair_products(b, values, rounded.pairs[q, pair])
                c = add_pair_products(c, values, rounded.pairs[r, pair])
                d = add_pair_products(d, values, rounded.pairs[s, pair])
            scale = load(copy.lengths, number * WIDTH) * (-1 / FULL)
            best = load(scratch.best, tile * WIDTH) if i else fill(FAR)
            at, each = (i * n_tiles + tile) * WIDTH, n_tiles * WIDTH
            best = lesser(_keep(a, scale, rounded, p, scratch.scores, at), best)
            best = lesser(_keep(b, scale, rounded, q, scratch.scores, at + each), best)
            best = lesser(_keep(c, scale, rounded, r, scratch.scores, at + 2 * each), best)
            best = lesser(_keep(d, scale, rounded, s, scratch.scores, at + 3 * each), best)
            store(scratch.best, tile * WIDTH, best)
    for tile in range(n_tiles):
        number = bundle * n_tiles + tile
        length, best = load(copy.lengths, number * WIDTH), load(scratch.best, tile * WIDTH)
        distance = root(_squares(length, slack) * (1 + 2 * _ERROR) + 2 * best)
        reach = (distance + length * (2 * slack)) * (1 + slack)
        change = load(copy.reaches, number * WIDTH) - reach
        growth = where(change < growth, change, growth)
        store(copy.reaches, number * WIDTH, reach)
    return -lowest(growth) * np.float32(_ROUND_UP)


@inline
def _renew_gaps(copy: Copy, bundle: int, scratch: Scratch, n_listed: int) -> int:
    """Set the gaps of the listed prototypes, and return how many of them are near."""
    _, n_tiles, n_pairs, _ = copy.pairs.shape
    slack, bars, n_near = _slack(n_pairs), fill(np.float32(0)), 0
    for tile in range(n_tiles):
        at = (bundle * n_tiles + tile) * WIDTH
        length = load(copy.lengths, at)
        # A prototype that seems farther than this bar is truly beyond the row's reach.
        bar = load(copy.reaches, at) * (1 + slack) + length * (2 * slack)
        store(scratch.limits, tile * WIDTH, (bar * bar - _squares(length, slack)) * 0.5)
        bars = where(bars < bar, bar, bars)
    highest = -lowest(0 - bars)
    for i in range(n_listed):
        least = fill(FAR)
        for tile in range(n_tiles):
            scores = load(scratch.scores, (i * n_tiles + tile) * WIDTH)
            over = scores - load(scratch.limits, tile * WIDTH)
            least = where(over < least, over, least)
        scratch.gaps[i] = lowest(least)
    for at in range(0, n_listed, WIDTH):
        excess = load(scratch.gaps, at)
        # One root serves all the rows, as an excess in squares is worth least at the highest bar.
        distance = root(highest * highest + 2 * where(excess > 0, excess, 0))
        store(scratch.gaps, at, distance - distance * slack - highest)
        listed = EVERY_LANE if at + WIDTH <= n_listed else (1 << (n_listed - at)) - 1
        n_near = list_lanes(listed & ~bits(excess > 0), at, scratch.near, n_near)
    for i in range(n_listed):
        copy.gaps[bundle, np.uint32(scratch.listed[i])] = scratch.gaps[i]
    return n_near


@inline
def _rank(copy: Copy, bundle: int, tile: int, radius: Any, scratch: Scratch, n_near: int) -> Any:
    """A tile's winners, and the bits of the rows that have a rival within their limit.

    No near prototype is longer than `radius`.
    """
    _, n_tiles, n_pairs, _ = copy.pairs.shape
    ranking, slack, at = no_ranking(), _slack(n_pairs), (bundle * n_tiles + tile) * WIDTH
    for n in range(n_near):
        i = np.uint32(scratch.near[n])
        scores = load(scratch.scores, (i * n_tiles + tile) * WIDTH)
        ranking = keep_two_best(ranking, scores, scratch.listed[i])
    # Rounding the prototypes, the row and the scores can each favour a rival, by these terms.
    length, reach = load(copy.lengths, at), load(copy.reaches, at)
    by_prototypes = reach * where(length + reach < radius, length + reach, radius)
    by_row = length * where(reach < radius, reach, radius)
    by_scores = _ERROR * (length * length + reach * reach)
    limits = ranking[0] + ((by_prototypes + by_row) * (2 * slack) + by_scores)
    store(scratch.limits, 0, limits)
    return ranking[2], EVERY_LANE - bits(ranking[1] > limits)


@cache
def bundle_kernel(metric: int) -> Callable[..., tuple[int, int, int]]:
    """The kernel that fills `winners` for a copy's rows, with -1 where two costs nearly tie.

    It lists in `changed` the places of those, and of the winners that differ from the copy's
    labels. It returns their number, how many prototypes it scored against a bundle, and how many
    costs took float64. `exact` is the rows, prototypes and feature weights.
    """
    cost_of = pair_cost(metric)

    @inline
    def decide(exact: Any, row: int, scratch: Scratch, n_near: int, tile: int, lane: int) -> Any:
        """A row's nearest among the prototypes that score within its limit, and their number."""
        rows, prototypes, weights = exact
        winner, least, second, count = -1, np.inf, np.inf, 0
        for n in range(n_near):
            if scratch.scores[scratch.near[n], tile, lane] <= scratch.limits[0, lane]:
                j = scratch.listed[scratch.near[n]]
                cost, count = cost_of(rows, row, prototypes, j, weights), count + 1
                if cost < least:
                    winner, least, second = j, cost, least
                elif cost < second:
                    second = cost
        # These costs are not summed in column order, which can change their last bits.
        error = (len(weights) + 8) * 2.0**-50 * (1 if metric == COSINE else least) + 1e-300
        return winner if second - least > error else -1, count

    @kernel
    def search_bundles(
        copy: Copy, rounded: Rounded, exact: Any, scratch: Scratch, winners: Ints, changed: Ints
    ) -> tuple[int, int, int]:
        n_tiles, n_changed, n_scored, n_costs = copy.pairs.shape[1], 0, 0, 0
        for bundle in range(len(winners)):
            gaps, n_listed, growth = copy.gaps[bundle], 0, np.float32(0)
            # Gaps shrink first by the prototypes' moves, and then by the growth of the reaches.
            for _ in range(2):
                first = n_listed
                n_listed = _list_closed(gaps, rounded.moves, growth, scratch.listed, first)
                if n_listed > first:
                    growth = _score(copy, bundle, rounded, scratch, first, n_listed)
                if not growth:
                    break
            n_near = _renew_gaps(copy, bundle, scratch, n_listed)
            n_scored += n_listed
            step = np.float32(0)
            for n in range(n_near):
                j = np.uint32(scratch.listed[np.uint32(scratch.near[n])])
                step = rounded.steps[j] if rounded.steps[j] > step else step
            for tile in range(n_tiles):
                at = (bundle * n_tiles + tile) * WIDTH
                found, unsure = _rank(copy, bundle, tile, step * (1.01 * FULL), scratch, n_near)
                store(winners, at, found)
                while unsure:
                    lane = first_bit(unsure)
                    unsure &= unsure - 1
                    row = copy.numbers[bundle, tile, lane]
                    winners[bundle, tile, lane], count = decide(
                        exact, row, scratch, n_near, tile, lane
                    )
                    n_costs += count
                found = load(winners, at)
                differ = bits(found != load(copy.labels, at)) | bits(found < 0)
                n_changed = list_lanes(differ, at, changed, n_changed)
        return n_changed, n_scored, n_costs

    return search_bundles

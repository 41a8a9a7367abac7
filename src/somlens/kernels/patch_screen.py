"""The Euclidean screen (`screen.py`) on only those patches of near prototypes that can win.

No prototype of a patch is nearer to a row than the patch's middle is, less the patch's radius. A
tile skips the patch if that is beyond the nearest prototype so far, for each of its rows.
"""

from typing import NamedTuple

import numpy as np

from somlens.arrays import Floats, Ints
from somlens.kernels.compiling import kernel
from somlens.kernels.lanes import EVERY_LANE, WIDTH, bits, fill, lesser, load, root, store
from somlens.kernels.ranking import FAR, keep_two_best, no_ranking
from somlens.kernels.screen import (
    GROUP,
    Prepared,
    margins_in_float32,
    rank_by_products,
    score_by_products,
)
from somlens.kernels.tiles import ROUNDOFF, UNDERFLOW, pack, squared_lengths


class Layout(NamedTuple):
    """Where the patches lie among the prepared points, which begin with the patches' middles.

    Patch i has the groups from `starts[i]` to `starts[i + 1]`. `numbers` says which prototype each
    point is, and the `radii` are zoomed.
    """

    starts: Ints
    radii: Floats
    numbers: Ints


@kernel
def screen_patches(
    rows: Floats,
    picked: Ints,
    prepared: Prepared,
    layout: Layout,
    order: Ints,
    homes: Ints,
    tile: Floats,
    middles: Floats,
    labels: Ints,
    margins: Floats,
) -> int:
    """Return how many groups were scored against a tile, and fill `labels` and `margins`.

    The rows are `picked` in the order of their nearest patches, their `homes`. Each row's results
    go to its place in `order`. A margin is only to the prototypes that were scored. `middles` is
    room for a tile's scores against the middles, and then for its results.
    """
    _, transform, prototypes, squared_radius = prepared
    (starts, radii, numbers), n_columns, n_scored = layout, rows.shape[1], np.intp(0)
    winners = middles.view(np.int32)
    for first in range(0, len(picked), WIDTH):
        start = first if first + WIDTH < len(picked) else len(picked) - WIDTH
        pack(rows, picked, start, transform, tile)
        size = squared_lengths(tile, n_columns)
        # Twice the most that float32 puts a squared distance off by, which covers the test's own.
        error = (size + squared_radius) * (4 * (n_columns + 8) * ROUNDOFF) + 4 * UNDERFLOW
        for group in range(starts[0]):
            a, b, c, d = score_by_products(tile, prototypes, group)
            store(middles, group * GROUP * WIDTH, a)
            store(middles, (group * GROUP + 1) * WIDTH, b)
            store(middles, (group * GROUP + 2) * WIDTH, c)
            store(middles, (group * GROUP + 3) * WIDTH, d)
        ranking, reach, patch = no_ranking(), fill(FAR), np.uintp(homes[start])
        for _ in range(len(radii)):
            bar = reach + radii[patch]
            if bits(2 * load(middles, patch * WIDTH) + (size - error) > bar * bar) != EVERY_LANE:
                low, high = np.uintp(starts[patch]), np.uintp(starts[patch + np.uintp(1)])
                best, second, winner = rank_by_products(tile, prototypes[low:high], picked[:0], 0)
                best, so_far, winner = keep_two_best(ranking, best, winner + low * GROUP)
                ranking = best, lesser(second, so_far), winner
                reach, n_scored = root(2 * best + size + error), n_scored + np.intp(high - low)
            patch = patch + np.uintp(1) if patch + 1 < len(radii) else np.uintp(0)
        best, second, winner = ranking
        store(winners, 0, winner)
        store(middles, WIDTH, margins_in_float32(best, second, size, squared_radius, n_columns))
        for lane in range(WIDTH):
            place = np.uintp(order[np.uintp(start + lane)])
            labels[place], margins[place] = numbers[winners[0, lane]], middles[1, lane]
    return int(n_scored)

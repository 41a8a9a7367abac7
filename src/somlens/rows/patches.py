"""Many prototypes, sorted into patches of near ones so that rows can skip the far patches.

Unlike the bounds of `assigning/`, this keeps nothing about a row. So it serves a first search, new
rows, and rows that are not in memory. `kernels/patch_screen.py` explains what is skipped.
"""

from math import isqrt

import numpy as np

from somlens.arrays import Floats, Ints
from somlens.kernels.lanes import WIDTH, aligned_empty
from somlens.kernels.patch_screen import Layout, screen_patches
from somlens.kernels.ranking import FAR
from somlens.kernels.screen import GROUP
from somlens.kernels.sorting import sort_rows
from somlens.kernels.tiles import ROUND_UP
from somlens.rows.screening import Screened, empty_tile, prepare, screened

# With fewer prototypes, sorting the rows costs most of what is saved.
_LEAST_PROTOTYPES = 256
# Beyond this share of a plain search's scores, sorting and testing cost more than the rest saves.
_MOST_SHARE = 0.7


class Patches:
    """Prototypes for the Euclidean screen. `pays` is False once a block has skipped too little."""

    @staticmethod
    def suit(n_prototypes: int, n_rows: int) -> bool:
        """Whether there are enough prototypes, and rows to fill a tile for each patch."""
        return n_prototypes >= _LEAST_PROTOTYPES and n_rows >= WIDTH * _n_patches(n_prototypes)

    def __init__(self, prototypes: Floats, scales: Floats) -> None:
        homes, middles = _rough_clusters(prototypes, scales)
        self.pays, self._middles = True, prepare(middles, scales)
        # The middles come first, and then each patch. Each of these is padded to whole groups.
        sizes = np.append(len(middles), np.bincount(homes))
        room = sizes + -sizes % GROUP
        ends = room.cumsum()
        is_padding = np.arange(ends[-1]) >= (ends - room + sizes).repeat(room)
        numbers = np.zeros(ends[-1], np.int32)
        numbers[np.flatnonzero(~is_padding)[len(middles) :]] = homes.argsort(kind="stable")
        points = prototypes[numbers]
        points[: len(middles)] = middles
        self._prepared = prepare(points, scales)
        self._prepared.prototypes[:, len(scales)][is_padding.reshape(-1, GROUP)] = FAR
        offsets = (prototypes - middles[homes]) * (scales * self._prepared.zoom)
        radii = np.zeros(len(middles))
        np.maximum.at(radii, homes, np.linalg.norm(offsets, axis=1))
        self._layout = Layout(ends // GROUP, (radii * ROUND_UP).astype(np.float32), numbers)

    def screened(self, values: Floats, picked: Ints) -> Screened:
        """What `screened` gives, but a margin leaves out the prototypes that were skipped."""
        labels, margins, verdict = found = screened(values, picked, self._middles)
        if verdict < 0:
            return found
        starts, radii, _ = self._layout
        order, homes = np.empty((2, len(picked)), np.int32)
        # A row that is blank or beyond float32 has any label, and may go with any patch.
        patches = np.arange(len(radii))
        sort_rows(labels.clip(0, len(radii) - 1), patches, np.zeros_like(patches), order, homes)
        middles = aligned_empty((starts[0] * GROUP, WIDTH), np.float32)
        room = empty_tile(values.shape[1]), middles, labels, margins
        n_scored = screen_patches(
            values, picked.take(order), self._prepared, self._layout, order, homes, *room
        )
        # Each middle was scored twice.
        self.pays = n_scored * WIDTH / len(picked) + 2 * starts[0] < _MOST_SHARE * starts[-1]
        return Screened(labels, margins, 1)


def _n_patches(n_prototypes: int) -> int:
    """Each patch costs two scores of every row, and the more there are, the more is skipped."""
    return isqrt(2 * n_prototypes)


def _rough_clusters(points: Floats, scales: Floats) -> tuple[Ints, Floats]:
    """Each point's cluster and the clusters' means, after two of Lloyd's iterations."""
    numbers = np.arange(len(points), dtype=np.int32)
    means = points[np.random.default_rng(0).permutation(numbers)[: _n_patches(len(points))]]
    for _ in range(2):
        labels = screened(points, numbers, prepare(means, scales)).labels
        _, labels, counts = np.unique(labels, return_inverse=True, return_counts=True)
        sums = np.add.reduceat(points[labels.argsort()], counts.cumsum() - counts)
        means = sums / counts[:, None]
    return labels, means

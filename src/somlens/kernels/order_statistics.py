"""What medians are found from: a cluster's cells by column, or histograms of them."""

import numpy as np

from somlens.arrays import Floats, Ints
from somlens.kernels.compiling import kernel
from somlens.kernels.sums import prefetch_row

# A bin holds the weight of its cells, the least of them and the greatest.
MASS, LEAST, GREATEST = range(3)


@kernel
def gather_columns(rows: Floats, picked: Ints, out: Floats) -> None:
    """Write the picked rows into `out`, transposed."""
    for i in range(len(picked)):
        prefetch_row(rows, picked, i)
        row = np.uintp(picked[i])
        for column in range(rows.shape[1]):
            out[column, i] = rows[row, column]


@kernel
def add_cells(rows: Floats, labels: Ints, weights: Floats, ranges: Floats, bins: Floats) -> None:
    """Count cells into `bins`, (clusters, columns, bins, 3), which divide their `ranges` evenly.

    Blanks and cells out of range are left out. A range's two ends never share a bin.
    """
    last = bins.shape[2] - 1
    for row in range(len(rows)):
        cluster, weight = labels[row], weights[row] if len(weights) else 1.0
        if cluster < 0 or weight == 0:
            continue
        for column in range(rows.shape[1]):
            cell = np.float64(rows[row, column])
            low, high = ranges[cluster, column, 0], ranges[cluster, column, 1]
            if (low <= cell) & (cell <= high):
                share = (cell - low) / (high - low)
                at = cluster, column, np.intp(share * last) if share < 1 else last
                found = bins[at]
                found[MASS] += weight
                found[LEAST] = cell if cell < found[LEAST] else found[LEAST]
                found[GREATEST] = cell if cell > found[GREATEST] else found[GREATEST]

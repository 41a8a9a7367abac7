"""Sorting rows by their labels, so that near rows can be searched together."""

import numpy as np

from somlens.arrays import Ints
from somlens.kernels.compiling import kernel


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

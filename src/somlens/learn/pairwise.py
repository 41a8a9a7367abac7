"""Ward's method and PAM, for a few thousand weighted points whose every pair has been measured.

SciPy's Ward takes no weights, and would count a unit of one row like a unit of a thousand.
"""

import numpy as np

from somlens.arrays import ROUNDING, Floats, Ints


def ward(squares: Floats, weights: Floats, k: int) -> Ints:
    """Each point's cluster once Ward's merges leave `k`. The squared distances are overwritten.

    A chain of nearest neighbours finds the merges (Murtagh, 1983), though not in their order.

    >>> line = np.array([0.0, 2.0, 5.0, 9.0])
    >>> ward((line - line[:, None]) ** 2, np.array([50.0, 50.0, 1.0, 1.0]), 2).tolist()
    [0, 1, 1, 1]
    """
    losses, mass = squares, weights.astype(np.float64)
    for row, own in zip(losses, mass, strict=True):
        row /= 1 / mass + 1 / own
    np.fill_diagonal(losses, np.inf)
    chain: list[int] = []
    merges: list[tuple[float, int, int]] = []
    while len(merges) < len(mass) - 1:
        chain = chain or [0]
        last = losses[chain[-1]]
        nearest = int(last.argmin())
        if len(chain) == 1 or last[nearest] < last[chain[-2]]:
            chain.append(nearest)
            continue
        stays, goes = sorted([chain.pop(), chain.pop()])
        merges.append((loss := losses[stays, goes], stays, goes))
        # This is the update of Lance and Williams.
        joined = (mass + mass[stays]) * losses[stays] + (mass + mass[goes]) * losses[goes]
        mass[stays] += mass[goes]
        losses[stays] = losses[:, stays] = (joined - mass * loss) / (mass + mass[stays])
        losses[goes] = losses[:, goes] = np.inf
    labels = np.arange(len(mass))
    for _, stays, goes in sorted(merges)[: len(mass) - k]:
        labels[labels == labels[goes]] = labels[stays]
    return np.unique(labels, return_inverse=True)[1]


def pam(distances: Floats, weights: Floats, k: int) -> Ints:
    """Each point's nearest of `k` medoids, of which no swap lowers the weighted sum of distances.

    The start is PAM's greedy one, and each point is tried against all medoids at once, as in
    FasterPAM (Schubert and Rousseeuw, 2021).

    >>> line = np.array([0.0, 1.0, 2.0, 8.0, 9.0])
    >>> pam(abs(line - line[:, None]), np.ones(5), 2).tolist()
    [0, 0, 0, 1, 1]
    """
    medoids, least = [], np.full(len(weights), np.inf)
    for _ in range(k):
        medoids.append(int(np.argmin([np.minimum(row, least) @ weights for row in distances])))
        least = np.minimum(least, distances[medoids[-1]])
    at = untried = 0
    has_moved = True
    while has_moved or untried:
        if has_moved:
            labels, untried = distances[medoids].argmin(axis=0), len(weights)
            least, second = np.sort([*distances[medoids], least + np.inf], axis=0)[:2]
        with_it = np.minimum(distances[at], least)
        losses = np.bincount(labels, (np.minimum(distances[at], second) - with_it) * weights, k)
        # A swap that saves only rounding could be undone for ever.
        if has_moved := with_it @ weights + losses.min() < (1 - ROUNDING) * (least @ weights):
            medoids[losses.argmin()] = at
        at, untried = (at + 1) % len(weights), untried - 1
    return np.asarray(labels)

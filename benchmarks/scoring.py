"""One scorer for every library's prototypes, in float64 and with no code of ours."""

import numpy as np

MAP_ROWS = 100_000  # rows that a map is scored on: enough for errors good to three places


def inertia(X: np.ndarray, centres: np.ndarray) -> tuple[float]:
    """Mean squared distance from a row to its nearest centre."""
    distances, _ = _nearest(X, centres, 1)
    return (np.mean(distances**2),)


def mean_squared_spread(X: np.ndarray, labels: np.ndarray) -> float:
    """Mean squared distance from a row to the mean of its cluster."""
    clusters = (X[labels == cluster] for cluster in np.unique(labels))
    return sum(len(rows) * rows.var(axis=0, dtype=np.float64).sum() for rows in clusters) / len(X)


def map_errors(X: np.ndarray, codebook: np.ndarray) -> tuple[float, float]:
    """Quantization and topographic error of a rectangular map, shape (rows, columns, features)."""
    distances, units = _nearest(X[:MAP_ROWS], codebook.reshape(-1, X.shape[1]), 2)
    places = np.stack(np.divmod(units, codebook.shape[1]))
    return distances[:, 0].mean(), np.mean(np.ptp(places, axis=2).max(axis=0) > 1)


def _nearest(X: np.ndarray, prototypes: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    from sklearn.neighbors import NearestNeighbors

    index = NearestNeighbors(n_neighbors=count, algorithm="brute").fit(np.float64(prototypes))
    return index.kneighbors(X.astype(np.float64))

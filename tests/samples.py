"""Small inputs that several tests share."""

import numpy as np

METRICS = ["euclidean", "manhattan", "cosine"]

# Ways to make normal values hard on rounding.
KINDS = {
    "normal": lambda X: X,
    "lattice": lambda X: (X / 3).round(1),
    "offset": lambda X: X + 1.7e9,
    "tiny": lambda X: X * 1e-30,
    "huge": lambda X: X * 1e30,
    "heavy tails": lambda X: X**15,
    "uneven columns": lambda X: X * np.geomspace(1e-9, 1e9, X.shape[1]),
    "flags": lambda X: 1.0 * (X > 1),
}

METHODS = ("refined", "two-stage", "chen2017", "kmeans")


def three_blobs():
    """40 rows of unit noise around each of (0, 0), (20, 0) and (0, 20), and their classes."""
    classes = np.repeat([0, 1, 2], 40)
    noise = np.random.default_rng(0).normal(size=(120, 2))
    return np.array([[0, 0], [20, 0], [0, 20]])[classes] + noise, classes


def near_and_far(far, share, rng):
    """Two blobs that are 12 apart and one that is `far` off, with blanks, and their classes."""
    classes = np.arange(600) % 3
    X = rng.normal(np.array([0, 6, far])[classes, None], size=(600, 4))
    return with_blanks(X, share, rng), classes


def with_blanks(X, share, rng):
    """`X` with about that share of its cells blank, but no whole row."""
    blank = rng.random(X.shape) < share
    blank[blank.all(axis=1), 0] = False
    return np.where(blank, np.nan, X).astype(X.dtype)


def column(*values, dtype=np.float64):
    return np.array(values, dtype)[:, None]


def same_partition(a, b):
    return len(set(zip(a, b, strict=True))) == len(set(a)) == len(set(b))


def streamed(model, rows, size, weights=None):
    for start in range(0, rows.shape[0], size):
        part = slice(start, start + size)
        model.partial_fit(rows[part], sample_weight=None if weights is None else weights[part])
    return model

"""Small inputs that several tests share."""

import numpy as np

METRICS = ["euclidean", "manhattan", "cosine"]


def three_blobs():
    """40 rows of unit noise around each of (0, 0), (20, 0) and (0, 20), and their classes."""
    classes = np.repeat([0, 1, 2], 40)
    noise = np.random.default_rng(0).normal(size=(120, 2))
    return np.array([[0, 0], [20, 0], [0, 20]])[classes] + noise, classes


def with_blanks(X, share, rng):
    """`X` with about that share of its cells blank, but no whole row."""
    blank = rng.random(X.shape) < share
    blank[blank.all(axis=1), 0] = False
    return np.where(blank, np.nan, X).astype(X.dtype)


def column(*values, dtype=np.float64):
    return np.array(values, dtype)[:, None]


def same_partition(a, b):
    return len(set(zip(a, b, strict=True))) == len(set(a)) == len(set(b))

"""The inputs: a shape, its rows, and the start that every contender is given."""

from dataclasses import dataclass, replace
from math import isqrt
from pathlib import Path

import numpy as np

IRIS = Path(__file__).parents[1] / "examples" / "iris.csv"
BLOB_SPREAD = 5.0  # typical distance between two blobs, in standard deviations: they overlap
TOPICS = 300
WORDS = {"text": 120, "titles": 5}  # in a document of median length
SUBJECTS = 20


@dataclass(frozen=True)
class Case:
    """A kind of data, its shape, and the number of prototypes to fit."""

    kind: str
    """One of "blobs" (overlapping), "apart" (separated), "noise" (uniform), "embeddings", "photo"
    and "iris", the sparse "text" and "titles", or the path of a CSV file."""
    n_rows: int
    n_columns: int
    k: int
    dtype: str = "float32"
    fixed: bool = False
    """A target names this shape, so a fresh seed changes only the data."""
    seed: int = 0

    def __str__(self) -> str:
        return (
            f"{Path(self.kind).name} {self.n_rows:,} x {self.n_columns}, k={self.k}, {self.dtype}"
        )

    @classmethod
    def of_table(cls, path: Path, k: int) -> "Case":
        return cls(str(path.resolve()), *_measurements(path).shape, k, fixed=True)

    def drawn(self, seed: int, scale: float) -> "Case":
        """This case on `scale` times the rows and, unless `seed` is 0, in a nearby shape."""
        n_rows, n_columns, k = self.n_rows, self.n_columns, self.k
        if seed and not self.fixed:
            # Rows only grow and columns only shrink, so a case stays under the same targets.
            rng = np.random.default_rng([seed, n_rows, n_columns, k])
            n_rows = round(n_rows * rng.uniform(1, 1.3))
            k = max(round(k * rng.uniform(0.75, 1)), 3)
            if self.kind != "photo":
                n_columns = max(round(n_columns * rng.uniform(0.75, 1)), 2)
        n_rows = min(max(round(n_rows * scale), 4 * k, 150), n_rows)
        return replace(self, n_rows=n_rows, n_columns=n_columns, k=k, seed=seed)

    def rows(self) -> np.ndarray:
        rng = np.random.default_rng([self.seed, self.n_rows, self.n_columns])
        shape = self.n_rows, self.n_columns
        if self.kind == "iris":
            return np.loadtxt(IRIS, self.dtype, delimiter=",", skiprows=1, usecols=range(4))
        if Path(self.kind).is_absolute():
            return rng.permutation(_measurements(Path(self.kind)))[: self.n_rows].astype(self.dtype)
        if self.kind in WORDS:
            return _tf_idf(*shape, WORDS[self.kind], rng).astype(self.dtype)
        if self.kind == "embeddings":
            return _embeddings(*shape, rng).astype(self.dtype)
        if self.kind == "noise":
            return rng.random(shape, self.dtype)
        if self.kind == "photo":
            return _patches(*shape, rng).astype(self.dtype) / 255
        spread = BLOB_SPREAD * (3 if self.kind == "apart" else 1) / np.sqrt(2 * self.n_columns)
        centres = rng.normal(0, spread, (self.k, self.n_columns)).astype(self.dtype)
        noise = rng.standard_normal(shape, self.dtype)
        return noise + centres[rng.integers(self.k, size=self.n_rows)]

    def centres(self, X: np.ndarray) -> np.ndarray:
        """Distinct random rows: libraries differ in how they repair an empty cluster."""
        rng = np.random.default_rng(self.seed)
        if self.kind in WORDS:
            return X[rng.choice(self.n_rows, self.k, replace=False)].toarray()
        distinct = np.unique(X[rng.integers(len(X), size=8 * self.k)], axis=0)
        return rng.permutation(distinct)[: self.k]

    @property
    def grid(self) -> tuple[int, int]:
        """A nearly square map of about k units."""
        return isqrt(self.k), self.k // isqrt(self.k)

    @property
    def sigma(self) -> tuple[float, float]:
        """The neighbourhood's width in the first and the last epoch."""
        return max(self.grid[1] / 4, 1), 0.5

    def codebook(self, X: np.ndarray) -> np.ndarray:
        """A map spread over the plane of the two leading principal components."""
        some = X[:2000].astype(np.float64)
        variances, axes = np.linalg.eigh(np.cov(some.T))
        second, first = (axes[:, -2:] * np.sqrt(variances[-2:])).T
        down, across = (np.linspace(-1, 1, side)[:, None] for side in self.grid)
        return (some.mean(axis=0) + (down * second)[:, None] + across * first).astype(X.dtype)


def _measurements(path: Path) -> np.ndarray:
    """The complete rows of a CSV file's columns of decimals."""
    import polars as pl

    table = pl.read_csv(path, infer_schema_length=None)
    return table.select(pl.col(pl.Float64)).drop_nulls().to_numpy(order="c")


def _embeddings(n_rows: int, n_columns: int, rng: np.random.Generator) -> np.ndarray:
    """Overlapping topics of uneven size, with variances that fall as 1 / i, turned, of length 1."""
    topics = rng.normal(0, 0.8, (TOPICS, n_columns)).astype(np.float32)
    rows = topics[rng.choice(TOPICS, n_rows, p=rng.dirichlet(np.full(TOPICS, 2)))]
    rows += rng.standard_normal(rows.shape, np.float32)
    turn = np.linalg.qr(rng.normal(size=(n_columns, n_columns)))[0]
    rows = rows @ (turn / np.sqrt(np.arange(1, n_columns + 1))[:, None]).astype(np.float32)
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def _tf_idf(n_rows: int, n_columns: int, length: int, rng: np.random.Generator) -> np.ndarray:
    """A CSR matrix of documents. Words follow Zipf's law, and 30% are of the document's subject."""
    from scipy.sparse import csr_matrix
    from sklearn.feature_extraction.text import TfidfTransformer

    documents = np.arange(n_rows).repeat(
        np.ceil(length * rng.lognormal(0, 0.6, n_rows)).astype(int)
    )
    odds = 1 / (np.arange(n_columns) + 10)
    ranks = rng.choice(n_columns, len(documents), p=odds / odds.sum())
    vocabularies = np.array([rng.permutation(n_columns) for _ in range(SUBJECTS + 1)])
    subjects = rng.integers(SUBJECTS, size=n_rows)[documents]
    words = vocabularies[np.where(rng.random(len(ranks)) < 0.3, subjects, SUBJECTS), ranks]
    counts = csr_matrix((np.ones(len(words)), (documents, words)), (n_rows, n_columns))
    return TfidfTransformer().fit_transform(counts)


def _patches(n_rows: int, n_columns: int, rng: np.random.Generator) -> np.ndarray:
    """Random square patches of scikit-learn's two sample photos: 3 columns are single pixels."""
    from sklearn.datasets import load_sample_images

    side = isqrt(n_columns // 3)
    photos = np.stack(load_sample_images().images)
    windows = np.lib.stride_tricks.sliding_window_view(photos, (side, side), axis=(1, 2))
    picks = tuple(rng.integers(size, size=n_rows) for size in windows.shape[:3])
    return windows[picks].reshape(n_rows, n_columns)

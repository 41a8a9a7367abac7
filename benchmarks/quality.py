"""How well the clusters match known classes, beside the usual alternatives.

python -m benchmarks.quality FOLDER [--seeds 5] [--checks known automatic robustness blobs]

FOLDER holds CSV files whose last column is the class. The alternatives get each category as
indicators, and each blank as its column's median.
"""

import argparse
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.spatial.distance import pdist
from sklearn.cluster import AgglomerativeClustering, KMeans
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture
from sklearn.preprocessing import minmax_scale, scale

from benchmarks.tables import markdown
from somlens import SOMClustering

TIE = 0.01  # of ARI
STURDY_TABLES = ("iris", "wine", "penguins", "wdbc", "hawks")


class Labelled(NamedTuple):
    frame: pl.DataFrame
    classes: np.ndarray

    @property
    def k(self) -> int:
        return len(np.unique(self.classes))

    @property
    def matrix(self) -> np.ndarray:
        text = [name for name, kind in self.frame.schema.items() if kind == pl.String]
        frame = (self.frame.to_dummies(text) if text else self.frame).cast(pl.Float64)
        values = frame.to_numpy()
        return np.where(np.isnan(values), np.nanmedian(values, axis=0), values)


Method = Callable[[Labelled, int], np.ndarray]


def read(folder: Path) -> dict[str, Labelled]:
    frames = {
        p.stem: pl.read_csv(p, infer_schema_length=None) for p in sorted(folder.glob("*.csv"))
    }
    return {name: Labelled(f[:, :-1], f[:, -1].to_numpy()) for name, f in frames.items()}


def ours(**options) -> Method:
    def fit(table, seed):
        settings = {"n_clusters": table.k, "random_state": seed, **options}
        return SOMClustering(**settings).fit_predict(table.frame)

    return fit


def kmeans(values, k, seed):
    return KMeans(k, n_init=10, random_state=seed).fit_predict(values)


def minisom_then_kmeans(table, seed):
    from minisom import MiniSom

    values = scale(table.matrix)
    side = round(np.sqrt(5 * np.sqrt(len(values))))
    som = MiniSom(side, side, values.shape[1], sigma=max(side / 4, 1), random_seed=seed)
    som.random_weights_init(values)
    som.train(values, 10_000, random_order=True)
    codebook = som.get_weights().reshape(side * side, -1)
    return kmeans(codebook, table.k, seed)[[som.activate(row).argmin() for row in values]]


def rivals() -> dict[str, Method]:
    methods = {
        "KMeans, z-scored": lambda t, seed: kmeans(scale(t.matrix), t.k, seed),
        "KMeans, min-max": lambda t, seed: kmeans(minmax_scale(t.matrix), t.k, seed),
        "GaussianMixture": lambda t, seed: GaussianMixture(t.k, random_state=seed).fit_predict(
            scale(t.matrix)
        ),
        "Ward": lambda t, _: AgglomerativeClustering(t.k).fit_predict(scale(t.matrix)),
    }
    return methods | ({"MiniSom + KMeans": minisom_then_kmeans} if find_spec("minisom") else {})


def mean_ari(method: Method, table: Labelled, seeds: int) -> float:
    return np.mean([adjusted_rand_score(table.classes, method(table, s)) for s in range(seeds)])


def known(tables: dict[str, Labelled], seeds: int) -> str:
    """ARI with the true number of clusters given."""
    methods = {"refined": ours(), **rivals()}
    methods |= {name: ours(method=name) for name in ("two-stage", "kmeans", "chen2017")}
    methods["chen2017"] = _or_one_cluster(methods["chen2017"])
    scores = np.array([[mean_ari(m, t, seeds) for m in methods.values()] for t in tables.values()])
    leads = (scores[:, :1] - scores[:, 1:]).T
    lines = [[name, *(f"{s:.2f}" for s in row)] for name, row in zip(tables, scores, strict=True)]
    lines.append(["**mean**", *(f"{mean:.3f}" for mean in scores.mean(axis=0))])
    records = [f"{sum(lead > TIE)}-{sum(abs(lead) <= TIE)}-{sum(lead < -TIE)}" for lead in leads]
    return markdown(["table", *methods], [*lines, ["refined wins-ties-loses", "", *records]])


def _or_one_cluster(method: Method) -> Method:
    """The paper's weights are undefined for a column of mean zero. That scores 0."""

    def fit(table, seed):
        try:
            return method(table, seed)
        except ValueError:
            return np.zeros(len(table.classes))

    return fit


def automatic(tables: dict[str, Labelled], seeds: int) -> str:
    """ARI at the number of clusters that was chosen."""
    lines, means = [], []
    for name, table in tables.items():
        fits = [SOMClustering(random_state=seed).fit(table.frame) for seed in range(seeds)]
        means.append(np.mean([adjusted_rand_score(table.classes, fit.labels_) for fit in fits]))
        chosen = " ".join(str(fit.n_clusters_) for fit in fits)
        clear = sum(fit.model_.choice.clear for fit in fits)
        lines.append([name, str(table.k), chosen, f"{clear} of {seeds}", f"{means[-1]:.2f}"])
    lines.append(["**mean**", "", "", "", f"{np.mean(means):.3f}"])
    return markdown(["table", "classes", "k by seed", "clear", "ARI"], lines)


def _one_of(shape, rng) -> np.ndarray:
    """A mask with one true element."""
    return (np.arange(np.prod(shape)) == rng.integers(np.prod(shape))).reshape(shape)


CHANGES = {
    "none": lambda X, rng: X,
    "a normal column added": lambda X, rng: np.c_[X, rng.normal(size=len(X))],
    "an exponential column added": lambda X, rng: np.c_[X, rng.exponential(size=len(X))],
    "a 2% flag added": lambda X, rng: np.c_[X, rng.random(len(X)) < 0.02],
    "a coin flip added": lambda X, rng: np.c_[X, rng.random(len(X)) < 0.5],
    "one cell x 100": lambda X, rng: np.where(_one_of(X.shape, rng), X * 100, X),
    "1000 added to a column": lambda X, rng: X + 1000 * _one_of(X.shape[1], rng),
    "z-scored": lambda X, rng: scale(X),
    "5% of cells blank": lambda X, rng: np.where(rng.random(X.shape) < 0.05, np.nan, X),
    "a column x 2.54": lambda X, rng: np.where(_one_of(X.shape[1], rng), X * 2.54, X),
}


def robustness(tables: dict[str, Labelled], seeds: int) -> str:
    """ARI, true k given, after one change to the table."""
    tables = {name: tables[name] for name in STURDY_TABLES if name in tables} or tables

    def after(change) -> Method:
        def fit(table, seed):
            values = change(table.matrix, np.random.default_rng(seed))
            return SOMClustering(table.k, random_state=seed).fit_predict(values)

        return fit

    lines = []
    for name, change in CHANGES.items():
        scores = [mean_ari(after(change), table, seeds) for table in tables.values()]
        lines.append([name, *(f"{score:.2f}" for score in scores), f"{np.mean(scores):.3f}"])
    return markdown(["change", *tables, "mean"], lines)


def separated_blobs(k: int, n_columns: int, ratio: float, rng) -> np.ndarray:
    """Unit Gaussians whose closest centres are 8 apart, the largest `ratio` times the smallest."""
    centres = max(rng.random((50, k, n_columns)), key=lambda points: pdist(points).min())
    sizes = np.geomspace(30, 30 * ratio, k).astype(int)
    return rng.normal(np.repeat(centres * 8 / pdist(centres).min(), sizes, axis=0))


def _shapeless(rng) -> Iterator[tuple[str, np.ndarray]]:
    for shape in product((100, 500, 5000), (1, 2, 5, 20)):
        yield "one round Gaussian", rng.normal(size=shape)
        yield "one tilted Gaussian", rng.normal(size=shape) @ rng.normal(size=(shape[1],) * 2)
        yield "uniform noise", rng.random(shape)


def blobs(_: dict[str, Labelled], seeds: int) -> str:
    """Automatic k on generated tables."""
    right: dict[tuple[str, str], list[bool]] = {}
    for seed in range(seeds):
        rng, model = np.random.default_rng(seed), SOMClustering(random_state=seed)
        for k, n_columns, ratio in product(range(2, 13), (2, 5, 20), (1, 10)):
            found = model.fit(separated_blobs(k, n_columns, ratio, rng)).n_clusters_
            right.setdefault((f"2 to 12 blobs, sizes 1:{ratio}", "exact k"), []).append(found == k)
        for name, values in _shapeless(rng):
            clear = model.fit(values).model_.choice.clear
            right.setdefault((name, "no clear clusters"), []).append(not clear)
    lines = [[*key, f"{sum(runs)} of {len(runs)}"] for key, runs in right.items()]
    return markdown(["table", "right answer", "runs that gave it"], lines)


def main() -> None:
    checks = {check.__name__: check for check in (known, automatic, robustness, blobs)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--checks", nargs="+", choices=checks, default=list(checks))
    options = parser.parse_args()
    if not (tables := read(options.folder)):
        parser.error(f"{options.folder} holds no CSV file")
    for name in options.checks:
        print(f"## {checks[name].__doc__}\n\n{checks[name](tables, options.seeds)}\n", flush=True)


if __name__ == "__main__":
    main()

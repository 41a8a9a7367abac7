"""Every public method, metric, plot and command, to show what is out of proportion to its work."""

import shlex
from functools import cache, cached_property, partial
from io import BytesIO
from typing import Any

import numpy as np

import somlens
from benchmarks.cases import Case
from benchmarks.suite import Contender, Job, Suite
from benchmarks.suites.jobs import SMALL, command, table_file

LARGE = Case("blobs", 200_000, 20, 8, "float64")
BROAD = Case("blobs", 2_000, 1000, 5)

FITS = (
    "KMeans(k).fit(X)",
    "KMeans(k, metric='cosine').fit(X)",
    "KMeans(k, metric='manhattan').fit(X)",
    "KMeans(k).fit(with_blanks)",
    "SOM().fit(X)",
    "SOM().fit(with_blanks)",
    "SOM(toroidal=True).fit(X)",
    "SOM(neighborhood='bubble').fit(X)",
    "SOM(metric='manhattan').fit(X)",
    "SOM(algorithm='online').fit(X[:20_000])",
    "SOM((100, 100)).fit(X[:20_000, :20])",
    "SOM((100, 100), toroidal=True, neighborhood='triangle').fit(X[:20_000, :20])",
    "SOMClustering(k).fit(X)",
    "SOMClustering().fit(X)",
    "SOMClustering(k).fit(with_blanks)",
    "SOMClustering(k).fit(frame)",
    "SOMClustering(k, method='two-stage').fit(X)",
    "SOMClustering(k, method='chen2017').fit(X)",
    "SOMClustering(k, method='kmeans').fit(X)",
)
CALLS = (
    *(
        f"{fitted}.{call}"
        for fitted in ("kmeans", "som", "model")
        for call in ("predict(X)", "transform(X)", "score(X)")
    ),
    "som.quantization_error(X)",
    "som.topographic_error(X)",
    "som.u_matrix()",
    "som.impute(with_blanks)",
    "som.rows_by_unit(X)",
    "som.classes_by_unit(X, classes)",
    "model.predict(X[:1])",
    "model.predict_proba(X)",
    "model.encode(X)",
    "model.assign(X)",
    "model.profiles(X)",
    "model.recut(X, k + 1)",
    "model.report(X, 'report.html')",
    "model.name_clusters({0: 'first'})",
    "model.save('model.somlens')",
    "load(saved)",
    "metrics.accuracy(classes, labels)",
    "metrics.confusion_table(classes, labels)",
    "metrics.adjusted_rand_index(classes, labels)",
    "metrics.within_cluster_distance(X, labels)",
    *(
        f"metrics.between_cluster_distance(X, labels, {linkage!r})"
        for linkage in ("average", "within-groups", "centroid", "ward")
    ),
)
PLOTS = (
    "plot.clusters(model)",
    "plot.u_matrix(model)",
    "plot.hits(model, X)",
    "plot.component_plane(model, 0)",
    "plot.component_planes(model)",
    "plot.class_pies(model, X, classes)",
    "plot.weights(model)",
    "plot.k_scores(model, X)",
)
# In this order: the later ones use the model that the first writes.
COMMANDS = (
    "cluster {csv} -k {k} -o wide --force",
    "cluster {parquet} -k {k} -o other --force --no-report --format parquet",
    "cluster {xlsx} -k {k} -o other --force --no-report --format xlsx",
    "predict wide {csv} -o scored.csv --force",
    "name wide 0=first",
    "inspect {csv}",
    "compare {csv} --truth kind --runs 1",
)
SHEET_ROWS = 20_000  # a large sheet, as sheets go


class Names:
    """What the timed expressions refer to. The untimed first call makes those that it needs."""

    def __init__(self, case: Case) -> None:
        self.X, self.k = case.rows(), case.k

    def __getitem__(self, name: str) -> Any:
        return getattr(self if name in dir(self) else somlens, name)

    @cached_property
    def with_blanks(self) -> np.ndarray:
        return np.where(np.random.default_rng(0).random(self.X.shape) < 0.05, np.nan, self.X)

    @cached_property
    def classes(self) -> np.ndarray:
        return np.array(["low", "middle", "high"])[np.digitize(self.X[:, 0], [-0.5, 0.5])]

    @cached_property
    def frame(self) -> Any:
        import polars as pl

        return pl.DataFrame(self.X).with_columns(kind=self.classes)

    @cached_property
    def kmeans(self) -> Any:
        return somlens.KMeans(self.k, random_state=0).fit(self.X)

    @cached_property
    def labels(self) -> np.ndarray:
        return self.kmeans.labels_

    @cached_property
    def som(self) -> Any:
        return somlens.SOM(random_state=0).fit(self.X)

    @cached_property
    def model(self) -> Any:
        return somlens.SOMClustering(self.k, random_state=0).fit(self.X)

    @cached_property
    def saved(self) -> str:
        self.model.save("saved.somlens")
        return "saved.somlens"


_names = cache(Names)


def _expression(text: str, X: np.ndarray, case: Case) -> Job:
    code, names = compile(text, text, "eval"), _names(case)

    def job(seed: int) -> None:
        eval(code, {}, names)

    return job


def _drawing(text: str, X: np.ndarray, case: Case) -> Job:
    from matplotlib import pyplot

    pyplot.switch_backend("agg")
    draw = _expression(text, X, case)

    def job(seed: int) -> None:
        draw(seed)
        pyplot.gcf().savefig(BytesIO())
        pyplot.close("all")

    return job


def _command(text: str, X: np.ndarray, case: Case) -> Job:
    rows = {"csv": X, "parquet": X, "xlsx": X[:SHEET_ROWS, :20]}
    files = {suffix: table_file(rows[suffix], case, suffix) for suffix in rows if suffix in text}
    return command(*shlex.split(text.format(k=case.k, **files)))


WIDE = Suite(
    "wide",
    "Every door, on a small, a long and a broad table. Plots are rendered to PNG. Commands are "
    f"whole processes, and a sheet holds at most {SHEET_ROWS:,} rows of 20 columns.",
    [SMALL, LARGE, BROAD],
    [
        Contender(f"`{text}`", partial(prepare, text))
        for prepare, texts in [(_expression, FITS + CALLS), (_drawing, PLOTS), (_command, COMMANDS)]
        for text in texts
    ],
)

SUITES = (WIDE,)

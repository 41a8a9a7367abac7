"""How well the clusters match known classes, beside other libraries'.

python -m benchmarks.quality FOLDER [--checks known automatic steadiness] [--cache FILE]
python -m benchmarks.quality --checks null blobs confidence

Each subfolder of FOLDER is a group of CSV files whose last column is the class. A row with no class
is fitted on, and left out of the score. `benchmarks.quality_set` builds such a folder. The peers
get z-scores, each category as indicators, and each blank as its column's median.
"""

import argparse
import json
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from importlib import import_module
from importlib.util import find_spec
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl
from scipy.spatial.distance import pdist
from sklearn.cluster import HDBSCAN, AgglomerativeClustering, KMeans
from sklearn.metrics import adjusted_rand_score
from sklearn.metrics.cluster import contingency_matrix
from sklearn.mixture import GaussianMixture
from sklearn.preprocessing import scale

from benchmarks.tables import markdown
from somlens import InputError, SOMClustering

OURS = "somlens"
TIE = 0.01  # of ARI
REFITS, REFIT_SHARE = 3, 0.8


@dataclass
class Labelled:
    """A table, and each row's class as a number from 0, or -1 for none."""

    frame: pl.DataFrame
    classes: np.ndarray

    @classmethod
    def read(cls, path: Path) -> "Labelled":
        frame = pl.read_csv(path, infer_schema_length=None)
        ranks = frame[:, -1].rank("dense").cast(pl.Int64).fill_null(0)
        return cls(frame[:, :-1], ranks.to_numpy() - 1)

    @property
    def k(self) -> int:
        return int(self.classes.max()) + 1

    @cached_property
    def matrix(self) -> np.ndarray:
        text = [name for name, kind in self.frame.schema.items() if kind == pl.String]
        frame = (self.frame.to_dummies(text) if text else self.frame).cast(pl.Float64)
        return scale(frame.select(pl.all().fill_null(pl.all().median())).to_numpy())

    def score(self, clusters: np.ndarray) -> float:
        known = self.classes >= 0
        return adjusted_rand_score(self.classes[known], clusters[known])


# A method fits the rows numbered in its second argument, and returns the clusters of all rows.
Method = Callable[[Labelled, np.ndarray, int | str, int], np.ndarray]


def ours(table, rows, k, seed, **options) -> np.ndarray:
    """A refusal gives each row a cluster at random, which scores 0 in every check."""
    try:
        model = SOMClustering(k, random_state=seed, **options).fit(table.frame[rows])
        return model.labels_ if len(rows) == len(table.frame) else model.predict(table.frame)
    except InputError:
        return np.random.default_rng(seed).integers(table.k, size=len(table.frame))


def peer(make: Callable) -> Method:
    def fit(table, rows, k, seed):
        model = make(k, seed, len(rows))
        if len(rows) == len(table.frame):
            return model.fit_predict(table.matrix)
        return model.fit(table.matrix[rows]).predict(table.matrix)

    return fit


def methods() -> dict[str, tuple[Method, set[str]]]:
    """Each installed method, and the checks that it can take."""
    found = {
        OURS: (ours, {"known", "automatic", "steadiness"}),
        **{
            f"{OURS} {name}": (partial(ours, method=name), {"known", "steadiness"})
            for name in ("two-stage", "kmeans", "chen2017")
        },
        "KMeans": (
            peer(lambda k, seed, _: KMeans(k, n_init=10, random_state=seed)),
            {"known", "steadiness"},
        ),
        "GaussianMixture": (
            peer(lambda k, seed, _: GaussianMixture(k, random_state=seed)),
            {"known", "steadiness"},
        ),
        "Ward": (peer(lambda k, *_: AgglomerativeClustering(k)), {"known"}),
        "HDBSCAN": (peer(lambda k, _, n: HDBSCAN(max(n // 100, 5), copy=True)), {"automatic"}),
    }
    for module, name in (("genieclust", "Genie"), ("lumbermark", "Lumbermark")):
        if find_spec(module):
            make = getattr(import_module(module), name)
            found[name] = peer(lambda k, *_, make=make: make(k)), {"known"}
    return found


def known(method: Method, table: Labelled, seed: int) -> float:
    """ARI with the true k"""
    return table.score(method(table, np.arange(len(table.frame)), table.k, seed))


def automatic(method: Method, table: Labelled, seed: int) -> float:
    """ARI with automatic k"""
    return table.score(method(table, np.arange(len(table.frame)), "auto", seed))


def steadiness(method: Method, table: Labelled, seed: int) -> float:
    """ARI between refits on 80% of the rows, with the true k"""
    rng, n_rows = np.random.default_rng(seed), len(table.frame)
    draws = [np.sort(rng.permutation(n_rows)[: int(REFIT_SHARE * n_rows)]) for _ in range(REFITS)]
    fits = [method(table, rows, table.k, int(rng.integers(2**31))) for rows in draws]
    return np.mean([adjusted_rand_score(fits[i - 1], fits[i]) for i in range(REFITS)])


def compared(scores: dict[str, dict[str, float]]) -> list[list[str]]:
    """For each method: its mean, the first method's lead with its standard error, and the record.

    The lead is paired table by table, so the spread between easy and hard tables cancels.
    """
    first, lines = next(iter(scores.values())), []
    for name, by_table in scores.items():
        leads = np.array([first[table] - score for table, score in by_table.items()])
        error = leads.std(ddof=1) / np.sqrt(len(leads)) if len(leads) > 1 else np.nan
        record = f"{sum(leads > TIE)}-{sum(abs(leads) <= TIE)}-{sum(leads < -TIE)}"
        against = [f"{leads.mean():+.3f} ± {error:.3f}", record] if lines else ["", ""]
        lines.append([name, f"{np.mean(list(by_table.values())):.3f}", *against])
    return lines


def on_tables(check: Callable, options: argparse.Namespace) -> str:
    """One check of every group. Today's somlens is always measured, and the others only once."""
    cache = json.loads(options.cache.read_text()) if options.cache.is_file() else {}
    able = {name: fit for name, (fit, checks) in methods().items() if check.__name__ in checks}
    groups = defaultdict(lambda: defaultdict(dict))
    for path in sorted(options.folder.glob("*/*.csv*")):
        group, name = path.parent.name, path.name.split(".")[0]
        if options.half not in (None, zlib.crc32(name.encode()) % 2):
            continue
        if options.groups and group not in options.groups:
            continue
        table, key = Labelled.read(path), f"{zlib.crc32(path.read_bytes()):x}"
        kept = cache.setdefault(f"{check.__name__} {name} {key} {options.seeds}", {})
        for method in [OURS, *options.against]:
            if method in able and (method.startswith(OURS) or method not in kept):
                runs = [check(able[method], table, seed) for seed in range(options.seeds)]
                kept[method] = float(np.mean(runs))
            if method in kept:
                groups[group][method][name] = kept[method]
        kept[options.save_as] = kept[OURS]
    if options.cache.name:
        options.cache.write_text(json.dumps(cache))
    header = ["group", "method", "mean", "lead of somlens", "wins-ties-losses"]
    lines = [
        [f"{group} ({len(scores[OURS])})", *line]
        for group, scores in groups.items()
        for line in compared(scores)
    ]
    return "\n\n".join(
        [markdown(header, lines), *map(_each, groups.values() if options.each else ())]
    )


def _each(scores: dict[str, dict[str, float]]) -> str:
    lines = [[t, *(f"{s.get(t, np.nan):.2f}" for s in scores.values())] for t in scores[OURS]]
    return markdown(["table", *scores], lines)


def _counted(runs: Iterator[tuple[str, bool]]) -> str:
    right = defaultdict(list)
    for name, is_right in runs:
        right[name].append(is_right)
    return markdown(["table", "runs"], [[n, f"{sum(r)} of {len(r)}"] for n, r in right.items()])


def null(seeds: int) -> str:
    """Shapeless tables, of 100 to 5,000 rows and 1 to 20 columns, with "no clear clusters" said"""

    def runs():
        for seed, shape in product(range(seeds), product((100, 500, 5000), (1, 2, 5, 20))):
            rng = np.random.default_rng([seed, *shape])
            for name, X in {
                "one round Gaussian": rng.normal(size=shape),
                "one tilted Gaussian": rng.normal(size=shape) @ rng.normal(size=(shape[1],) * 2),
                "uniform noise": rng.random(shape),
                "skewed noise": rng.exponential(size=shape),
            }.items():
                verdict = SOMClustering(random_state=seed).fit(X).findings(X)["verdict"]
                yield name, "no clear clusters" in verdict

    return _counted(runs())


def separated_blobs(k: int, n_columns: int, ratio: float, rng) -> np.ndarray:
    """Unit Gaussians whose closest centres are 8 apart, the largest `ratio` times the smallest."""
    centres = max(rng.random((50, k, n_columns)), key=lambda points: pdist(points).min())
    sizes = np.geomspace(30, 30 * ratio, k).astype(int)
    return rng.normal(np.repeat(centres * 8 / pdist(centres).min(), sizes, axis=0))


def blobs(seeds: int) -> str:
    """Separate blobs, in 2, 5 or 20 columns, whose number is found exactly"""

    def runs():
        cases = [*product(range(2, 13), (1, 10)), *product((20, 50, 100), (1,))]
        for seed, (k, ratio), n_columns in product(range(seeds), cases, (2, 5, 20)):
            X = separated_blobs(k, n_columns, ratio, np.random.default_rng([seed, k]))
            name = f"{'2 to 12' if k <= 12 else '20, 50 or 100'} blobs, sizes 1:{ratio}"
            yield name, SOMClustering(random_state=seed).fit(X).n_clusters_ == k

    return _counted(runs())


def confidence(seeds: int) -> str:
    """Rows of generated mixtures with a confidence of 0.95 or more, and how many are right"""
    lines = []
    for blanks in (0, 0.2, 0.5, 0.8):
        sure, right = [], []
        for seed, k, n_columns in product(range(seeds), (2, 4, 7), (4, 10)):
            rng = np.random.default_rng([seed, k])
            classes = rng.integers(k, size=3000)
            centres = max(rng.normal(size=(50, k, n_columns)), key=lambda c: pdist(c).min())
            X = rng.normal(centres[classes] * 4 / pdist(centres).min())
            X[rng.random(X.shape) < blanks] = np.nan
            model = SOMClustering(k, random_state=seed).fit(X)
            placed = model.labels_ >= 0
            labels = np.unique(model.labels_[placed], return_inverse=True)[1]
            meant = contingency_matrix(classes[placed], labels).argmax(axis=0)[labels]
            sure.extend(model.predict_proba(X[placed]).max(axis=1) >= 0.95)
            right.extend(meant == classes[placed])
        lines.append([f"{x:.1%}" for x in (blanks, np.mean(sure), np.mean(right, where=sure))])
    return markdown(["blank cells", "rows that are sure", "of those, right"], lines)


def main(arguments: list[str] | None = None) -> None:
    tabled = {check.__name__: check for check in (known, automatic, steadiness)}
    checks = tabled | {check.__name__: check for check in (null, blobs, confidence)}
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("folder", type=Path, nargs="?")
    add("--checks", nargs="+", choices=checks, help="by default, all that the arguments allow")
    add("--seeds", type=int, default=1)
    add("--groups", nargs="+", help="only these subfolders")
    add("--half", type=int, choices=(0, 1), help="only half of the tables, by a hash of the name")
    add("--against", nargs="*", default=list(methods())[1:], help="peers, or names from --save-as")
    add("--cache", type=Path, default=Path(), help="a file that keeps the peers' scores")
    add("--save-as", default=OURS, help="keep this somlens's scores in the cache, under a name")
    add("--each", action="store_true", help="list every table's score")
    options = parser.parse_args(arguments)
    names = options.checks or [name for name in checks if options.folder or name not in tabled]
    if tabled.keys() & names and not (options.folder and any(options.folder.glob("*/*.csv*"))):
        parser.error("give a FOLDER whose subfolders hold CSV files")
    for name in names:
        check = checks[name]
        table = on_tables(check, options) if name in tabled else check(options.seeds)
        print(f"## {check.__doc__}\n\n{table}\n", flush=True)


if __name__ == "__main__":
    main()

"""The paper's method beside the relatives that it names, on tables with known classes."""

import argparse
import runpy
from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn import datasets
from sklearn.cluster import AgglomerativeClustering

from benchmarks.cases import IRIS
from benchmarks.tables import markdown
from somlens import SOM, SOMClustering, metrics

Swarm = runpy.run_path(str(IRIS.with_name("particle_swarm.py")))["Swarm"]
TWO_STAGE = {"method": "two-stage"}
ENTRANTS: dict[str, dict[str, Any]] = {
    "`chen2017`": {"method": "chen2017"},
    "`two-stage`": TWO_STAGE,
    "with Ward": TWO_STAGE | {"clusterer": "ward"},
    "with PAM": TWO_STAGE | {"clusterer": "pam"},
    "with the swarm": TWO_STAGE | {"clusterer": Swarm()},
    "with single linkage": TWO_STAGE | {"clusterer": AgglomerativeClustering(linkage="single")},
    "with a growing map": TWO_STAGE | {"som": SOM("grow")},
    "with `shrinkage=2`": TWO_STAGE | {"som": SOM(shrinkage=2)},
    "`refined`": {},
}


def tables() -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """Scikit-learn's four labelled tables, and its two rings."""
    names = "iris", "wine", "breast_cancer", "digits"
    found = {name: getattr(datasets, f"load_{name}")(return_X_y=True) for name in names}
    rings, ring = datasets.make_circles(2000, noise=0.05, factor=0.4, random_state=0)
    return found | {"rings": (rings + 2, ring)}  # The paper's weights need means far from zero.


def scores(X: np.ndarray, classes: np.ndarray, options: dict[str, Any], seed: int) -> list[float]:
    """One fit's adjusted Rand index, inertia and share of dead units."""
    model = SOMClustering(len(set(classes)), random_state=seed, **options).fit(X)
    ari = metrics.adjusted_rand_index(classes, model.labels_)
    return [ari, -model.score(X), np.mean(model.som_.hits_ == 0)]


def sections(runs: int) -> Iterator[str]:
    known, lines = tables(), []
    means = {
        name: np.mean(
            [[scores(*own, options, s) for own in known.values()] for s in range(runs)], 0
        )
        for name, options in ENTRANTS.items()
    }
    for name, (ari, inertia, dead) in ((name, own.T) for name, own in means.items()):
        # The paper's method has other weights, so its inertia cannot be compared.
        ratio = np.exp(np.log(inertia / means["`two-stage`"][:, 1]).mean())
        shown = "" if name == "`chen2017`" else f"{ratio:.3f}"
        lines.append([name, *(f"{own:z.2f}" for own in ari), shown, f"{dead.mean():.0%}"])
    yield markdown(["method", *known, "inertia", "dead units"], lines)

    fits = [SOMClustering(random_state=0, **ENTRANTS["with PAM"]).fit(X) for X, _ in known.values()]
    counts = {
        "the classes": [len(set(classes)) for _, classes in known.values()],
        "automatic k": [fit.n_clusters_ for fit in fits],
        "least Davies-Bouldin": [fit.k_scores_.sort("davies_bouldin")["k"][0] for fit in fits],
    }
    yield markdown(["k by", *known], [[name, *map(str, own)] for name, own in counts.items()])


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m benchmarks.relatives", description=__doc__)
    parser.add_argument("--runs", type=int, default=5, help="fits of each, with seeds from 0")
    print(*sections(parser.parse_args().runs), sep="\n\n")

import numpy as np
import pytest
from sklearn.datasets import make_moons
from sklearn.metrics import adjusted_rand_score as ari

from benchmarks.quality import separated_blobs
from somlens.learn.refined import Sketch
from somlens.rows.local import ArrayRows
from somlens.rows.search import Space


def sketch_of(X):
    return Sketch(ArrayRows(X), Space(), np.random.default_rng(0))


@pytest.mark.parametrize("noise", [0.05, 0.1])
@pytest.mark.parametrize("seed", range(3))
def test_moons_are_parted_whether_or_not_they_touch(noise, seed):
    X, classes = make_moons(800, noise=noise, random_state=seed)
    sketch = sketch_of(X)
    labels = sketch.spectrum.labels(2, np.random.default_rng(0))
    places = np.square(X[:, None] - sketch.projection.features).sum(axis=2).argmin(axis=1)
    assert ari(classes, labels[places]) > 0.95


@pytest.mark.parametrize("k", [2, 5, 9])
def test_the_eigengap_is_widest_at_the_number_of_blobs(k):
    spectrum = sketch_of(separated_blobs(k, 20, 1, np.random.default_rng(k))).spectrum
    assert max(range(1, 20), key=spectrum.eigengap) == k


def test_too_few_nodes_are_each_a_cluster_and_have_no_eigengap():
    spectrum = sketch_of(np.array([[0.0, 0], [0, 1], [9, 0], [9, 1]])).spectrum
    assert len(np.unique(spectrum.labels(3, np.random.default_rng(0)))) == 2
    assert spectrum.eigengap(3) == 0

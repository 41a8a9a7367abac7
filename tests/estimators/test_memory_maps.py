import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from somlens import SOM, KMeans, SOMClustering
from somlens.estimators import inputs
from tests.samples import METRICS


def mapped(folder, n_rows, n_columns, dtype):
    rng = np.random.default_rng(0)
    X = rng.integers(0, 60, (n_rows, n_columns), np.uint8).astype(dtype)
    X += (80 * (np.arange(n_rows) * 3 // n_rows)).astype(dtype)[:, None]
    np.save(folder / "rows.npy", X)
    return X, np.load(folder / "rows.npy", mmap_mode="r")


@pytest.mark.parametrize("metric", METRICS)
def test_kmeans_from_one_start(tmp_path, metric):
    X, on_disk = mapped(tmp_path, 120_000, 3, np.float32)
    model = KMeans(4, init=X[::30_000], metric=metric, max_iter=5)
    labels, centres = model.fit(X).labels_, model.cluster_centers_
    assert_array_equal(model.fit(on_disk).labels_, labels)
    assert_allclose(model.cluster_centers_, centres, 0, 1e-9)


def test_clustering_in_batches(tmp_path, monkeypatch):
    monkeypatch.setattr(inputs, "BATCH_CELLS", 5000)
    X, on_disk = mapped(tmp_path, 6000, 4, np.int16)
    weights = np.arange(6000) % 3
    expected, found = (SOMClustering(3, random_state=0).fit(x, None, weights) for x in (X, on_disk))
    assert_array_equal(found.labels_, expected.labels_)
    assert_allclose(found.cluster_centers_, expected.cluster_centers_, 0, 1e-9)
    assert found.assign(on_disk).equals(found.assign(X))


@pytest.mark.parametrize(
    "model",
    [
        KMeans(3, metric="manhattan", init=np.mgrid[30:191:80, :32][0], max_iter=1, n_jobs=1),
        SOM((3, 3), n_epochs=2, n_jobs=1),
        SOMClustering(3, method="two-stage", weighting="equal", som=SOM((3, 3)), n_jobs=1),
    ],
    ids=["KMeans", "SOM", "SOMClustering"],
)
def test_a_map_is_never_converted_whole(tmp_path, monkeypatch, model):
    monkeypatch.setattr(inputs, "BATCH_CELLS", 500_000)
    X, on_disk = mapped(tmp_path, 800_000, 32, np.uint8)
    model.fit(on_disk[::1000])  # compiling takes memory too
    tracemalloc.start()
    try:
        labels = model.fit_predict(on_disk)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 4 * X.size * 0.6
    assert_array_equal(labels[::1000], model.predict(X[::1000]))

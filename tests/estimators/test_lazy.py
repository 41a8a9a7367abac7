"""The estimators on Dask's local scheduler, against the same rows in memory."""

import pickle

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array

from somlens import SOM, KMeans, SOMClustering, load
from somlens.errors import InputError
from tests.samples import with_blanks
from tests.shoppers import shoppers

RNG = np.random.default_rng(0)
X = RNG.normal(size=(3000, 3)) + 3 * RNG.integers(3, size=(3000, 1))
LENGTHS = 0, 700, 1, 0, *[230] * 9, 229, 0  # enough for two levels of merging
FRAME = shoppers(1200).sort("group").with_row_index("id").to_pandas()


def chunked(values):
    return da.from_array(values, (LENGTHS, *[2] * (values.ndim - 1)))


def of_unknown_size(values):
    return chunked(values)[chunked(np.ones(len(values), bool))]


def never(*_, **__):
    raise AssertionError("Something was computed.")


@pytest.fixture
def frame():
    """FRAME, with an empty first partition."""
    padded = pd.concat([FRAME.assign(id=-1)[:400], FRAME], ignore_index=True)
    return dd.from_pandas(padded, npartitions=4).query("id >= 0")


@pytest.mark.parametrize(
    ("lazy", "metric"),
    [(of_unknown_size, "euclidean"), (chunked, "manhattan"), (chunked, "cosine")],
)
def test_kmeans_from_one_start(lazy, metric):
    values = with_blanks(X, 0.05, np.random.default_rng(1))
    weights = np.random.default_rng(2).integers(0, 3, len(X))
    settings = {"init": X[:4], "metric": metric, "max_iter": 4}
    expected = KMeans(4, **settings).fit(values, sample_weight=weights)
    found = KMeans(4, **settings).fit(lazy(values), sample_weight=lazy(weights))
    assert_array_equal(found.labels_.compute(), expected.labels_)
    assert_allclose(found.cluster_centers_, expected.cluster_centers_, 0, 1e-9)
    assert found.inertia_ == pytest.approx(expected.inertia_, rel=1e-9)
    assert found.score(lazy(values), sample_weight=weights) == pytest.approx(-expected.inertia_)


@pytest.mark.parametrize("scale", [1, 1e200])
def test_a_seed_draws_the_same_samples_as_in_memory(scale):
    values = np.vstack([X] * 4) * scale
    expected = KMeans(3, random_state=0).fit(values)
    found = KMeans(3, random_state=0).fit(da.from_array(values, (5000, 3)))
    assert_allclose(found.cluster_centers_, expected.cluster_centers_, 1e-9)


@pytest.mark.parametrize(
    "options", [{}, {"algorithm": "online"}, {"shape": "grow", "shrinkage": 1}]
)
def test_the_map(options):
    settings = {"shape": (4, 5), "random_state": 0, "n_epochs": 3} | options
    expected, rows = SOM(**settings).fit(X), of_unknown_size(X)
    found = SOM(**settings).fit(rows)
    assert_allclose(found.codebook_, expected.codebook_, 0, 1e-9)
    assert_array_equal(found.hits_, expected.hits_)
    assert found.topographic_error(rows) == pytest.approx(expected.topographic_error(X))
    for method in ("predict", "transform", "impute"):
        with dask.config.set(scheduler=never):
            result = getattr(found, method)(rows)
        assert_array_equal(result.compute(), getattr(expected, method)(X))


@pytest.mark.parametrize("method", ["refined", "chen2017"])
def test_clustering_a_frame(frame, method):
    settings = {"method": method, "random_state": 0, "ignore": "group"}
    expected, found = (SOMClustering(3, **settings).fit(data) for data in (FRAME, frame))
    assert_array_equal(found.labels_.compute(), expected.labels_)
    assert_allclose(found.cluster_centers_, expected.cluster_centers_, 1e-9, 1e-9)
    assert found.score(frame) == pytest.approx(expected.score(FRAME))


def test_all_that_a_fitted_clustering_does_with_a_frame(frame, tmp_path):
    found = SOMClustering(3, random_state=0, ignore="group").fit(frame)
    methods = "predict", "predict_proba", "transform", "encode"
    with dask.config.set(scheduler=never):
        results, assigned = [getattr(found, name)(frame) for name in methods], found.assign(frame)
    for name, result in zip(methods, dask.compute(*results), strict=True):
        assert_array_equal(result, getattr(found, name)(FRAME))
    assert assigned.compute()["cluster"].tolist() == found.predict(FRAME).tolist()
    assert assigned.compute().index.tolist() == list(range(400, 1600))
    assert found.profiles(frame).equals(found.profiles(FRAME))
    assert_array_equal(found.recut(frame, 2).labels_.compute(), found.recut(FRAME, 2).labels_)
    found.report(frame, tmp_path / "report.html")
    assert "1,200 rows" in (tmp_path / "report.html").read_text("utf-8")
    assert_array_equal(pickle.loads(pickle.dumps(found)).labels_, found.labels_)
    found.save(tmp_path / "model")
    assert_array_equal(load(tmp_path / "model").predict(FRAME), found.labels_.compute())


def test_clustering_an_array_in_which_some_rows_have_no_weight():
    weights = (np.arange(len(X)) > 900) * 2.0
    expected = SOMClustering(3, method="two-stage", random_state=0).fit(X, sample_weight=weights)
    found = SOMClustering(3, method="two-stage", random_state=0)
    found.fit(of_unknown_size(X), sample_weight=chunked(weights))
    assert found.som_.hits_.size == pytest.approx(expected.som_.hits_.size, rel=0.08)
    assert found.model_.sizes.sum() == len(X)
    assert (found.labels_.compute() == expected.labels_).mean() > 0.98
    assert found.assign(chunked(X)).compute()["cluster"].tolist() == found.predict(X).tolist()


def test_kmeans_takes_a_frame_of_numbers(frame):
    numbers = ["income", "spend"]
    found = KMeans(3, random_state=0).fit(frame[numbers])
    assert found.feature_names_in_.tolist() == numbers
    assert_array_equal(found.labels_.compute(), found.predict(FRAME[numbers]))
    with pytest.raises(InputError, match="'town' is not numeric"):
        KMeans(3).fit(frame)


@pytest.mark.parametrize("estimator", [KMeans(2), SOMClustering(2)], ids=repr)
def test_bad_input_is_named(estimator):
    bad = X.copy()
    bad[2345, 1] = np.inf
    for data, weights, message in [
        (of_unknown_size(bad), None, "row 2345, column"),
        (chunked(X)[chunked(X)[:, 0] > 99], None, "no rows"),
        (chunked(X[:, 0]), None, "Expected a 2D"),
        (chunked(X).map_blocks(csr_array), None, "NumPy chunks, and this has csr_array"),
        (chunked(X)[:, :0], None, "1 or more"),
        (chunked(X), chunked(-np.ones(len(X))), "from -1 to -1.*0 or more"),
        (chunked(X), chunked(np.full(len(X), np.nan)), "from nan to nan.*must be a number"),
        (chunked(X), da.ones(5), "X has 3000 rows"),
    ]:
        with pytest.raises(InputError, match=message):
            estimator.fit(data, sample_weight=weights)
    estimator.fit(X)
    with pytest.raises(InputError, match="row 2345, column"):
        estimator.predict(chunked(bad)).compute()
    with pytest.raises(InputError, match=r"row 34, column.*partition 11"):
        estimator.predict(of_unknown_size(bad)).compute()
    with pytest.raises(ValueError, match="expecting 3 features"):
        estimator.predict(chunked(X[:, :2]))


@pytest.mark.parametrize(
    "estimator", [KMeans(1), SOMClustering(1, method="kmeans", weighting="equal")]
)
def test_weights_stay_with_their_rows_through_a_shuffle(estimator):
    rng = np.random.default_rng(0)
    heavy = rng.random(3000) < 0.3
    rows = pd.DataFrame({"shop": rng.integers(40, size=3000), "sales": 70.0 * heavy})
    rows = rows.assign(sales=rows.sales + rng.random(3000), weight=heavy * 2.0)
    with dask.config.set(num_workers=4):
        shuffled = dd.from_pandas(rows, 5).set_index("shop")
        estimator.fit(shuffled[["sales"]], sample_weight=shuffled.weight)
    assert estimator.cluster_centers_[0, 0] == pytest.approx(rows.sales[heavy].mean(), abs=0.01)


@pytest.mark.parametrize("known", [False, True])
def test_assign_on_partitions_that_dask_joins(tmp_path, known):
    holed = FRAME.assign(income=FRAME.income.where(FRAME.id % 7 > 0))
    dd.from_pandas(holed, 12).to_parquet(tmp_path)
    model = SOMClustering(3, method="kmeans", random_state=0).fit(holed[["income"]])
    rows = dd.read_parquet(tmp_path, calculate_divisions=known)[["income"]].dropna()
    assigned = model.assign(rows)
    assert assigned.known_divisions == known
    assert_array_equal(assigned.compute().cluster, model.labels_[holed.income.notna()])

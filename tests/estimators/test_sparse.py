"""Sparse rows give what the same rows give when dense, and are never made dense."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import somlens
from somlens import SOM, InputError, KMeans
from somlens.rows.local import ArrayRows
from somlens.rows.search import Search, Space
from somlens.rows.sparse import Sparse


def topics(n_rows=300, n_columns=60, seed=0):
    """Positive rows of five kinds, each with columns that it favours. Some rows are empty."""
    rng = np.random.default_rng(seed)
    odds = rng.random((5, n_columns))[rng.integers(5, size=n_rows)] ** 6
    rows = rng.lognormal(size=odds.shape) * (rng.random(odds.shape) < odds)
    rows[7::50] = 0
    return rows


X = topics()
CSR = sparse.csr_array(X)
WEIGHTS = np.random.default_rng(1).integers(3, size=len(X))
FEATURE_WEIGHTS = np.random.default_rng(2).integers(3, size=X.shape[1])


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("init", ["k-means++", "random", X[:6]], ids=["++", "random", "given"])
@pytest.mark.parametrize("weighted", [False, True])
def test_kmeans_takes_the_same_path_as_on_dense_rows(metric, init, weighted):
    weights, features = (WEIGHTS, FEATURE_WEIGHTS) if weighted else (None, None)
    options = {"metric": metric, "init": init, "n_init": 1, "feature_weights": features}
    ours, dense = (
        KMeans(6, **options, random_state=0).fit(rows, sample_weight=weights) for rows in (CSR, X)
    )
    assert_array_equal(ours.labels_, dense.labels_)
    assert_array_equal(ours.predict(CSR), ours.labels_)
    assert_allclose(ours.cluster_centers_, dense.cluster_centers_, atol=1e-12)
    assert_allclose(ours.transform(CSR), dense.transform(X), rtol=1e-11, atol=1e-14)
    assert ours.inertia_ == pytest.approx(dense.inertia_, rel=1e-12)
    assert ours.score(CSR, sample_weight=weights) == pytest.approx(-ours.inertia_, rel=1e-12)


@pytest.mark.parametrize(("k", "n_rows"), [(7, 40_000), (130, 500)], ids=["samples", "regions"])
def test_larger_fits_are_as_good_as_dense_ones_on_any_threads(k, n_rows):
    rows = topics(n_rows, 80, seed=3)
    one, three = (KMeans(k, random_state=0, n_jobs=n).fit(sparse.csr_array(rows)) for n in (1, 3))
    assert_array_equal(one.cluster_centers_, three.cluster_centers_)
    assert_array_equal(one.labels_, one.predict(rows))
    assert one.inertia_ == pytest.approx(KMeans(k, random_state=0).fit(rows).inertia_, rel=0.02)


@pytest.mark.parametrize("k", [1, 8, 9, 16, 17, 33])
def test_every_width_of_tile_finds_the_nearest_and_the_next(k):
    search = Search(X[:k] + np.random.default_rng(k).random((k, X.shape[1])), Space())
    rows, labels = Sparse(CSR, None), search.nearest(X)
    assert_array_equal(search.nearest(rows), labels)
    assert_array_equal(search.runner_up(rows, labels), search.runner_up(X, labels))


def test_checks_and_sums_in_several_parts_miss_no_row(monkeypatch):
    monkeypatch.setattr("somlens.rows.sparse._JOB_CELLS", 100)
    monkeypatch.setattr("somlens.rows.sparse._CELLS_PER_COLUMN", 1)
    rows = Sparse.checked(CSR, None)
    assert len(rows.moments(np.empty(0))) > 4
    ours, dense = (ArrayRows(own, WEIGHTS).summary for own in (rows, X))
    for field in "mass", "mean", "variance", "low", "high":
        assert_allclose(getattr(ours, field), getattr(dense, field))
    assert_allclose(rows.plain_lengths, np.linalg.norm(X, axis=1))
    spoilt = X.copy()
    spoilt[[250, 290], 3] = np.inf
    with pytest.raises(InputError, match="infinity in row 250, column 3"):
        Sparse.checked(sparse.csr_array(spoilt), None)


def with_halves_out_of_order(rows):
    whole = sparse.csr_matrix(rows[:, ::-1])
    cells = np.repeat(whole.data / 2, 2), np.repeat(rows.shape[1] - 1 - whole.indices, 2)
    return sparse.csr_matrix((*cells, 2 * whole.indptr), rows.shape)


def with_long_indices(rows):
    matrix = sparse.csr_array(rows)
    matrix.indices, matrix.indptr = matrix.indices.astype("i8"), matrix.indptr.astype("i8")
    return matrix


@pytest.mark.parametrize(
    "make",
    [
        *(getattr(sparse, f"{name}_array") for name in ("csc", "coo", "lil", "dok", "bsr")),
        sparse.csr_matrix,
        lambda rows: sparse.csr_array(rows, dtype=np.float32),
        lambda rows: sparse.csr_array(rows, dtype=np.int16),
        with_halves_out_of_order,
        with_long_indices,
    ],
)
def test_every_format_is_read_and_left_as_it_was(make):
    counts = np.ceil(X)
    matrix, untouched = make(counts), make(counts)
    ours, dense = (KMeans(4, init=X[:4]).fit(rows) for rows in (matrix, counts))
    assert_allclose(ours.cluster_centers_, dense.cluster_centers_)
    for part in ("data", "indices") if matrix.format == "csr" else ():
        assert_array_equal(getattr(matrix, part), getattr(untouched, part))


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
@pytest.mark.filterwarnings("ignore:Number of distinct clusters")
def test_unsorted_columns_stay_so_while_an_empty_cluster_is_refilled(method):
    # A row of zeros leaves a cluster empty, and the fit runs in the columns that have cells.
    rows = np.hstack([X[:8], np.zeros((8, 100))])
    matrix = sparse.csr_array(rows[:, ::-1])
    matrix = sparse.csr_array((matrix.data, 159 - matrix.indices, matrix.indptr), rows.shape)
    fitted = getattr(KMeans(8, metric="cosine", random_state=0), method)(matrix)
    assert_array_equal(matrix.toarray(), rows)
    assert_array_equal(fitted.predict(matrix), fitted.labels_)


@pytest.mark.parametrize("factor", [1e-200, 1e-30, 1e30, 1e200])
def test_any_magnitude_gives_the_same_clusters(factor):
    scaled = KMeans(4, init=X[:4] * factor).fit(CSR * factor)
    assert_array_equal(scaled.labels_, KMeans(4, init=X[:4]).fit(X).labels_)


def test_a_column_far_from_zero_does_not_drown_the_others():
    rows = np.column_stack([X, np.full(len(X), 2.0**31)])
    ours = KMeans(4, init=rows[:4]).fit(sparse.csr_array(rows))
    dense = KMeans(4, init=X[:4]).fit(X)
    assert_array_equal(ours.labels_, dense.labels_)
    assert_allclose(ours.transform(sparse.csr_array(rows)), dense.transform(X), rtol=1e-9)
    assert not ours.transform(sparse.csr_array(ours.cluster_centers_)).diagonal().any()


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"metric": "cosine", "init": "sample"},
        {"metric": "manhattan", "feature_weights": FEATURE_WEIGHTS},
        {"algorithm": "online", "n_steps": 500},
    ],
)
def test_a_map_is_that_of_the_dense_rows(options):
    ours, dense = (SOM((4, 5), **options, random_state=0).fit(rows) for rows in (CSR, X))
    assert_allclose(ours.codebook_, dense.codebook_, atol=1e-9)
    assert_array_equal(ours.transform(CSR), dense.transform(X))
    assert ours.quantization_error(CSR) == pytest.approx(dense.quantization_error(X))
    assert ours.topographic_error(CSR) == dense.topographic_error(X)


@pytest.mark.parametrize(
    "model",
    [KMeans(3), KMeans(3, metric="cosine"), SOM((2, 2), n_epochs=3)],
    ids=["euclidean", "cosine", "map"],
)
def test_wide_rows_are_never_made_dense(model, tmp_path):
    narrow = sparse.csr_array(topics(9000, 30))
    wide = sparse.csr_array((narrow.data, narrow.indices * 600, narrow.indptr), (9000, 20_000))
    model.set_params(random_state=0).fit(narrow).transform(narrow)  # Compiling takes memory too.
    tracemalloc.start()
    try:
        model.fit(wide).transform(wide)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 200 * wide.shape[1] * 8
    model.save(tmp_path / "model")
    assert_array_equal(somlens.load(tmp_path / "model").predict(wide), model.predict(wide))


@pytest.mark.parametrize("shape", ["auto", "grow"])
def test_an_automatic_map_of_wide_rows_has_few_units(shape):
    wide = sparse.csr_array((CSR.data, CSR.indices, CSR.indptr), (len(X), 100_000))
    assert 36 <= SOM(shape, n_epochs=1).fit(wide).hits_.size <= 50
    assert SOM(shape, n_epochs=1).fit(CSR).hits_.size > 80


def test_a_wide_map_is_smoothed_alike_in_all_its_columns():
    wide = SOM((10, 10), n_epochs=2, shrinkage=1, random_state=0).fit(sparse.hstack([CSR] * 50))
    assert_allclose(wide.codebook_, np.tile(wide.codebook_[..., : X.shape[1]], 50), atol=1e-12)


def test_unused_columns_change_nothing():
    spaced = sparse.csr_array((CSR.data, CSR.indices * 9, CSR.indptr), (len(X), 9 * X.shape[1]))
    start = spaced[:4].toarray()
    start[0, 1] = 3
    for init in "k-means++", start:
        ours, dense = (
            KMeans(4, init=init, random_state=0).fit(rows) for rows in (spaced, spaced.toarray())
        )
        assert_allclose(ours.cluster_centers_, dense.cluster_centers_, atol=1e-12)


def test_a_matrix_with_no_stored_cell_is_one_cluster():
    assert KMeans(1).fit(sparse.csr_array((5, 3))).cluster_centers_.tolist() == [[0, 0, 0]]


def test_what_sparse_rows_cannot_do_is_refused_by_name():
    for value, name in (np.nan, "NaN"), (np.inf, "infinity"):
        with pytest.raises(InputError, match=f"{name} in row 2, column 1"):
            KMeans(2).fit(sparse.csr_array([[1, 0], [0, 0], [0, value]]))
    with pytest.raises(InputError, match="do not fit its shape"):
        KMeans(1).fit(sparse.csr_array(([1.0], [7], [0, 1]), (1, 3)))
    with pytest.raises(InputError, match="needs a dense X"):
        KMeans(2, metric="manhattan").fit(CSR)
    with pytest.raises(InputError, match="no blanks to fill"):
        SOM((2, 2)).fit(CSR).impute(CSR)
    with pytest.raises(InputError, match="Sparse data"):
        somlens.metrics.within_cluster_distance(CSR, np.arange(len(X)) % 2)

import numpy as np
import pytest

from somlens import SOM, InputError
from somlens.learn.som.grid import NEIGHBORHOODS
from tests import naive
from tests.samples import METRICS, column, three_blobs, with_blanks

B, CLASSES = three_blobs()
LAYOUTS = [((5, 3), "hexagonal", False), ((4, 7), "hexagonal", True), ((3, 4), "rectangular", True)]


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("neighborhood", NEIGHBORHOODS)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_map_and_its_measures_are_those_of_a_naive_batch_map(layout, neighborhood, metric):
    rng = np.random.default_rng(0)
    (shape, topology, toroidal), distances = layout, naive.grid_distances(*layout)
    whole, weights = rng.normal(size=(300, 6)), rng.random(6)
    X, start = with_blanks(whole, 0.05 * toroidal, rng), rng.normal(size=(*shape, 6))
    som = SOM(shape, topology=topology, toroidal=toroidal, neighborhood=neighborhood, metric=metric)
    som.set_params(init=start, n_epochs=5, sigma=(1.4, 0.6), feature_weights=weights).fit(X)
    codebook = naive.batch_som(
        X, start.reshape(-1, 6), distances, neighborhood, np.geomspace(1.4, 0.6, 5), metric, weights
    )
    np.testing.assert_allclose(som.codebook_.reshape(-1, 6), codebook, atol=1e-10)

    power, adjacent = 0.5 if metric == "euclidean" else 1, (distances > 0) & (distances < 1.5)
    costs = naive.costs(whole, codebook, metric, weights)
    assert som.quantization_error(whole) == pytest.approx((costs.min(axis=1) ** power).mean())
    assert som.topographic_error(whole) == pytest.approx(
        1 - adjacent[*costs.argsort().T[:2]].mean()
    )
    between = naive.costs(codebook, codebook, metric, weights) ** power
    np.testing.assert_allclose(som.u_matrix().ravel(), between.mean(axis=1, where=adjacent))
    assert (
        som.hits_.ravel().tolist() == np.bincount(som.predict(X), minlength=len(codebook)).tolist()
    )


def test_the_linear_schedule():
    start, distances = B[:12], naive.grid_distances((3, 4), "hexagonal", False)
    som = SOM(init=start.reshape(3, 4, 2), n_epochs=3, sigma=(3, 1), schedule="linear").fit(B)
    expected = naive.batch_som(B, start, distances, "gaussian", [3, 2, 1], "euclidean", None)
    np.testing.assert_allclose(som.codebook_.reshape(-1, 2), expected)


@pytest.mark.parametrize("shrinkage", [0, 2])
def test_a_weight_is_a_repeated_row(shrinkage):
    weights = np.arange(120) % 3
    som = SOM((4, 5), shrinkage=shrinkage)
    weighted = som.fit(B, sample_weight=weights).codebook_
    np.testing.assert_allclose(weighted, som.fit(B.repeat(weights, axis=0)).codebook_)


def test_shrinkage_adds_rows_at_the_mean_of_a_wider_neighbourhood():
    X, start = with_blanks(B, 0.1, np.random.default_rng(0)), B[::10]
    units = naive.nearest(X, start, "euclidean", None)
    distances = naive.grid_distances((3, 4), "hexagonal", False)[units[units >= 0]]
    cells, seen = np.nan_to_num(X[units >= 0]), ~np.isnan(X[units >= 0])
    near, wide = (naive.pull(distances, "gaussian", sigma).T for sigma in (0.6, 1.2))
    expected = (near @ cells + 3 * (wide @ cells) / (wide @ seen)) / (near @ seen + 3)
    som = SOM(init=start.reshape(3, 4, 2), n_epochs=1, sigma=(0.6, 0.6), shrinkage=3).fit(X)
    np.testing.assert_allclose(som.codebook_.reshape(-1, 2), expected)


def test_the_largest_shrinkage_leaves_only_the_wider_neighbourhood():
    options = {"init": B[::10].reshape(3, 4, 2), "n_epochs": 1}
    shrunk = SOM(sigma=(0.6, 0.6), shrinkage=1e308, **options).fit(B)
    np.testing.assert_allclose(shrunk.codebook_, SOM(sigma=(1.2, 1.2), **options).fit(B).codebook_)


@pytest.mark.parametrize(
    "options",
    [{}, {"toroidal": True}, {"algorithm": "online"}, {"metric": "manhattan", "init": "sample"}],
)
def test_a_grown_map_fits_like_a_fixed_one_with_fewer_dead_units(options):
    rng = np.random.default_rng(0)
    X = rng.normal(0, 6, (6, 5)).repeat(150, axis=0) + rng.normal(size=(900, 5))
    X = with_blanks(X, 0.02, rng)
    grown = SOM("grow", random_state=0, **options).fit(X)
    fixed = SOM(grown.hits_.shape, random_state=0, **options).fit(X)
    assert 150 <= grown.hits_.size < 150 + 2 * max(grown.hits_.shape)
    assert grown.errors_[-1] == pytest.approx(grown.quantization_error(X))
    assert grown.errors_[-1] < 1.05 * fixed.quantization_error(X)
    assert (grown.hits_ == 0).sum() < (fixed.hits_ == 0).sum() / 2
    assert (
        grown.hits_.ravel().tolist()
        == np.bincount(grown.predict(X), None, grown.hits_.size).tolist()
    )


def test_a_map_grows_into_the_shape_of_its_rows():
    X = np.random.default_rng(0).random((2000, 2)) * [8, 1]
    sides = SOM("grow", random_state=0).fit(X).hits_.shape
    assert max(sides) > 4 * min(sides)


def test_a_map_grows_into_every_direction_of_a_lattice():
    X = np.indices((5, 5, 5, 5)).reshape(4, -1).T
    assert SOM("grow", random_state=0).fit(X).errors_[-1] < 1.05 * SOM().fit(X).errors_[-1]


def test_the_automatic_shape_follows_the_data():
    X = np.random.default_rng(0).normal(size=(400, 2))
    assert SOM().fit(X).hits_.shape == (10, 10)
    assert SOM().fit(X * [100, 1]).hits_.shape == (6, 17)


@pytest.mark.parametrize(("n_rows", "n_columns"), [(60_000, 4), (20_001, 40)])
def test_sampled_epochs_give_as_good_a_map(n_rows, n_columns):
    X = np.sort(np.random.default_rng(0).random((n_rows, n_columns)) ** 2, axis=1)
    X = X[X[:, -1].argsort()]
    sampled, whole = (SOM((10, 12), subsample=s, random_state=0).fit(X) for s in ("auto", False))
    assert not np.array_equal(sampled.codebook_, whole.codebook_)
    assert sampled.quantization_error(X) < 1.01 * whole.quantization_error(X)
    assert sampled.topographic_error(X) < whole.topographic_error(X) + 0.02


@pytest.mark.parametrize("init", ["pca", "sample", "random"])
@pytest.mark.parametrize(
    "X",
    [[[1, 2]], column(1, 2, 5), [[3, 4]] * 5, [[1, 2], [2, 4], [3, 6]], [[1, np.nan], [2, np.nan]]],
)
@pytest.mark.parametrize("shape", ["auto", "grow"])
def test_degenerate_rows_give_a_finite_map(shape, X, init):
    som = SOM(shape, init=init, random_state=0).fit(X)
    assert np.isfinite([*som.codebook_.ravel(), *som.u_matrix().ravel(), som.score(X)]).all()


@pytest.mark.parametrize("neighborhood", NEIGHBORHOODS)
def test_units_that_nothing_pulls_stay_within_the_data(neighborhood):
    som = SOM((30, 30), sigma=(0.3, 0.1), neighborhood=neighborhood).fit(column(100, 101, 110, 111))
    assert som.codebook_.min() >= 100
    assert som.codebook_.max() <= 111


def test_online_training_is_as_good_on_sorted_rows():
    def error(X):
        maps = (
            SOM((4, 4), algorithm="online", n_steps=40, random_state=s).fit(X) for s in range(20)
        )
        return np.mean([som.quantization_error(X) for som in maps])

    assert error(B) < 1.1 * error(np.random.default_rng(0).permutation(B))


def test_a_column_that_was_never_seen_is_not_invented():
    assert np.isnan(SOM().fit([[1, np.nan], [2, np.nan]]).impute([[1, np.nan]])[0, 1])


def test_the_quantization_error_is_not_squared():
    assert SOM((1, 1)).fit([[0, 0]]).quantization_error([[3, 4]]) == 5


@pytest.mark.parametrize("algorithm", ["batch", "online"])
def test_a_row_with_a_blank_is_placed_and_filled_by_its_other_column(algorithm):
    X = np.vstack([B, [20, np.nan], [np.nan, np.nan]])
    som = SOM(algorithm=algorithm, random_state=0).fit(X)
    filled = som.impute(X)
    np.testing.assert_array_equal(filled[:120], B)
    np.testing.assert_allclose(filled[120], [20, 0], atol=3)
    assert som.predict(X)[-1] == -1
    assert np.isnan([filled[-1], som.transform(X)[-1]]).all()


@pytest.mark.parametrize("factor", [1e200, 1e-200])
def test_extreme_magnitudes_change_nothing(factor):
    plain, som = SOM((3, 4)).fit(B), SOM((3, 4)).fit(B * factor)
    np.testing.assert_array_equal(som.predict(B * factor), plain.predict(B))
    np.testing.assert_allclose(som.codebook_, plain.codebook_ * factor)
    np.testing.assert_allclose(som.score(B * factor), plain.score(B) * factor)


def test_rows_classes_and_positions_by_unit():
    X = column(0, 10, 1, 11, 0.5)
    som = SOM((2, 1), sigma=(1, 0.1)).fit(X)
    assert {u: r.tolist() for u, r in som.rows_by_unit(X).items()} == {0: [0, 2, 4], 1: [1, 3]}
    assert som.classes_by_unit(X, list("abbbb")) == {0: {"b": 2, "a": 1}, 1: {"b": 2}}
    np.testing.assert_allclose(som.transform(X[:2]), [[0, 0], [0.5, 3**0.5 / 2]])


def test_the_error_per_epoch_ends_at_the_quantization_error_and_training_continues():
    som = SOM(n_epochs=6).fit(B)
    assert len(som.errors_) == 6
    assert som.errors_[0] > som.errors_[-1] == pytest.approx(som.quantization_error(B))
    assert SOM(init=som.codebook_, sigma=(0.5, 0.3)).fit(B).errors_[0] < som.errors_[-1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"shape": (100_000, 100_000)}, "at most 250,000 units"),
        ({"shape": 10}, r"\(rows, columns\)"),
        ({"shape": "grown"}, "'grow'"),
        ({"shrinkage": -1}, "shrinkage"),
        ({"shrinkage": 1, "algorithm": "online"}, "batch training"),
        ({"sigma": 1.0}, r"\(first, last\)"),
        ({"sigma": (1, 0)}, "sigma"),
        ({"n_steps": 100}, "algorithm='online'"),
        ({"n_epochs": 10**12}, "at most 1,000,000"),
        ({"algorithm": "online", "n_steps": 10**30}, "at most"),
        ({"algorithm": "online", "learning_rate": 2}, "learning_rate"),
        ({"shape": (2, 2), "init": np.ones((2, 3, 2))}, r"needs \(2, 2, 2\)"),
    ],
)
def test_a_bad_parameter_is_named(options, message):
    with pytest.raises(InputError, match=message):
        SOM(**options).fit(B)

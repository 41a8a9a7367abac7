"""What KMeans and SOM promise alike."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from somlens import SOM, InputError, KMeans, load
from tests.samples import three_blobs

B = three_blobs()[0]
WHOLE = (B + 10).round()


@pytest.fixture(
    params=[KMeans(3, random_state=0), SOM((3, 4), random_state=0)], ids=["KMeans", "SOM"]
)
def estimator(request):
    return clone(request.param)


def excused(estimator):
    """The checks that scikit-learn excuses for its own KMeans."""
    checks = (f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse"))
    return dict.fromkeys(checks, "the start depends on the rows given")


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@parametrize_with_checks([KMeans(), SOM()], expected_failed_checks=excused)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def test_every_kind_of_array_gives_the_same_labels_and_stays_unchanged(estimator, tmp_path):
    expected = estimator.fit_predict(WHOLE)
    np.save(tmp_path / "rows.npy", WHOLE.astype(np.int16))
    frozen = WHOLE.copy()
    frozen.flags.writeable = False
    for X in [
        *(WHOLE.astype(dtype) for dtype in ("f2", "f4", ">f8", "i8", "u1", object)),
        np.asfortranarray(WHOLE),
        WHOLE.repeat(2, axis=1)[:, ::2],
        frozen,
        WHOLE.tolist(),
        np.load(tmp_path / "rows.npy", mmap_mode="r"),
    ]:
        np.testing.assert_array_equal(estimator.predict(X), expected)
        np.testing.assert_array_equal(clone(estimator).fit_predict(X), expected)
        np.testing.assert_array_equal(X, WHOLE)
    flags = WHOLE > 15
    np.testing.assert_array_equal(estimator.fit_predict(flags), estimator.fit_predict(flags * 1.0))


def test_masked_cells_are_blanks(estimator):
    hidden = np.ma.masked_greater(np.vstack([B, [20, 1e9]]), 1e6)
    expected = estimator.fit(hidden.filled(np.nan)).transform(B)
    np.testing.assert_array_equal(estimator.fit(hidden).transform(B), expected)


def test_a_row_alone_scores_as_in_a_batch(estimator):
    together = estimator.fit(B).transform(B)
    np.testing.assert_array_equal([estimator.transform([row])[0] for row in B], together)


def test_the_order_of_the_columns_changes_nothing(estimator):
    X = np.random.default_rng(0).normal(size=(200, 4)) * [4, 3, 2, 1]
    np.testing.assert_array_equal(estimator.fit_predict(X[:, ::-1]), estimator.fit_predict(X))


@pytest.mark.parametrize("factor", [1, 1e200])
def test_saving_and_loading_changes_nothing(estimator, tmp_path, factor):
    estimator.set_params(feature_weights=[1, 3]).fit(B * factor).save(tmp_path / "model")
    loaded = load(tmp_path / "model")
    np.testing.assert_array_equal(loaded.transform(B * factor), estimator.transform(B * factor))


@pytest.mark.parametrize("method", ["fit", "predict", "transform", "score"])
def test_infinity_is_named_by_row_and_column(estimator, method):
    X = np.tile(B, (2000, 1))
    X[5, 0], X[200_001, 1] = np.nan, -np.inf
    with pytest.raises(InputError, match=r"infinity.*row 200001, column 1"):
        getattr(estimator.fit(B), method)(X)


@pytest.mark.parametrize(
    ("X", "weights", "message"),
    [
        (np.empty((0, 2)), None, "0 sample"),
        (np.full((9, 2), np.nan), None, "blank"),
        (np.vstack([B, [0, 1.7e308]]), None, "Column 1 .* make it NaN"),
        (np.vstack([B, [0, np.inf]]), [1] * 120 + [0], "infinity in row 120"),
        (B, np.zeros(120), "all be zero"),
        (B, -np.ones(120), "for row 0 is -1.*0 or more"),
        (B, [1, 2], "one number for each row"),
    ],
)
def test_bad_input_is_named(estimator, X, weights, message):
    with pytest.raises((ValueError, TypeError), match=message):
        estimator.fit(X, sample_weight=weights)


def test_a_refused_fit_leaves_the_earlier_model(estimator):
    expected = estimator.fit_predict(B)
    with pytest.raises(InputError):
        estimator.set_params(metric="cosine").fit(np.full((9, 50), np.nan))
    np.testing.assert_array_equal(estimator.predict(B), expected)


def test_a_column_of_weight_zero_counts_for_nothing_but_may_not_be_infinite(estimator):
    estimator.set_params(feature_weights=[1, 0]).fit(B)
    assert estimator.score([[1, 1e200]]) == estimator.score([[1, 0]])
    with pytest.raises(InputError, match="infinity in row 0, column 1"):
        estimator.predict([[1, np.inf]])


def test_pipelines_searches_and_frames(estimator):
    pipeline = make_pipeline(StandardScaler(), estimator).set_output(transform="pandas")
    name = type(estimator).__name__.lower()
    search = GridSearchCV(pipeline, {f"{name}__feature_weights": [[1, 1], [9, 9]]}, cv=2).fit(B)
    assert search.best_params_ == {f"{name}__feature_weights": [1, 1]}
    assert search.transform(B).columns[0] == f"{name}0"


def test_verbose_shows_a_bar_on_standard_error(estimator, capsys):
    estimator.set_params(verbose=True).fit(B)
    shown = capsys.readouterr()
    assert (shown.out, "Done" in shown.err) == ("", True)

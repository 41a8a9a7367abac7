import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

from somlens import SOM, InputError, SOMClustering
from tests.samples import METHODS, column, same_partition, three_blobs, with_blanks
from tests.shoppers import shoppers

B, CLASSES = three_blobs()
IRIS, SPECIES = load_iris(return_X_y=True)
SHOPPERS = shoppers(300).drop("group")


def fit(X, k=3, sample_weight=None, **parameters):
    return SOMClustering(k, **{"random_state": 0, **parameters}).fit(X, sample_weight=sample_weight)


@pytest.fixture(scope="module")
def model():
    return fit(SHOPPERS, describe="replied")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "estimator", [SOMClustering((2, 3)), SOMClustering(3, method="kmeans")], ids=str
)
def test_scikit_learns_checks(estimator):
    excused = {"check_sample_weight_equivalence_on_dense_data": "as for scikit-learn's KMeans"}
    check_estimator(estimator, expected_failed_checks=excused)


@pytest.mark.parametrize("method", METHODS)
def test_clusters_are_numbered_by_falling_size_and_predicted_again(method):
    X = with_blanks(np.delete(B, np.r_[:25, 40:50], axis=0), 0.03, np.random.default_rng(1))
    model = fit(X, method=method)
    sizes = np.bincount(model.labels_)
    assert sizes.tolist() == sorted(sizes, reverse=True) == model.model_.sizes.tolist()
    np.testing.assert_array_equal(model.predict(X), model.labels_)
    assert [model.predict(row[None])[0] for row in X[::9]] == model.labels_[::9].tolist()


@pytest.mark.parametrize("method", METHODS)
def test_rows_with_many_ties_are_predicted_as_they_were_labelled(method):
    X = np.random.default_rng(0).integers(0, 5, (300, 2))
    model = fit(X, 6, method=method)
    np.testing.assert_array_equal(model.predict(X), model.labels_)
    np.testing.assert_array_equal(np.bincount(model.labels_), model.model_.sizes)


@pytest.mark.parametrize("method", ["refined", "two-stage", "kmeans"])
def test_centres_are_in_the_columns_own_units_and_constants_keep_their_place(method):
    X = np.column_stack([B[:, 0] * 1000, np.full(120, 7), B[:, 1] - 50, np.full(120, np.nan)])
    model = fit(X, method=method)
    assert same_partition(model.labels_, CLASSES)
    means = [X[model.labels_ == cluster].mean(axis=0) for cluster in range(3)]
    np.testing.assert_allclose(model.cluster_centers_, means, atol=0.01)
    assert model.feature_names_ == ["x0", "x1", "x2", "x3"]
    assert (model.feature_weights_ > 0).tolist() == [True, False, True, False]


def test_the_papers_procedure_has_its_weights_and_its_map():
    uci = IRIS.copy()
    uci[[34, 37]] = 4.9, 3.1, 1.5, 0.1
    model = fit(uci, method="chen2017")
    np.testing.assert_allclose(
        model.feature_weights_, [0.14124, 0.1415, 0.46786, 0.63455], atol=1e-5
    )
    assert model.som_.codebook_.shape == (8, 8, 4)
    assert (model.som_.topology, model.som_.schedule) == ("rectangular", "chen2017")
    # Its clusters are k-means of positions: each row is nearest its own cluster's mean position.
    positions = model.transform(uci)
    centres = np.array([positions[model.labels_ == c].mean(axis=0) for c in range(3)])
    nearest = np.linalg.norm(positions[:, None] - centres, axis=2).argmin(axis=1)
    np.testing.assert_array_equal(nearest, model.labels_)


@pytest.mark.parametrize("method", ["two-stage", "kmeans"])
@pytest.mark.parametrize("metric", ["manhattan", "cosine"])
def test_other_metrics(method, metric):
    X = B[40:] + 1 if metric == "cosine" else B[40:]
    assert same_partition(fit(X, 2, method=method, metric=metric).labels_, CLASSES[40:])


def test_a_given_map_sets_the_map_and_nothing_else():
    som = SOM((3, 5), topology="rectangular", metric="cosine", random_state=9)
    model = fit(B, som=som)
    assert model.som_.codebook_.shape == (3, 5, 2)
    assert (model.som_.topology, model.som_.metric) == ("rectangular", "euclidean")
    assert not hasattr(som, "codebook_")
    np.testing.assert_array_equal(model.som_.transform(model.encode(B)), model.transform(B))


@pytest.mark.parametrize("method", ["two-stage", "kmeans"])
def test_the_automatic_map_grows_to_hold_many_clusters(method):
    X = np.random.default_rng(0).random((150, 2))
    assert len(set(fit(X, 70, method=method).labels_)) == 70


@pytest.mark.parametrize("method", METHODS)
def test_too_few_distinct_rows_give_fewer_clusters_and_a_warning(method):
    with pytest.warns(ConvergenceWarning, match="only 2 distinct clusters of the 3"):
        model = fit(column(1, 1, 1, 2, 2, 2, 2), method=method)
    assert model.labels_.tolist() == [1, 1, 1, 0, 0, 0, 0]
    assert model.cluster_centers_.tolist() == [[2], [1]]


@pytest.mark.parametrize("method", METHODS)
def test_rows_of_weight_zero_change_nothing_but_get_a_cluster(method):
    X, weights = np.vstack([B, np.full((90, 2), 1e4)]), np.repeat([1.0, 0.0], [120, 90])
    model, without = (fit(X[:n], 3, weights[:n], method=method) for n in (210, 120))
    np.testing.assert_array_equal(model.labels_[:120], without.labels_)
    np.testing.assert_allclose(model.cluster_centers_, without.cluster_centers_)
    assert model.labels_.min() == 0


def test_the_heaviest_cluster_comes_first():
    model = fit(B, sample_weight=np.array([2, 1, 5])[CLASSES], weighting="equal")
    assert model.labels_[::40].tolist() == [1, 2, 0]


@pytest.mark.parametrize("method", METHODS)
def test_a_blank_row_has_no_cluster_and_a_note(method):
    X = np.vstack([B, [np.nan, np.nan], [20, np.nan]])
    model = fit(X, method=method)
    assert model.labels_[-2:].tolist() == [-1, model.labels_[40]]
    assert np.isnan(model.transform(X)[-2]).all()
    assert model.assign(X)["cluster", "note"].rows()[-2] == (-1, "no usable values")


def test_a_row_filled_only_where_the_weight_is_zero_has_no_cluster():
    model = fit(B, 2, weighting={0: 1, 1: 0})
    assert model.assign([[np.nan, 3.0]])["cluster", "note"].row(0) == (-1, "no usable values")


def test_threads_change_no_bit_and_the_global_generator_is_untouched():
    X = np.random.default_rng(0).normal(size=(40_000, 6)) + np.repeat(np.eye(4, 6), 10_000, 0) * 5
    before = np.random.get_state()[1].copy()  # noqa: NPY002
    one, two = (fit(X, 4, n_jobs=n_jobs) for n_jobs in (1, 2))
    np.testing.assert_array_equal(one.predict_proba(X), two.predict_proba(X))
    np.testing.assert_array_equal(one.cluster_centers_, two.cluster_centers_)
    fit(B, random_state=None)
    np.testing.assert_array_equal(np.random.get_state()[1], before)  # noqa: NPY002


def test_automatic_k_shows_its_evidence_and_agrees_with_being_told():
    model = fit(B, "auto")
    assert model.n_clusters_ == 3
    assert {"k", "evidence", "silhouette", "davies_bouldin"} <= set(model.k_scores_.columns)
    assert model.k_scores_.sort("silhouette")["k"][-1] == 3
    np.testing.assert_array_equal(model.predict_proba(B), fit(B).predict_proba(B))
    assert fit(B).k_scores_ is None


@pytest.mark.parametrize("method", METHODS)
def test_recut_is_a_new_estimator_on_the_same_map(method):
    model = fit(IRIS, 2, method=method).name_clusters(["a", "b"])
    other = model.recut(IRIS, 4)
    assert (model.n_clusters_, other.n_clusters_, other.n_clusters) == (2, 4, 4)
    assert other.model_.som is model.model_.som
    assert other.cluster_names_.count("") == 3  # One of the two clusters is still there.
    np.testing.assert_array_equal(other.labels_, fit(IRIS, 4, method=method).labels_)


def test_probabilities_agree_with_assign():
    model = fit(IRIS)
    chances, rows = model.predict_proba(IRIS), model.assign(IRIS)
    np.testing.assert_allclose(chances.sum(axis=1), 1, rtol=1e-6)
    np.testing.assert_array_equal(rows["cluster"], model.labels_)
    np.testing.assert_array_equal(rows["runner_up", "cluster"], chances.argsort(axis=1)[:, -2:])
    np.testing.assert_allclose(rows["confidence"], chances.max(axis=1), rtol=1e-6)
    np.testing.assert_array_equal(rows["map_x", "map_y"], model.transform(IRIS))
    assert not hasattr(SOMClustering(method="kmeans"), "predict_proba")


def test_a_unit_shows_the_cluster_of_most_of_its_rows():
    model = fit(IRIS, som=SOM((3, 3)))
    units = model.som_.predict(model.encode(IRIS))
    for unit in set(units):
        assert (
            model.model_.unit_clusters[unit] == np.bincount(model.labels_[units == unit]).argmax()
        )


def test_the_score_is_minus_the_weighted_inertia():
    model = fit(B, weighting={0: 2, 1: 3})
    scaled = (B - B.min(axis=0)) / np.ptp(B, axis=0)
    inertia = sum(40 * scaled[c == CLASSES].var(axis=0) @ [2, 3] for c in range(3))
    assert model.score(B) == pytest.approx(-inertia, rel=1e-4)


def test_every_kind_of_frame_gives_the_same_clusters(model):
    for frame in (SHOPPERS.to_pandas(), SHOPPERS.to_arrow()):
        np.testing.assert_array_equal(fit(frame, describe="replied").labels_, model.labels_)


def test_columns_match_by_name(model):
    shuffled = SHOPPERS.select("town", "children", "spend", "income", extra=pl.lit("x"))
    np.testing.assert_array_equal(model.predict(shuffled), model.labels_)
    with pytest.raises(InputError, match=r"lacks the column 'income'.*'Income_2'"):
        model.predict(SHOPPERS.rename({"income": "Income_2"}))


def test_assign_returns_the_users_own_frame_with_more_columns(model):
    frame = SHOPPERS.to_pandas().assign(cluster="mine").set_axis(range(300, 0, -1))
    frame.loc[300, "town"] = "Moon"
    rows = model.assign(frame)
    pd.testing.assert_frame_equal(rows[frame.columns], frame)
    assert rows["cluster_2"].tolist()[1:] == model.labels_[1:].tolist()
    assert "Moon" in rows.loc[300, "note"]
    assert rows["note"].count() == 1
    assert isinstance(model.assign(SHOPPERS.to_arrow()), pa.Table)
    assert model.assign(SHOPPERS).columns[:6] == [*SHOPPERS.columns, "cluster"]


def test_no_rows_give_no_results(model):
    none = SHOPPERS.head(0)
    assert model.predict(none).shape == (0,)
    assert model.predict_proba(none).shape == (0, 3)
    assert model.transform(none).shape == (0, 2)
    assert model.assign(none).is_empty()


def test_columns_tell_what_was_done(model):
    columns = model.columns_
    assert columns["role"].to_list() == ["number", "number", "number", "category", "described"]
    assert columns["share"].sum() == pytest.approx(1)
    assert model.feature_names_[-3:] == ["town=Hill", "town=Port", "town=Vale"]
    assert model.cluster_centers_[2, -3:].tolist() == pytest.approx([1, 0, 0])


def test_names_are_shown_wherever_a_cluster_is(model, tmp_path):
    named = pickle.loads(pickle.dumps(model)).name_clusters({2: "Hill folk"})
    assert named.cluster_names_ == ("", "", "Hill folk")
    assert set(named.assign(SHOPPERS).filter(cluster_name="Hill folk")["cluster"]) == {2}
    assert named.profiles(SHOPPERS.to_pandas())["name"].tolist() == ["", "", "Hill folk"]
    named.report(SHOPPERS, tmp_path / "report.html")
    assert "Hill folk" in (tmp_path / "report.html").read_text("utf-8")
    assert "Hill folk" in named._repr_mimebundle_()["text/html"]
    assert "SOMClustering" in SOMClustering()._repr_html_()


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ({3: "x"}, "from 0 to 2"),
        (["a", "a"], "Two clusters"),
        ({0: 1}, "text"),
        ("ab", "a list"),
        (5, "a list"),
    ],
)
def test_bad_names(model, names, message):
    with pytest.raises(InputError, match=message):
        model.name_clusters(names)


def test_pipelines_searches_and_frames_out():
    pipeline = make_pipeline(SOMClustering(3, random_state=0), LogisticRegression())
    grid = {"somclustering__method": ["two-stage", "kmeans"]}
    assert GridSearchCV(pipeline, grid, cv=2).fit(B, CLASSES).best_score_ > 0.95
    search = GridSearchCV(SOMClustering(3, som=SOM()), {"som__shape": [(3, 3), (4, 4)]}, cv=2)
    assert search.fit(B[np.argsort(np.arange(120) % 2)]).best_score_ < 0
    frame = SHOPPERS.to_pandas().set_axis(range(5, 305))
    out = clone(pipeline[0]).set_output(transform="pandas").fit_transform(frame)
    assert (out.columns.tolist(), out.index[0]) == (["map_x", "map_y"], 5)


def test_feature_names_are_checked_as_in_scikit_learn():
    frame = pd.DataFrame(three_blobs()[0], columns=["a", "b"])
    fitted = SOMClustering(3, random_state=0).fit(frame)
    assert fitted.get_feature_names_out(["a", "b"]).tolist() == ["map_x", "map_y"]
    with pytest.raises(ValueError, match="not equal to feature_names_in_"):
        fitted.get_feature_names_out(["a", "c"])
    with pytest.warns(UserWarning, match="X does not have valid feature names"):
        fitted.predict(frame.to_numpy())


def test_verbose_shows_progress_on_standard_error(capsys):
    fit(B, verbose=True)
    printed = capsys.readouterr()
    assert (printed.out, "Done" in printed.err) == ("", True)


@pytest.mark.parametrize(
    ("X", "parameters", "message"),
    [
        (sparse.csr_array(B), {}, "Sparse.*toarray"),
        (B, {"k": 10**9}, "1,000,000,000 clusters"),
        (B, {"k": 121}, "121 clusters of 120 rows"),
        (B, {"k": 0}, "1 or more"),
        (B, {"k": 2.5}, "whole number"),
        (B, {"method": "ward"}, "Use 'refined', 'two-stage'"),
        (B, {"weighting": [1, 2]}, "weights by column"),
        (B, {"metric": "cosine"}, "'two-stage' or 'kmeans'"),
        (B, {"method": "kmeans", "som": SOM()}, "fits no map"),
        (B, {"som": (4, 4)}, "somlens.SOM"),
        (B, {"som": SOM((10**5, 10**5))}, "out of range"),
        (B, {"random_state": -1}, "random_state"),
        (B, {"sample_weight": np.zeros(120)}, "zero"),
        (column(-1, 0, 1), {"weighting": "cv"}, "'x0' has a mean of zero"),
        (column(1, 2, np.inf), {}, "row 2, column 'x0'"),
        (B[:0], {}, "0 sample"),
    ],
)
def test_mistakes_are_named(X, parameters, message):
    with pytest.raises(InputError, match=message):
        fit(X, **parameters)


def test_an_unfitted_estimator_says_so(tmp_path):
    with pytest.raises(NotFittedError):
        SOMClustering().assign(B)
    with pytest.raises(NotFittedError):
        SOMClustering().save(tmp_path / "model")


def test_slips_at_the_door_are_input_errors(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match="Read the file first"):
        SOMClustering().fit("shop.csv")
    with pytest.raises(InputError, match=r"up to 1e\+100"):
        SOMClustering(weighting={"income": 1e308}).fit(SHOPPERS)
    with pytest.raises(InputError, match="Cannot write"):
        model.save(".")
    assert not list(tmp_path.iterdir())

import json
import zipfile
from functools import reduce
from operator import getitem

import numpy as np
import pytest
from sklearn.cluster import KMeans
from sklearn.datasets import load_iris
from sklearn.metrics import adjusted_rand_score

from somlens import InputError, load
from tests.columns.planned import columns_of, fit, levels_of


@pytest.fixture(scope="module")
def columns():
    rng = np.random.default_rng(0)
    return {
        "id": np.arange(200),
        "height": rng.normal(170, 10, 200),
        "spent": rng.lognormal(3, 1, 200),
        "member": rng.random(200) < 0.3,
        "size": rng.choice(["S", "M", "L"], 200),
    }


@pytest.fixture(scope="module")
def model(columns):
    return fit(columns)


def test_uci_iris_gives_the_papers_weights():
    iris = load_iris().data
    iris[[34, 37]] = 4.9, 3.1, 1.5, 0.1
    for method in ("chen2017", "kmeans"):
        weights = fit(iris, method=method, weighting="cv").feature_weights_
        np.testing.assert_allclose(weights, [0.14124, 0.14150, 0.46786, 0.63455], atol=1e-5)


def test_cv_is_raw_and_unbounded():
    values = np.array([[-1.0, 0], [-2, 0], [-3, 0], [-4, 1]] * 5 + [[-900, 0]])
    expected = values.std(axis=0) / abs(values.mean(axis=0))
    np.testing.assert_allclose(fit(values, weighting="cv").feature_weights_, expected)


def test_a_mean_of_zero_fails_cv_but_not_the_default():
    table = {"a": [-3, -2, -1], "b": [-1, 0, 1]}
    with pytest.raises(InputError, match="'b' has a mean of zero"):
        fit(table, weighting="cv")
    assert fit(table, weighting="auto").feature_weights_.tolist() == [1, 1]


def test_standard_and_equal(model, columns):
    standard = fit(columns, weighting="standard").feature_weights_
    np.testing.assert_allclose(standard, 1 / model.encode(columns).var(axis=0), rtol=1e-5)
    assert model.feature_weights_.tolist() == [1] * 6


def test_given_weights_go_by_name_then_glob_then_one(columns):
    given = fit(columns, weighting={"size": 3, "s*": 2, 3: 0})
    assert given.columns_["weight"].to_list() == [None, 1, 2, 0, 3]
    assert fit(columns, weighting={"*": 2}).feature_weights_.tolist() == [2] * 6


@pytest.mark.parametrize(
    ("weighting", "message"),
    [
        ("cvv", "Use 'auto', 'cv'"),
        (np.ones(6), "weights by column"),
        ({"hieght": 1}, "Did you mean 'height'"),
        ({"id": 1}, "not fitted on"),
        ({"height": -1}, "0 or more"),
        ({"height": np.nan}, "0 or more"),
        ({"height": 1e101}, "up to 1e"),
        ({"*": 0}, "Every column has weight 0"),
    ],
)
def test_bad_weightings_are_named(columns, weighting, message):
    with pytest.raises(InputError, match=message):
        fit(columns, weighting=weighting)


@pytest.mark.parametrize(
    ("metric", "power", "slack"), [("euclidean", 2, 1e-5), ("manhattan", 1, 0.01)]
)
def test_shares_are_those_of_the_distances_between_rows(columns, metric, power, slack):
    model = fit(columns, metric=metric, weighting={"member": 0.15, "size": 0.075})
    values = model.encode(columns)
    terms = (model.feature_weights_ * abs(values[:, None] - values) ** power).sum(axis=(0, 1))
    expected = np.array([*terms[:3], terms[3:].sum()]) / terms.sum()
    assert model.columns_["share"].to_list()[1:] == pytest.approx(expected, abs=slack)


@pytest.mark.parametrize("offset", [0, 1000])
@pytest.mark.parametrize("swapped", [False, True])
@pytest.mark.parametrize("n_set", [2, 60])
def test_an_unrelated_flag_leaves_blobs_alone(n_set, swapped, offset):
    rng, classes = np.random.default_rng(0), np.arange(120) // 40
    blobs = rng.normal(np.array([[0, 0], [20, 0], [0, 20]])[classes]) + offset
    table = np.column_stack([blobs, (rng.permutation(120) < n_set) ^ swapped])
    model = fit(table, weighting="auto")
    weighted = model.encode(table) * np.sqrt(model.feature_weights_)
    labels = KMeans(3, n_init=5, random_state=0).fit_predict(weighted)
    assert adjusted_rand_score(classes, labels) == 1


def test_a_flag_and_indicators_weigh_less_than_a_number_that_they_agree_with():
    group = np.arange(120) // 40
    rng, words = np.random.default_rng(0), np.array(["a", "b", "c"])
    table = {"x": rng.normal(20 * group), "flag": np.arange(120) > 60, "word": words[group]}
    model = fit(table, weighting="auto")
    assert model.feature_weights_.tolist() == pytest.approx([1, 0.38, 0.15, 0.15, 0.15])
    number, *coarse = model.columns_["share"]
    assert coarse == pytest.approx([0.7 * number] * 2, rel=0.1)


def test_the_order_of_columns_changes_nothing(model, columns):
    backwards = fit(dict(reversed(columns.items())))
    assert backwards.columns_.drop("share").rows() == model.columns_.drop("share").rows()[::-1]
    shares = backwards.columns_["share"].to_list()[::-1]
    assert shares == pytest.approx(model.columns_["share"].to_list())
    np.testing.assert_array_equal(
        backwards.encode(columns)[:, [5, 4, 3, 0, 1, 2]], model.encode(columns)
    )


def test_centres_are_in_the_columns_own_terms(model, columns):
    # Each scaled logarithm is a share of the way from the least value to the fence.
    logs, scaled = np.log(columns["spent"]), model.encode(columns)[:, 1]
    fence = logs.min() + (logs[0] - logs.min()) / scaled[0]
    geometric_mean = np.exp(logs.clip(max=fence).mean())
    shares = [columns["member"].mean(), (columns["size"] == "L").mean()]
    expected = [columns["height"].mean(), geometric_mean, *shares]
    np.testing.assert_allclose(model.cluster_centers_[0, :4], expected, rtol=1e-6)


def test_described_columns_are_not_encoded(columns):
    model = fit(columns, describe="s*")
    assert " ".join(model.columns_["role"]) == "skipped number described flag described"
    assert model.feature_names_ == ["height", "member"]


def test_a_table_with_nothing_to_fit_says_why():
    with pytest.raises(InputError, match=r"No column can be clustered on \('a': constant \(5\)\)"):
        fit({"a": [5, 5, 5]})


def test_every_kind_survives_saving(columns, tmp_path):
    table = columns | {"mm": [f"{row % 7} mm" for row in range(200)], "bit": np.arange(200) % 2}
    model = fit(table)
    model.save(tmp_path / "m.somlens")
    loaded = load(tmp_path / "m.somlens")
    assert columns_of(loaded) == columns_of(model)
    assert levels_of(loaded, "size") == ("L", "M", "S")
    np.testing.assert_array_equal(loaded.encode(table), model.encode(table))
    assert loaded.drift(table) == model.drift(table)


@pytest.mark.parametrize(
    ("path", "value"),
    [
        (["columns", 0, "name"], "height"),
        (["columns", 0, "use"], "fit"),
        (["columns", 1, "use"], "skip"),
        (["columns", 1, "kind", "cv"], -1),
        (["columns", 1, "kind", "scale", "high"], 0),
        (["columns", 1, "kind", "scale", "ceiling"], None),
        (["columns", 2, "kind", "scale", "floor"], 0),
        (["columns", 4, "kind", "kind"], "flag"),
        (["columns", 4, "kind", "levels"], ["a", "a", "c"]),
        (["columns", 4, "kind", "counts"], []),
        (["columns", 4, "kind", "counts"], [0, 1, 1]),
        (["columns", 4, "kind", "max_indicators"], 0),
        (["variances", 0], -1),
        (["variances"], [1]),
        (["variances"], []),
    ],
)
def test_a_damaged_plan_is_refused(model, tmp_path, path, value):
    model.save(tmp_path / "m.somlens")
    with zipfile.ZipFile(tmp_path / "m.somlens") as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    document = json.loads(members["model.json"])
    reduce(getitem, path[:-1], document["plan"])[path[-1]] = value
    with zipfile.ZipFile(tmp_path / "damaged.somlens", "w") as archive:
        for name, content in (members | {"model.json": json.dumps(document)}).items():
            archive.writestr(name, content)
    with pytest.raises(InputError, match="is damaged"):
        load(tmp_path / "damaged.somlens")

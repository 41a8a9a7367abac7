import json
from dataclasses import replace

import numpy as np
import pytest
from sklearn.cluster import KMeans
from sklearn.datasets import load_iris
from sklearn.metrics import adjusted_rand_score

from somlens.columns.overrides import Overrides
from somlens.columns.plan import Plan
from somlens.columns.planning import plan_columns
from somlens.errors import InputError
from somlens.files.frames import table_of
from somlens.model.records import pack, unpack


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
def plan(columns):
    return plan_columns(table_of(columns))


def test_uci_iris_gives_the_papers_weights():
    iris = load_iris().data
    iris[[34, 37]] = 4.9, 3.1, 1.5, 0.1
    for scaling in ("minmax", "robust"):
        weights = plan_columns(table_of(iris), scaling=scaling).weights("cv")
        np.testing.assert_allclose(weights, [0.14124, 0.14150, 0.46786, 0.63455], atol=1e-5)


def test_cv_is_raw_and_unbounded():
    values = np.array([[-1.0, 0], [-2, 0], [-3, 0], [-4, 1]] * 5 + [[-900, 0]])
    expected = values.std(axis=0) / abs(values.mean(axis=0))
    np.testing.assert_allclose(plan_columns(table_of(values)).weights("cv"), expected)


def test_a_mean_of_zero_fails_cv_but_not_the_default():
    plan = plan_columns(table_of({"a": [-3, -2, -1], "b": [-1, 0, 1]}))
    with pytest.raises(InputError, match="'b' has a mean of zero"):
        plan.weights("cv")
    np.testing.assert_array_equal(plan.weights(), [1, 1])


def test_standard_and_equal(plan, columns):
    values = plan.encode(table_of(columns)).values
    np.testing.assert_allclose(plan.weights("standard"), 1 / values.var(axis=0), rtol=1e-5)
    assert plan.with_variances(np.full(6, 0.25)).weights("standard").tolist() == [4] * 6
    assert plan.weights("equal").tolist() == [1] * 6


def test_given_weights_go_by_name_then_glob_then_one(plan):
    weights = plan.weights({"size": 3, "s*": 2, 3: 0})
    assert plan.column_weights(weights) == {"height": 1, "spent": 2, "member": 0, "size": 3}
    assert plan.weights({"*": 2}).tolist() == [2] * 6


@pytest.mark.parametrize(
    ("weighting", "message"),
    [
        ("cvv", "Choose from 'auto', 'cv'"),
        (np.ones(6), "weights by column"),
        ({"hieght": 1}, "Did you mean 'height'"),
        ({"id": 1}, "not fitted on"),
        ({"height": -1}, "0 or more"),
        ({"height": np.nan}, "0 or more"),
        ({"*": 0}, "Every column has weight 0"),
    ],
)
def test_bad_weightings_are_named(plan, weighting, message):
    with pytest.raises(InputError, match=message):
        plan.weights(weighting)


@pytest.mark.parametrize(
    ("metric", "power", "slack"), [("euclidean", 2, 1e-5), ("manhattan", 1, 0.01)]
)
def test_shares_are_those_of_the_distances_between_rows(plan, columns, metric, power, slack):
    values, weights = plan.encode(table_of(columns)).values, plan.weights()
    terms = (weights * abs(values[:, None] - values) ** power).sum(axis=(0, 1))
    expected = np.array([*terms[:3], terms[3:].sum()]) / terms.sum()
    assert list(plan.shares(weights, metric).values()) == pytest.approx(expected, abs=slack)


@pytest.mark.parametrize("offset", [0, 1000])
@pytest.mark.parametrize("swapped", [False, True])
@pytest.mark.parametrize("n_set", [2, 60])
def test_an_unrelated_flag_leaves_blobs_alone(n_set, swapped, offset):
    rng, classes = np.random.default_rng(0), np.arange(120) // 40
    blobs = rng.normal(np.array([[0, 0], [20, 0], [0, 20]])[classes]) + offset
    table = table_of(np.column_stack([blobs, (rng.permutation(120) < n_set) ^ swapped]))
    plan = plan_columns(table)
    weighted = plan.encode(table).values * np.sqrt(plan.weights())
    labels = KMeans(3, n_init=5, random_state=0).fit_predict(weighted)
    assert adjusted_rand_score(classes, labels) == 1


def test_the_order_of_columns_changes_nothing(plan, columns):
    backwards = plan_columns(table_of(dict(reversed(columns.items()))))
    assert backwards.columns == plan.columns[::-1]
    assert backwards.shares(backwards.weights()) == pytest.approx(plan.shares(plan.weights()))


def test_decode_undoes_encode(plan, columns):
    decoded = plan.decode(plan.encode(table_of(columns)).values)
    capped = columns["spent"].clip(max=plan["spent"].scale.high)
    expected = [columns["height"], capped, columns["member"], columns["size"] == "L"]
    np.testing.assert_allclose(decoded[:, :4].T, expected, rtol=1e-6)


def test_described_columns_are_typed_but_not_encoded(columns):
    plan = plan_columns(table_of(columns), Overrides(describe="s*", truth="member"))
    assert [column.role for column in plan.columns] == [
        "skipped", "number", "described", "truth", "described",
    ]  # fmt: skip
    assert [feature.name for feature in plan.features] == ["height"]
    assert (plan.truth, plan.described[1].levels) == ("member", ("L", "M", "S"))


def test_a_table_with_nothing_to_fit_says_why():
    plan = plan_columns(table_of({"a": [5, 5, 5]}))
    with pytest.raises(InputError, match=r"No column can be clustered on \('a': constant \(5\)\)"):
        plan.weights()


def test_survives_json(plan):
    assert unpack(json.loads(json.dumps(pack(plan, {}), allow_nan=False)), Plan, {}) == plan


@pytest.mark.parametrize(
    "damage",
    [
        lambda plan: replace(plan, columns=plan.columns * 2),
        lambda plan: replace(plan["height"], scale=None),
        lambda plan: replace(plan["height"], features=()),
        lambda plan: replace(plan["height"], features=plan["spent"].features),
        lambda plan: replace(plan["size"], levels=("a", "b", "c")),
        lambda plan: replace(plan["size"], counts=()),
        lambda plan: replace(plan["height"].scale, high=0.0),
        lambda plan: replace(plan["height"].scale, ceiling=np.inf),
        lambda plan: replace(plan["spent"].scale, floor=0.0),
        lambda plan: replace(plan.features[0], variance=np.nan),
    ],
)
def test_a_damaged_record_is_refused(plan, damage):
    with pytest.raises(ValueError, match=r"must|agree"):
        damage(plan)

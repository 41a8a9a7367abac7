import json

import numpy as np
import polars as pl
import pytest

from somlens import SOM, InputError, SOMClustering
from tests.shoppers import fitted, in_partitions, scored, shoppers


def findings_of(frame, *settings, **options):
    return fitted(frame, *settings, **options).findings(frame)


def frame_of(values):
    return pl.DataFrame(np.asarray(values, float), orient="row")


@pytest.mark.parametrize("method", ["refined", "two-stage", "chen2017", "kmeans"])
def test_findings_are_plain_json_and_count_every_row(method):
    model = scored(shoppers(), method).name_clusters({1: "second"})
    data = json.loads(json.dumps(model.findings(shoppers()), allow_nan=False))
    assert data["sizes"] == np.bincount(model.predict(shoppers())).tolist()
    assert data["names"] == [profile["name"] for profile in data["profiles"]] == ["", "second", ""]
    assert data["columns_used"] == list(data["feature_weights"]) == shoppers().columns[:4]
    assert sum(map(sum, data["confusion"].values())) == data["n_rows"] == 600
    assert (data["map"] is None) == (method == "kmeans")


def test_clear_groups_are_called_separate_and_stable():
    frame = shoppers().drop("town", "children")
    found = scored(frame).findings(frame)
    assert found["accuracy"] == 1
    assert found["verdict"].startswith(
        "These clusters are well separated; refits on resampled rows agree"
    )
    assert min(found["stability"]["clusters"]) > 0.95
    assert found["warnings"] == []


def test_a_split_of_noise_is_called_unclear_and_unstable():
    found = findings_of(frame_of(np.random.default_rng(0).normal(size=(500, 5))), 5)
    assert found["verdict"].startswith("There are no clear clusters")
    assert found["near_border"] > 0.1
    assert found["stability"]["agreement"] < 0.5
    assert "split or merge" in found["warnings"][0]


def test_weights_that_decide_the_result_are_pointed_out():
    rng = np.random.default_rng(0)
    first, second = rng.integers(0, 2, (2, 400, 1))
    frame = frame_of(rng.normal(np.hstack([first, second, second, second]), 0.05))
    found = findings_of(frame, 2, weighting={"column_0": 100})
    assert found["stability"]["equal_weights"] < 0.1 < 0.9 < found["stability"]["agreement"]
    assert any("equal weights give other clusters" in warning for warning in found["warnings"])
    assert findings_of(frame, 2, weighting="equal")["stability"]["equal_weights"] is None


def test_refits_train_a_map_of_automatic_size_in_place_of_a_huge_one():
    square = frame_of(np.random.default_rng(0).random((400, 2)))
    strips = square.to_numpy() * [0.1, 1] + np.arange(400)[:, None] % 2 * [0.9, 0]
    models = [fitted(frame_of(strips), 2, som=SOM(shape)) for shape in ("auto", (40, 40), (6, 6))]
    # On rows that all three place alike, only the refits' own map can change the agreement.
    labels = np.array([model.predict(square) == model.labels_[0] for model in models])
    rows = square.filter((labels == labels[0]).all(axis=0))
    automatic, huge, small = (model.findings(rows)["stability"]["agreement"] for model in models)
    assert huge == pytest.approx(automatic)
    assert small != pytest.approx(automatic)


def test_a_described_column_is_profiled_apart_and_stays_out_of_rules():
    profile = findings_of(shoppers())["profiles"][2]
    assert [trait["subject"] for trait in profile["described"]] == ["replied = 1"]
    parts = profile["traits"] + profile["rule"]["conditions"]
    assert "replied" not in {part["column"] for part in parts}


def test_unusual_rows_are_judged_before_the_fence():
    frame = shoppers()
    frame[17, "income"] = 6_666_666
    row = findings_of(frame)["unusual"]["rows"][0]
    assert (row["row"], row["column"], row["value"]) == (17, "income", 6_666_666)


def test_batches_give_the_findings_of_the_whole_table():
    frame = shoppers(45_000).sort("group")
    frame[44_000, "spend"] = 1e6
    model = scored(frame.sample(1_000, seed=0))
    whole = model.findings(frame)
    assert model.findings(in_partitions(frame, [0, 0, 1, 20_000])) == whole
    assert whole["n_sampled"] < 21_000
    assert whole["unusual"]["rows"][0]["row"] == 44_000


def test_rows_without_a_cluster_are_counted_and_cannot_be_described_alone():
    frame = pl.concat([shoppers(), shoppers().clear(3)]).drop("town", "children")
    model = fitted(frame)
    warnings = model.findings(frame)["warnings"]
    assert warnings == ["No cluster for 3 rows, blank in every column that counts."]
    with pytest.raises(InputError, match="No row has a cluster"):
        model.profiles(frame.tail(3))


@pytest.mark.parametrize("method", ["refined", "kmeans"])
@pytest.mark.parametrize(
    ("values", "k"),
    [
        ([[0], [1]], 2),
        ([[0], [1], [5]], 1),
        ([[1, 2], [1, 3], [9, 9]], 3),
        ([[-1e308], [0], [1e308]], 2),
    ],
)
def test_tiny_tables_have_findings(values, k, method):
    found = findings_of(frame_of(values), k, method)
    assert sum(json.loads(json.dumps(found, allow_nan=False))["sizes"]) == len(values)


def test_the_profile_frame_has_a_line_for_each_cluster():
    model = fitted(shoppers())
    frame = model.profiles(shoppers())
    assert frame["size"].to_list() == np.bincount(model.labels_).tolist()
    assert frame["rule_precision"].min() > 0.98
    assert "income" in frame["traits"][2]


def test_python_has_the_findings_with_sample_weights_and_the_drift():
    frame = shoppers().select("income", "spend")
    weights = np.where(frame["income"] > 70_000, 10.0, 1.0)
    model = SOMClustering(3, random_state=0).fit(frame, sample_weight=weights)
    shares = np.bincount(model.labels_, weights) / weights.sum()
    found = model.findings(frame, weights)
    assert [profile["share"] for profile in found["profiles"]] == pytest.approx(shares)
    assert model.profiles(frame, weights)["share"].to_list() == pytest.approx(shares)
    assert found["stability"]["agreement"] > 0.95
    assert model.drift(frame)["verdict"].startswith("No drift")
    moved = model.drift(frame.with_columns(pl.col("spend") + 60))["columns"][0]
    assert (moved["column"], moved["shift"]["flagged"]) == ("spend", True)

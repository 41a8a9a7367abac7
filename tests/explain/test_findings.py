import json
from functools import reduce
from itertools import pairwise

import numpy as np
import polars as pl
import pytest

from somlens import SOMClustering
from somlens.explain.findings import findings_from, profile_frame
from somlens.explain.observations import Observations, observe
from somlens.explain.stability import Stability
from somlens.explain.verdict import verdict_on
from somlens.files.batches import Batch
from somlens.files.frames import table_of
from somlens.learn.choosing import KChoice
from somlens.learn.som.settings import SOMSettings
from somlens.model.fitting import fit_rows
from tests.samples import METHODS
from tests.shoppers import findings_of, fitted, shoppers


def frame_of(values):
    return pl.DataFrame(np.asarray(values, float), orient="row")


@pytest.mark.parametrize("method", METHODS)
def test_findings_are_plain_json_and_count_every_row(method):
    applied = fitted(shoppers(), method=method)
    data = json.loads(json.dumps(findings_of(applied).to_json(), allow_nan=False))
    assert data["sizes"] == np.bincount(applied.placement.cluster).tolist()
    assert data["columns_used"] == list(data["feature_weights"]) == shoppers().columns[:4]
    assert sum(map(sum, data["confusion"].values())) == data["n_rows"] == 600
    assert (data["map"] is None) == (method == "kmeans")


def test_clear_groups_are_called_separate_and_stable():
    findings = findings_of(fitted(shoppers().drop("town", "children")))
    assert findings.confusion.accuracy == 1
    assert findings.verdict.startswith(
        "These clusters are well separated; refits on resampled rows agree"
    )
    assert min(findings.stability.clusters) > 0.95
    assert findings.warnings == ()


def test_a_split_of_noise_is_called_unclear_and_unstable():
    findings = findings_of(fitted(frame_of(np.random.default_rng(0).normal(size=(500, 5))), k=5))
    assert findings.verdict.startswith("There are no clear clusters")
    assert findings.near_border > 0.1
    assert findings.stability.agreement < 0.5
    assert "split or merge" in findings.warnings[0]


def test_the_verdict_does_not_deny_empty_borders_that_refits_find_again():
    no_gap_found = KChoice(2, (), False, ())
    steady, shaky = (Stability(agreement, (), None, 5, 100) for agreement in (0.95, 0.6))
    assert "well separated" in verdict_on(2, 0.01, steady, no_gap_found)
    assert "no clear clusters" in verdict_on(2, 0.01, shaky, no_gap_found)
    assert "no clear clusters" in verdict_on(2, 0.08, steady, no_gap_found)


def test_weights_that_decide_the_result_are_pointed_out():
    rng = np.random.default_rng(0)
    first, second = rng.integers(0, 2, (2, 400, 1))
    frame = frame_of(rng.normal(np.hstack([first, second, second, second]), 0.05))
    findings = findings_of(fitted(frame, k=2, weighting={"column_0": 100}))
    assert findings.stability.equal_weights < 0.1 < 0.9 < findings.stability.agreement
    assert any("equal weights give other clusters" in warning for warning in findings.warnings)
    assert findings_of(fitted(frame, k=2, weighting="equal")).stability.equal_weights is None


def test_refits_do_not_train_a_huge_map_again(monkeypatch):
    applied, units = fitted(shoppers(), som=SOMSettings(shape=(40, 40))), []

    def watched_refit(*arguments, **options):
        found = fit_rows(*arguments, **options)
        units.append(found.model.som.grid.n_units)
        return found

    monkeypatch.setattr("somlens.explain.stability.fit_rows", watched_refit)
    assert findings_of(applied).stability.agreement > 0.95
    assert max(units) < 200


def test_a_described_column_is_profiled_apart_and_stays_out_of_rules():
    profile = findings_of(fitted(shoppers()), refits=False).profiles[2]
    assert [trait.subject for trait in profile.described] == ["replied = 1"]
    assert "replied" not in {part.column for part in profile.traits + profile.rule.conditions}


def test_unusual_rows_are_judged_before_the_fence():
    frame = shoppers()
    frame[17, "income"] = 6_666_666
    row = findings_of(fitted(frame), refits=False).unusual.rows[0]
    assert (row.row, row.column, row.value) == (17, "income", 6_666_666)


def test_batches_give_the_findings_of_the_whole_table():
    frame = shoppers(45_000).sort("group")
    frame[44_000, "spend"] = 1e6
    model = fitted(frame.sample(1_000, seed=0)).model
    starts = [0, 0, 1, 20_000, 45_000]
    batches = [table_of(frame[a:b], a) for a, b in pairwise(starts)]
    merged = reduce(Observations.merge, [observe(model.apply(Batch(batch))) for batch in batches])
    whole = findings_of(model.apply(Batch(table_of(frame))), refits=False)
    assert findings_from(model, merged, refits=False).to_json() == whole.to_json()
    assert whole.n_sampled < 21_000
    assert whole.unusual.rows[0].row == 44_000


def test_rows_without_a_cluster_are_counted():
    frame = pl.concat([shoppers(), shoppers().clear(3)])
    findings = findings_of(fitted(frame), refits=False)
    assert findings.warnings == ("No cluster for 3 rows, blank in every column that counts.",)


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
    findings = findings_of(fitted(frame_of(values), k, method))
    assert sum(json.loads(json.dumps(findings.to_json(), allow_nan=False))["sizes"]) == len(values)


def test_the_profile_frame_has_a_line_for_each_cluster():
    applied = fitted(shoppers())
    frame = profile_frame(applied.model, observe(applied))
    assert frame["size"].to_list() == applied.model.sizes.tolist()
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

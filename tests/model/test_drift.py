import json

import numpy as np
import polars as pl
import pytest
from scipy.stats import chi2_contingency

from tests.shoppers import fitted, in_partitions, shoppers


@pytest.fixture(scope="module")
def model():
    return fitted(shoppers(2_000))


def moved(found):
    return [c["shift"]["subject"] for c in found["columns"] if c["shift"]["flagged"]]


@pytest.mark.parametrize("n_rows", [1, 30, 3_000])
def test_fresh_rows_from_the_same_source_are_not_flagged(model, n_rows):
    verdicts = [model.drift(shoppers(n_rows, seed))["verdict"] for seed in range(1, 21)]
    assert sum(verdict.startswith("Drift") for verdict in verdicts) <= 1
    assert sum(("No drift" if n_rows > 100 else "too few to tell") in v for v in verdicts) >= 19


def test_the_mix_is_tested_by_itself_however_many_columns_there_are():
    rng = np.random.default_rng(0)

    def rows(sizes):
        noise = {f"x{j}": rng.normal(size=sum(sizes)) for j in range(60)}
        return pl.DataFrame({"key": np.repeat(np.arange(5.0), sizes), **noise})

    then, now = [900, 500, 380, 280, 100], [31, 18, 4, 11, 10]
    model = fitted(rows(then), 5, "kmeans", use="key", describe="x*")
    found = model.drift(rows(now))
    exact = chi2_contingency([then, now], lambda_="log-likelihood").pvalue
    assert found["mix_p_value"] == pytest.approx(exact, abs=0.001)
    assert [shift["flagged"] for shift in found["clusters"]] == [False, False, True, False, True]


def test_described_columns_are_watched_if_they_are_there_and_new_values_are_named():
    model = fitted(shoppers(2_000), describe="replied,town", weighting="equal")
    frame = shoppers(600, 1).with_columns(replied=1)
    frame[7, "town"] = "Moor"
    found = model.drift(frame)
    assert moved(found) == ["replied > 0"]
    assert found["verdict"].endswith("New values: 'Moor' in town.")
    assert model.drift(frame.drop("replied", "town"))["verdict"].startswith("No drift")


def test_a_changed_mix_moves_the_clusters_shares(model):
    found = model.drift(shoppers(600, 1).filter(pl.col("group") != "high"))
    assert found["clusters"][2]["flagged"]
    assert found["clusters"][2]["now"] == 0
    assert found["clusters"][2]["then"] == np.mean(model.labels_ == 2)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(("share", "now"), [(0.1, 9000), (0.1, 1100), (0.06, 750), (0.02, 9000)])
def test_a_small_group_at_one_end_cannot_move_unseen(share, now, sign):
    def rows(seed, top):
        rng = np.random.default_rng(seed)
        spend = rng.normal(rng.choice([150, 480, top], 1200, p=[0.7, 0.3 - share, share]), 35)
        return pl.DataFrame({"spend": sign * spend})

    model = fitted(rows(0, 900), 3, "kmeans")
    assert moved(model.drift(rows(1, now)))
    assert not moved(model.drift(rows(1, 900)))


def test_a_shifted_column_alone_is_flagged_with_its_means(model):
    frame = shoppers(600, 1).with_columns(pl.col("income") + 4_000)
    found = model.drift(frame)
    assert [subject.split()[0] for subject in moved(found)] == ["income"]
    assert found["columns"][0]["mean_now"] == pytest.approx(frame["income"].mean())
    assert found["columns"][0]["mean_then"] == pytest.approx(shoppers(2_000)["income"].mean())


@pytest.mark.parametrize(
    ("column", "value", "subject"),
    [("town", "Moor", "town of a new kind"), ("spend", None, "spend blank")],
)
def test_new_levels_and_new_blanks_are_flagged(model, column, value, subject):
    changed = pl.when(pl.int_range(600) < 60).then(pl.lit(value)).otherwise(column).alias(column)
    assert moved(model.drift(shoppers(600, 1).with_columns(changed))) == [subject]


def test_a_column_of_many_rare_levels_drifts_only_when_new_ones_come_faster():
    rng = np.random.default_rng(0)

    def visitors(n_rows, prefix="town"):
        towns = [f"{prefix if rank > 2 else 'city'} {rank}" for rank in rng.zipf(1.9, n_rows)]
        return pl.DataFrame({"age": rng.normal(size=n_rows), "town": towns})

    model = fitted(visitors(1_000), method="kmeans", weighting="equal")
    assert moved(model.drift(visitors(3_000))) == []
    assert moved(model.drift(visitors(3_000, "village"))) == ["town of a new kind"]


def test_batches_count_as_the_whole_does(model):
    frame = shoppers(500, 1)
    whole, parts = model.drift(frame), model.drift(in_partitions(frame, [0, 0, 123]))
    assert parts["clusters"] == whole["clusters"]
    assert [c["shift"] for c in parts["columns"]] == [c["shift"] for c in whole["columns"]]
    means = [[c["mean_now"] for c in found["columns"] if c["mean_now"]] for found in (parts, whole)]
    assert means[0] == pytest.approx(means[1])
    assert json.loads(json.dumps(parts, allow_nan=False))["n_rows"] == 500

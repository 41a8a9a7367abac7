"""The four kinds of verdict."""

import numpy as np
import polars as pl
import pytest
from sklearn.datasets import load_breast_cancer

from somlens import SOMClustering


def said(X, k="auto", **options):
    found = SOMClustering(k, random_state=0, **options).fit(X).findings(X)
    return found["separation"], found["verdict"]


@pytest.mark.parametrize(
    ("apart", "kind", "words"),
    [
        (8, "separate", "These clusters are well separated, and differ in x0 alone"),
        (4, "overlapping", "These clusters touch, but are real groups"),
        (1, "cloud", "There are no clear clusters"),
    ],
)
def test_two_groups_as_they_come_together(apart, kind, words):
    X = np.random.default_rng(0).normal(size=(1000, 2))
    X[::2, 0] += apart
    found, verdict = said(X, 2, weighting="standard")
    assert found == kind
    assert verdict.startswith(words)


def test_groups_with_no_valley_between_them_can_be_real():
    rng = np.random.default_rng(0)
    odds = rng.choice([0.15, 0.85], (4, 16))[np.arange(800) % 4]
    assert said(1.0 * (rng.random(odds.shape) < odds), 4)[0] == "overlapping"
    assert said(load_breast_cancer().data)[0] == "overlapping"


def test_skewed_or_rounded_columns_that_only_correlate_are_one_cloud():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(800, 1)) + rng.normal(size=(800, 4))
    assert said(np.exp(X / 2))[0] == said(np.round(X).clip(-2, 2))[0] == "cloud"


@pytest.mark.parametrize(
    "derived",
    [
        lambda a, b, _: [a, b, a - b],
        lambda a, b, _: [a + 150, b + 40, (b + 40) / (a + 150) ** 2],
        lambda a, _, share: [a, a * share],
    ],
    ids=["difference", "ratio", "part"],
)
def test_a_derived_column_bends_a_cloud_and_makes_no_groups(derived):
    rng = np.random.default_rng(0)
    columns = derived(*rng.gamma(4, 10, (2, 1500)), rng.random(1500))
    assert said(np.transpose(columns))[0] == "cloud"


def test_a_border_through_one_group_is_named():
    X = np.random.default_rng(0).normal(8 * np.eye(3)[np.arange(1500) % 3])
    model = SOMClustering(3, random_state=0).fit(X)
    assert "except" not in model.findings(X)["verdict"]
    found = model.split(X, 1).findings(X)
    assert "real groups, except that nothing parts clusters 1 and 3;" in found["verdict"]
    assert found["advice"].startswith("Merge clusters 1 and 3")


def test_thin_shapes_that_wind_close_together_are_separate():
    radii, arms = np.tile(np.linspace(1, 5, 100), 3), np.arange(3).repeat(100)
    angles = 1.5 * radii + 2 * np.pi / 3 * arms
    X = np.c_[radii * np.cos(angles), radii * np.sin(angles)]
    assert said(X + np.random.default_rng(0).normal(0, 0.02, X.shape), 3)[0] == "separate"


def test_clusters_that_are_one_category_are_said_to_restate_it():
    rng = np.random.default_rng(0)
    region = pl.Series("region", rng.choice(["north", "south", "west"], 500))
    frame = pl.DataFrame(rng.normal(size=(500, 3))).with_columns(region)
    kind, verdict = said(frame, 3, weighting={"region": 3})
    assert kind == "column"
    assert verdict.startswith("These clusters only restate region")


@pytest.mark.parametrize("seed", range(4))
def test_a_few_rows_in_clean_groups_are_groups(seed):
    X = np.random.default_rng(seed).normal(4.5 * np.eye(4)[np.arange(50) % 4])
    assert said(X, 4)[0] in ("separate", "overlapping")

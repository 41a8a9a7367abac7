"""Merging, splitting and cutting again, through the estimator."""

from functools import cache

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from somlens import SOM, SOMClustering, load
from somlens.errors import InputError
from somlens.metrics import adjusted_rand_index
from tests.shoppers import in_partitions, page_of

METHODS = ["refined", "two-stage", "chen2017", "kmeans"]
RNG = np.random.default_rng(0)
# One cloud has no gaps, so every border has rows close to it.
CLOUD = RNG.normal(size=(900, 3)) @ np.array([[1, 0.6, 0.3], [0, 1, 0.5], [0, 0, 1]]) + 10
GROUP = np.repeat(np.arange(4), [200, 170, 70, 60])
BLOBS = np.array([[30, 0], [30, 30], [0, 0], [0, 9]])[GROUP] + RNG.normal(size=(500, 2)) + 10


@cache
def cloud_model(method, metric="euclidean"):
    model = SOMClustering(5, method=method, metric=metric, random_state=0)
    return model.fit(CLOUD).name_clusters(["A", "B", "", "D", "E"])


@pytest.mark.parametrize("method", METHODS)
def test_a_merge_moves_no_other_row(method):
    model = cloud_model(method)
    merged = model.merge(CLOUD, [3, 1])
    assert_array_equal(merged.labels_, np.array([0, 1, 2, 1, 3])[model.labels_])
    assert_array_equal(merged.predict(CLOUD), merged.labels_)
    assert merged.cluster_names_ == ("A", "B + D", "", "E")
    assert (merged.n_clusters, model.n_clusters_) == (4, 5)
    assert model.merge(CLOUD, [2, 4]).cluster_names_ == ("A", "B", "E", "D")


@pytest.mark.parametrize(
    "kind", [*zip(METHODS), ("kmeans", "manhattan"), ("kmeans", "cosine")], ids="-".join
)
@pytest.mark.parametrize(("cluster", "count"), [(0, 2), (3, 3)])
def test_a_split_leaves_the_other_clusters_their_rows(kind, cluster, count):
    model = cloud_model(*kind)
    split, inside = model.split(CLOUD, cluster, n_clusters=count), model.labels_ == cluster
    children = [cluster, *range(5, 4 + count)]
    assert np.mean(split.labels_[~inside] == model.labels_[~inside]) >= 0.98
    assert np.isin(split.labels_[inside], children).mean() >= 0.85
    sizes = np.bincount(split.labels_)[children].tolist()
    assert sizes == sorted(sizes, reverse=True)
    assert sizes[-1] > inside.sum() / 10
    assert split.cluster_names_ == (*model.cluster_names_, *[""] * (count - 1))
    assert_array_equal(split.predict(CLOUD), split.labels_)
    mean = CLOUD[split.labels_ == 5].mean(axis=0)
    np.testing.assert_allclose(split.cluster_centers_[5], mean, rtol=1e-5)


@pytest.mark.parametrize("method", ["refined", "two-stage", "kmeans"])
def test_a_split_finds_the_groups_within_a_cluster_and_undoes_a_merge(method):
    model = SOMClustering(3, method=method, weighting="equal", random_state=0).fit(BLOBS)
    split = model.split(BLOBS, 2)
    assert_array_equal(split.labels_, GROUP)
    again = split.merge(BLOBS, [1, 2]).split(BLOBS, 1)
    assert_array_equal(again.labels_, np.array([0, 1, 3, 2])[GROUP])


def test_confidence_between_the_pieces_of_a_split_is_that_of_a_fit_of_their_rows(tmp_path):
    apart = SOMClustering(3, weighting="equal", random_state=0).fit(BLOBS).split(BLOBS, 2)
    assert apart.predict_proba(BLOBS).max(axis=1).min() > 0.99
    cloud_model("refined").split(CLOUD, 0).save(tmp_path / "split.somlens")
    split = load(tmp_path / "split.somlens")
    rows = CLOUD[np.isin(split.predict(CLOUD), [0, 5])]
    odds = split.predict_proba(rows)[:, [0, 5]]
    alone = SOMClustering(2, weighting="equal", random_state=0).fit(rows).predict_proba(rows)
    assert (odds.max(axis=1) / odds.sum(axis=1)).mean() == pytest.approx(
        alone.max(axis=1).mean(), abs=0.04
    )
    assert_array_equal(split.predict_proba(CLOUD).argmax(axis=1), split.predict(CLOUD))


def test_merged_rings_are_split_along_their_gap():
    angles, ring = RNG.uniform(0, 2 * np.pi, 900), np.repeat([0, 1], [600, 300])
    radii = 3 - 2 * ring + RNG.normal(0, 0.05, 900)
    rows = np.c_[radii * np.cos(angles), radii * np.sin(angles)]
    model = SOMClustering(2, weighting="equal", random_state=0).fit(rows)
    assert adjusted_rand_index(ring, model.merge(rows, [0, 1]).split(rows, 0).labels_) > 0.98
    assert np.mean(model.refit(rows[::2]).predict(rows) == ring) > 0.98


def test_after_a_recut_only_the_same_clusters_keep_their_names():
    model = SOMClustering(4, weighting="equal", random_state=0).fit(BLOBS).name_clusters([*"ABCD"])
    assert model.recut(BLOBS, 3).cluster_names_ == ("A", "B", "")


@pytest.mark.parametrize("method", METHODS)
def test_an_edited_model_saves_reports_and_lists_its_edits(method, tmp_path):
    edited = cloud_model(method).split(CLOUD, 0).merge(CLOUD, [1, 2])
    edited.save(tmp_path / "edited.somlens")
    loaded = load(tmp_path / "edited.somlens")
    assert loaded.assign(CLOUD).equals(edited.assign(CLOUD))
    findings = loaded.findings(CLOUD)
    assert findings["edits"] == [
        {"action": "split", "clusters": [0, 5], "n_clusters": 6},
        {"action": "merge", "clusters": [1, 2], "n_clusters": 5},
    ]
    moves = {(move["old"], move["new"]): move["rows"] for move in findings["migration"]["moves"]}
    assert list(moves) == [(0, 0), (1, 1), (2, 1), (3, 2), (4, 3), (5, 4)]
    assert moves[1, 1] + moves[2, 1] == findings["sizes"][1]


def test_edits_that_no_fresh_fit_would_make_are_not_called_unstable():
    model = SOMClustering(4, weighting="equal", random_state=0).fit(BLOBS)
    merged = model.merge(BLOBS, [0, 3])
    findings = merged.findings(BLOBS)
    assert findings["stability"]["agreement"] > 0.95
    assert "favours" not in findings["advice"]
    page = page_of(merged, BLOBS)
    assert "merged 0 and 3" in page
    assert 'id="migration"' in page


def test_a_cluster_too_small_for_the_sample_is_split_and_on_dask_alike():
    pytest.importorskip("dask.dataframe")
    group = np.repeat([0, 1, 2], [12_000, 30, 20])
    frame = pl.DataFrame(
        np.array([[0, 0], [40, 40], [40, 48]])[group] + RNG.normal(size=(len(group), 2)), ["a", "b"]
    )
    model = SOMClustering(2, method="kmeans", weighting="equal", random_state=0).fit(frame)
    lazy = in_partitions(frame, [0, 5000, 12_040])
    assert_array_equal(model.split(frame, 1).labels_, group)
    split = model.split(lazy, 1)
    assert_array_equal(split.labels_.compute(), group)
    assert_array_equal(split.refit(lazy).labels_.compute(), group)
    assert_array_equal(split.merge(lazy, [0, 2]).labels_.compute(), group % 2)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda m: m.merge(CLOUD, [1, 1]), "two or more different"),
        (lambda m: m.merge(CLOUD, 1), "two or more different"),
        (lambda m: m.merge(CLOUD, [1, 5]), "no cluster 5"),
        (lambda m: m.split(CLOUD, -1), "no cluster -1"),
        (lambda m: m.split(CLOUD, 0, 1), "two or more"),
        (lambda m: m.split(CLOUD, 0, 800), "too few of its rows"),
        (lambda m: m.merge(CLOUD[m.labels_ < 4], [0, 1]), "No row of this table is in cluster 3"),
    ],
)
def test_an_impossible_edit_is_refused(edit, message):
    with pytest.raises(InputError, match=message):
        edit(cloud_model("kmeans"))


def test_a_cluster_of_one_unit_is_not_split():
    model = SOMClustering(4, method="two-stage", som=SOM((2, 2)), random_state=0).fit(CLOUD)
    with pytest.raises(InputError, match="larger map"):
        model.split(CLOUD, 0)

"""The second stage: Ward, PAM and borrowed clusterers, through a model's whole life."""

import json
import zipfile
from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import cdist
from sklearn.base import BaseEstimator, ClusterMixin, clone
from sklearn.cluster import DBSCAN, AgglomerativeClustering, KMeans
from sklearn.datasets import make_circles
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from somlens import SOM, SOMClustering, load
from somlens.errors import InputError
from somlens.learn.pairwise import pam, ward
from somlens.metrics import adjusted_rand_index
from tests.model.test_editing import BLOBS, CLOUD, GROUP
from tests.shoppers import page_of

RINGS, RING = make_circles((900, 500), noise=0.03, factor=0.4, random_state=0)


class Slices(ClusterMixin, BaseEstimator):
    """Equal slices along the first column. It notes what it is given."""

    def __init__(self, n_clusters=None):
        self.n_clusters = n_clusters

    def fit(self, X, y=None, sample_weight=None):
        Slices.seen = X, sample_weight
        self.labels_ = X[:, 0].argsort().argsort() * self.n_clusters // len(X)
        return self


def two_stage(k, clusterer, **options):
    options = {"weighting": "equal", "random_state": 0, **options}
    return SOMClustering(k, method="two-stage", clusterer=clusterer, **options)


def reloaded(model, folder):
    model.save(folder / "model.somlens")
    return load(folder / "model.somlens")


@pytest.mark.parametrize("k", [1, 2, 5, 17])
def test_ward_with_weights_is_scipys_on_repeated_points(k):
    rng = np.random.default_rng(k)
    points, counts = rng.normal(size=(60, 3)), rng.integers(1, 9, 60)
    expected = fcluster(linkage(points.repeat(counts, axis=0), "ward"), k, "maxclust")
    found = ward(cdist(points, points, "sqeuclidean"), counts, k)
    assert adjusted_rand_index(expected, found.repeat(counts)) == 1


@pytest.mark.parametrize("k", [1, 3, 8])
def test_no_swap_improves_on_pam(k):
    rng = np.random.default_rng(k)
    points, weights = rng.normal(size=(40, 2)), rng.integers(1, 30, 40)
    distances = cdist(points, points)
    labels = pam(distances, weights, k)
    medoids = [(distances @ (weights * (labels == c))).argmin() for c in range(k)]
    swaps = [[*medoids[:c], other, *medoids[c + 1 :]] for c in range(k) for other in range(40)]
    costs = [distances[own].min(axis=0) @ weights for own in (medoids, *swaps)]
    assert costs[0] == pytest.approx(min(costs))
    assert_array_equal(distances[medoids].argmin(axis=0), labels)


RELATIVES = {
    "ward": {"clusterer": "ward"},
    "pam": {"clusterer": "pam", "metric": "manhattan"},
    "average": {"clusterer": AgglomerativeClustering(metric="precomputed", linkage="average")},
    "seeded": {"clusterer": KMeans(n_init=5)},
    "grow": {"clusterer": "kmeans", "som": SOM("grow")},
    "shrinkage": {"clusterer": "ward", "som": SOM(shrinkage=2)},
}


@cache
def relative(name):
    return two_stage(4, **RELATIVES[name]).fit(BLOBS).name_clusters([*"ABCD"])


@pytest.mark.parametrize("name", RELATIVES)
def test_a_loaded_relative_is_edited_refitted_and_exported(name, tmp_path):
    model = reloaded(relative(name), tmp_path)
    assert_array_equal(model.predict(BLOBS), GROUP)
    assert repr(model.clusterer) == repr(RELATIVES[name]["clusterer"])
    assert_array_equal(model.recut(BLOBS, 7).labels_, relative(name).recut(BLOBS, 7).labels_)
    three = model.recut(BLOBS, 3)
    assert three.cluster_names_ == ("A", "B", "")
    later = BLOBS[::2] + 0.5
    again = three.split(BLOBS, 2).merge(BLOBS, [0, 1]).refit(later)
    assert_array_equal(again.labels_, np.array([0, 0, 1, 2])[GROUP[::2]])
    exec(again.export("python"), module := {})
    assert [module["predict"]({"x0": x, "x1": y}) for x, y in later] == again.labels_.tolist()
    assert "1,000 of 1,000" in again.export("sql")[:300].replace("\n-- ", " ")
    assert model.findings(BLOBS)["stability"]["agreement"] > 0.95


@pytest.mark.parametrize("clusterer", ["ward", "pam", make_pipeline(StandardScaler(), KMeans())])
def test_k_is_chosen_as_for_any_method_and_davies_bouldin_is_shown(clusterer):
    rows = BLOBS[GROUP < 3]
    model = two_stage("auto", clusterer).fit(rows)
    assert_array_equal(model.labels_, GROUP[GROUP < 3])
    assert model.k_scores_.sort("davies_bouldin")["k"][0] == 3


def test_a_clusterer_gets_weighted_units_and_is_itself_left_alone():
    given, weights = Slices(), np.resize([1.0, 3.0], len(CLOUD))
    model = two_stage(3, given, weighting={0: 4, 2: 0}).fit(CLOUD, sample_weight=weights)
    points, mass = Slices.seen
    assert model.n_clusters_ == 3
    assert mass.sum() == pytest.approx(weights.sum())
    expected = np.average(model.encode(CLOUD), axis=0, weights=weights)[:2] * [2, 1]
    np.testing.assert_allclose(np.average(points, axis=0, weights=mass), expected, rtol=1e-5)
    assert vars(given) == {"n_clusters": None}
    assert clone(model).get_params()["clusterer__n_clusters"] is None


def test_a_clusterer_that_finds_its_own_k_follows_rings_and_noise_joins_the_nearest(tmp_path):
    rows = np.vstack([RINGS, [[1.6, 1.6]]])
    fitted = two_stage("auto", DBSCAN(eps=0.07, min_samples=12)).fit(rows)
    assert_array_equal(fitted.labels_, [*RING, 0])
    model = reloaded(fitted, tmp_path)
    assert model.k_scores_ is None
    assert_array_equal(model.refit(rows[::2]).predict(RINGS), RING)
    assert model.split(rows, 0).n_clusters_ == 3
    assert "clusterer DBSCAN" in page_of(model, rows)
    with pytest.raises(InputError, match="DBSCAN finds its own number"):
        model.recut(rows, 3)
    with pytest.warns(ConvergenceWarning, match="own number of clusters, and found 2"):
        clone(model).set_params(n_clusters=5).fit(rows)


def test_a_users_own_class_is_not_saved_and_is_needed_only_to_divide_again(tmp_path):
    fitted = two_stage(3, Slices()).fit(CLOUD)
    model = reloaded(reloaded(fitted, tmp_path), tmp_path)
    assert_array_equal(model.predict(CLOUD), fitted.labels_)
    assert model.merge(CLOUD, [0, 1]).refit(CLOUD).n_clusters_ == 2
    assert model.findings(CLOUD)["stability"] is None
    assert "clusterer Slices" in page_of(model, CLOUD)
    for divide in model.recut, model.split:
        with pytest.raises(InputError, match="Slices is not in the model file"):
            divide(CLOUD, 2)
    model.set_params(clusterer=Slices())
    assert_array_equal(model.recut(CLOUD, 5).labels_, fitted.recut(CLOUD, 5).labels_)


def test_a_file_cannot_point_a_clusterer_at_a_folder_of_pickles(tmp_path):
    relative("average").save(tmp_path / "good.somlens")
    with (
        zipfile.ZipFile(tmp_path / "good.somlens") as good,
        zipfile.ZipFile(tmp_path / "bad.somlens", "w") as bad,
    ):
        document = json.loads(good.read("model.json"))
        document["recipe"]["clusterer"]["parameters"]["memory"] = str(tmp_path / "cache")
        for name in good.namelist():
            bad.writestr(name, json.dumps(document) if name == "model.json" else good.read(name))
    with pytest.raises(InputError, match="not in the model file"):
        load(tmp_path / "bad.somlens").recut(BLOBS, 3)
    assert not (tmp_path / "cache").exists()


@pytest.mark.parametrize("clusterer", ["ward", "pam"])
@pytest.mark.parametrize("options", [{"metric": "cosine"}, {"method": "chen2017"}])
def test_directions_and_positions_on_the_map_are_clustered_too(clusterer, options):
    rows = np.eye(3)[group := np.repeat([0, 1, 2], [50, 40, 30])] * 30 + CLOUD[:120]
    model = two_stage(3, clusterer, som=SOM((6, 6))).set_params(**options)
    assert_array_equal(model.fit(rows).labels_, group)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"clusterer": "single"}, "'ward', 'pam', or in Python"),
        ({"clusterer": StandardScaler()}, "not allowed"),
        ({"clusterer": DBSCAN}, r"DBSCAN\(\), not a class"),
        ({"method": "refined"}, "Add `method='two-stage'`"),
        ({"metric": "manhattan"}, "`clusterer='pam'`"),
        ({"clusterer": DBSCAN(eps=1e-9, min_samples=500)}, "took all for noise"),
        ({"clusterer": DBSCAN(eps=-1)}, "DBSCAN, given the map's .* failed: The 'eps'"),
    ],
)
def test_a_clusterer_that_cannot_work_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        two_stage(2, "ward").set_params(**options).fit(BLOBS)


def test_the_command_takes_a_clusterer_and_keeps_it(somlens, refused):
    assert somlens("cluster shop.csv -k 3 --method two-stage --clusterer pam -o a").status == 0
    assert somlens("cluster shop.csv --like a --clusterer pam --no-report -o b").status == 0
    assert load("b").clusterer == "pam"
    assert "--clusterer differs" in refused("cluster shop.csv --like a --clusterer ward -o c")
    assert "Add --method=two-stage" in refused("cluster shop.csv --clusterer ward -o c")

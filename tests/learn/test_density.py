"""The graph, its cuts and EM, against their naive twins."""

import numpy as np
import pytest

from somlens.learn import em
from somlens.learn.density import Contest, Graph, Hierarchy
from somlens.learn.projection import Projection
from somlens.rows.local import ArrayRows
from somlens.rows.search import Space
from tests import naive
from tests.samples import same_partition


def projected(n_rows, n_columns, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(np.arange(n_rows)[:, None] % 3, size=(n_rows, n_columns))
    return Projection.of(ArrayRows(X, rng.uniform(0.5, 1.5, n_rows)), Space(), n_columns, 0.01)


@pytest.mark.parametrize(("n_rows", "n_columns"), [(110, 4), (250, 2), (333, 3)])
def test_the_cuts_along_density_are_the_naive_ones(n_rows, n_columns):
    projection = projected(n_rows, n_columns, seed=n_rows)
    graph = Graph.of(projection, np.random.default_rng(0))
    twin = naive.neighbour_links(graph.points, projection.weights, min(30, n_rows // 4))
    np.testing.assert_array_equal(graph.neighbours, twin[0])
    hierarchy, cuts = Hierarchy.of(graph), list(naive.density_cuts(*twin, 6, 0.01, 0.75))[::-1]
    assert len(hierarchy.cuts) == len(cuts) > 3
    for k, (cut, labels) in enumerate(zip(hierarchy.cuts, cuts, strict=True), 1):
        assert same_partition(hierarchy.labels(k), labels)
        parted = labels[:, None] != labels
        diversity = graph.shares @ parted @ graph.shares
        assert cut == pytest.approx((twin[2][parted].sum(), diversity), abs=1e-9)


def test_a_lead_is_the_difference_in_modularity_less_its_standard_errors():
    projection = projected(200, 2, seed=0)
    graph = Graph.of(projection, np.random.default_rng(0))
    links = naive.neighbour_links(graph.points, projection.weights, 30)[2]
    holder, other = (graph.points.T > 0).astype(int)
    contest = Contest(graph, holder, plain=0 * holder)
    crossing, diversity = graph.cut(other)
    lead = diversity - 2 * crossing / graph.resolution - graph.modularity(graph.cut(holder))
    assert contest.lead(other, handicap=2) == pytest.approx(lead)
    by_row = [(links * (labels[:, None] != labels)).sum(axis=1) for labels in (holder, other)]
    error = np.linalg.norm(np.subtract(*by_row)) / graph.resolution
    assert contest.lead(other, handicap=2, errors=3) == pytest.approx(lead - 3 * error)


def test_leaving_the_rows_whole_never_leads_the_plain_labels():
    graph = Graph.of(projected(200, 2, seed=0), np.random.default_rng(0))
    random = np.random.default_rng(1).integers(2, size=200)
    assert graph.modularity(graph.cut(random)) < 0
    assert Contest(graph, random, plain=random).lead(0 * random) == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize(("n_columns", "pooling"), [(2, 0.16), (5, 0.4)])
def test_em_is_the_naive_one(n_columns, pooling, monkeypatch):
    monkeypatch.setattr(em, "_SETTLED", 0)
    projection, labels = projected(300, n_columns, seed=0), np.arange(300) % 3
    ridge = 0.25 * n_columns / projection.weights.sum()
    shares, means, covariances = naive.em(
        projection.points, projection.weights, labels, projection.rounding, pooling, ridge, 4
    )
    found = em.Fitter(projection).refined(labels, most_rounds=4).gaussians
    np.testing.assert_allclose(np.exp(found.log_shares), shares, atol=1e-5)
    np.testing.assert_allclose(found.means, means, atol=1e-5)
    np.testing.assert_allclose(np.linalg.inv(found.precisions), covariances, atol=1e-5)


def test_em_is_the_same_however_its_rows_are_shared_out(monkeypatch):
    projection, labels = projected(1500, 2, seed=0), np.arange(1500) % 3
    whole = em.Fitter(projection).refined(labels, most_rounds=3)
    monkeypatch.setattr(em, "CACHED_CELLS", 1)
    shared = em.Fitter(projection).refined(labels, most_rounds=3)
    np.testing.assert_allclose(shared.gaussians.precisions, whole.gaussians.precisions)
    np.testing.assert_array_equal(shared.labels, whole.labels)

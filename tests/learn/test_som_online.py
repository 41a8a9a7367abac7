"""The online map against its naive twin.

The order of the rows is random, so each fit has three rows and two epochs, and must match the twin
on one of the 36 orders that take every row once an epoch.
"""

from itertools import permutations, product

import numpy as np
import pytest

from somlens import SOM
from tests import naive
from tests.samples import METRICS

ORDERS = [[*first, *second] for first, second in product(permutations(range(3)), repeat=2)]


def follows_an_order(som, X, start, distances, neighborhood, sigmas, rates, *space):
    start, found = start.reshape(len(distances), -1), som.codebook_.reshape(len(distances), -1)
    twins = (
        naive.online_som(
            X[order[: len(rates)]], start, distances, neighborhood, sigmas, rates, *space
        )
        for order in ORDERS
    )
    return any(np.allclose(found, twin, rtol=0, atol=1e-10) for twin in twins)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("neighborhood", ["gaussian", "bubble", "triangle", "epanechnikov"])
@pytest.mark.parametrize("layout", [((6, 7), "hexagonal", True), ((3, 4), "rectangular", False)])
def test_the_codebook_is_that_of_a_naive_online_map(layout, neighborhood, metric):
    rng, (shape, topology, toroidal) = np.random.default_rng(0), layout
    X, start, weights = rng.normal(size=(3, 6)), rng.normal(size=(*shape, 6)), rng.random(6)
    X[1, 2] = np.nan
    som = SOM(
        topology=topology,
        toroidal=toroidal,
        algorithm="online",
        neighborhood=neighborhood,
        metric=metric,
        init=start,
        n_epochs=2,
        sigma=(2.5, 0.7),
        learning_rate=(0.6, 0.1),
        feature_weights=weights,
        random_state=0,
    ).fit(X)
    schedule = np.geomspace(2.5, 0.7, 6), np.geomspace(0.6, 0.1, 6)
    distances = naive.grid_distances(*layout)
    assert follows_an_order(som, X, start, distances, neighborhood, *schedule, metric, weights)


def test_the_papers_schedule_follows_its_formulas():
    rng = np.random.default_rng(0)
    X, start = rng.random((3, 3)), rng.random((4, 4, 3)) / 100
    som = SOM(topology="rectangular", init=start, schedule="chen2017", n_steps=6, random_state=0)
    # The last step has the rate 0, and changes nothing.
    rates = 1 - np.log(np.arange(1, 6)) / np.log(6)
    distances = naive.grid_distances((4, 4), "rectangular", False)
    schedule = "gaussian", rates**0.5, rates
    assert follows_an_order(som.fit(X), X, start, distances, *schedule, "euclidean", None)


@pytest.mark.parametrize("n_steps", [3, 4000])
@pytest.mark.parametrize("metric", METRICS)
def test_each_epochs_error_is_that_of_the_rows_on_a_map_that_hardly_moves(metric, n_steps):
    X = np.array([[1.0, np.nan, 2.0]] * 9 + [[np.nan] * 3])
    start = np.random.default_rng(0).normal(size=(2, 3, 3))
    som = SOM(algorithm="online", init=start, metric=metric, n_steps=n_steps, random_state=0)
    som.set_params(learning_rate=1e-9).fit(X)
    np.testing.assert_allclose(som.errors_, [som.quantization_error(X)] * 20, 1e-4)

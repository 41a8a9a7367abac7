import numpy as np
import pytest

from somlens.learn.som import online as som_online
from somlens.learn.som.grid import NEIGHBORHOODS
from somlens.learn.som.settings import SOMSettings
from somlens.learn.som.training import fit_som
from somlens.rows.local import ArrayRows
from somlens.rows.search import Space
from tests import naive
from tests.samples import METRICS, with_blanks

STEPS = 150


@pytest.fixture
def order(monkeypatch):
    """The row numbers that training draws."""
    drawn, take = [], som_online._Order.take

    def recorded(self, count):
        drawn.extend(numbers := take(self, count))
        return numbers

    monkeypatch.setattr(som_online._Order, "take", recorded)
    return drawn


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("neighborhood", NEIGHBORHOODS)
@pytest.mark.parametrize("layout", [((6, 7), "hexagonal", True), ((3, 4), "rectangular", False)])
def test_the_codebook_is_that_of_a_naive_online_map(order, layout, neighborhood, metric):
    rng = np.random.default_rng(0)
    X, weights = with_blanks(rng.normal(size=(50, 6)), 0.05, rng), rng.random(6)
    start = rng.normal(size=(*layout[0], 6))
    settings = SOMSettings(
        *layout,
        "online",
        neighborhood,
        start,
        sigma=(2.5, 0.7),
        n_steps=STEPS,
        learning_rate=(0.6, 0.1),
    )
    fitted = fit_som(ArrayRows(X), Space(metric, weights), settings, rng)
    schedule = np.geomspace(2.5, 0.7, STEPS), np.geomspace(0.6, 0.1, STEPS)
    distances = naive.grid_distances(*layout)
    expected = naive.online_som(
        X[order], start.reshape(-1, 6), distances, neighborhood, *schedule, metric, weights
    )
    np.testing.assert_allclose(fitted.codebook, expected, atol=1e-10)
    assert np.bincount(order).tolist() == [3] * 50


def test_the_papers_schedule_follows_its_formulas(order):
    rng = np.random.default_rng(0)
    X, start = rng.random((50, 3)), rng.random((4, 4, 3)) / 100
    settings = SOMSettings((4, 4), "rectangular", init=start, schedule="chen2017", n_steps=STEPS)
    fitted = fit_som(ArrayRows(X), Space(), settings, rng)
    rates = 1 - np.log(np.arange(1, STEPS)) / np.log(STEPS)  # the last step changes nothing
    distances = naive.grid_distances((4, 4), "rectangular", False)
    expected = naive.online_som(
        X[order[:-1]],
        start.reshape(-1, 3),
        distances,
        "gaussian",
        rates**0.5,
        rates,
        "euclidean",
        None,
    )
    np.testing.assert_allclose(fitted.codebook, expected, atol=1e-10)

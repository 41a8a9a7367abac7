import numpy as np
import pytest

from somlens import SOM, InputError
from somlens.learn.som.batch import smooth
from somlens.learn.som.grid import NEIGHBORHOODS, Grid
from tests import naive

GRIDS = [
    (shape, topology, toroidal)
    for shape in [(10, 10), (5, 3), (4, 7), (1, 9), (2, 2), (6, 1), (1, 1)]
    for topology in ["hexagonal", "rectangular"]
    for toroidal in [False, True]
    if (shape, topology, toroidal) != ((5, 3), "hexagonal", True)
]


@pytest.mark.parametrize("layout", GRIDS, ids=str)
def test_neighbours_and_smoothing_follow_the_distances(layout):
    grid, distances = Grid(*layout), naive.grid_distances(*layout)
    for unit, neighbours in enumerate(grid.neighbours):
        near = (distances[unit] > 0) & (distances[unit] < 1.5)
        assert neighbours[neighbours >= 0].tolist() == np.flatnonzero(near).tolist()
    for neighborhood in NEIGHBORHOODS:
        for sigma in 0.5, 1, 3:
            pulls = smooth(np.eye(grid.n_units), grid, neighborhood, sigma)
            np.testing.assert_allclose(
                pulls, naive.pull(distances, neighborhood, sigma), atol=1e-12
            )


def test_an_inner_hexagon_has_six_neighbours_at_distance_one_and_shares_a_side_with_each():
    grid = Grid((5, 5))
    corners = grid.positions[:, None] + grid.outline
    for other in grid.neighbours[12]:
        assert np.linalg.norm(grid.positions[other] - grid.positions[12]) == pytest.approx(1)
        assert (np.linalg.norm(corners[12][:, None] - corners[other], axis=2) < 1e-9).sum() == 2


def test_a_hexagonal_torus_that_cannot_close_is_refused():
    with pytest.raises(InputError, match=r"even number of rows.*\(6, 3\)"):
        SOM((5, 3), toroidal=True).fit(np.eye(3))

from collections import Counter

import numpy as np
import pytest

from somlens.explain.picture import Picture
from somlens.learn.som.grid import TOPOLOGIES, Grid
from somlens.views import geometry


def side(ends):
    return frozenset(map(tuple, (np.round(ends, 6) + 0.0).tolist()))


@pytest.mark.parametrize("topology", TOPOLOGIES)
@pytest.mark.parametrize("shape", [(4, 7), (1, 9), (6, 1), (2, 2)])
@pytest.mark.parametrize("toroidal", [False, True])
def test_borders_are_the_sides_that_cells_of_two_clusters_share(topology, shape, toroidal):
    grid = Grid(shape, topology, toroidal)
    clusters = np.random.default_rng(0).integers(0, 3, grid.n_units)
    owners = {
        (side([corners[at - 1], corners[at]]), cluster)
        for corners, cluster in zip(geometry.cells(grid), clusters, strict=True)
        for at in range(len(corners))
    }
    shared = {ends for ends, count in Counter(ends for ends, _ in owners).items() if count == 2}
    assert set(map(side, geometry.borders(grid, clusters))) == shared


def test_a_ring_is_labelled_on_the_ring_and_not_in_its_hole():
    grid = Grid((15, 15), "rectangular")
    clusters = (np.abs(grid.positions - 7).max(axis=1) <= 3) * 1
    picture = Picture(grid, grid.positions, clusters, np.ones(225), ())
    places = {c: label.place for c, label in geometry.labels(picture, {0: "", 1: ""}).items()}
    assert places[1].tolist() == [7, 7]
    assert 3 < np.abs(places[0] - 7).max() < 7


def test_a_huge_map_is_drawn_in_blocks_that_keep_every_row():
    grid = Grid((301, 200))
    clusters, ones = (grid.positions[:, 0] > 100) * 1, np.ones(grid.n_units)
    merged, _ = geometry.in_blocks(Picture(grid, grid.positions, clusters, ones, (), ones), 2_500)
    assert 1_250 < merged.grid.n_units <= 2_500
    assert merged.counts.sum() == grid.n_units
    assert merged.clusters.mean() == pytest.approx(0.5, abs=0.03)

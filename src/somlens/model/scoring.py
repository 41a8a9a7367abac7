"""Passes that ask one thing of a fitted model about every row."""

import operator

import numpy as np

from somlens.arrays import Floats, Ints
from somlens.learn.mixture import Mixture
from somlens.model.fitted import Model
from somlens.rows import passes
from somlens.rows.interface import Rows
from somlens.rows.search import Search


def clusters(rows: Rows, model: Model) -> Ints:
    """Each row's cluster; -1 for a row with nothing usable."""
    rule = model.rule
    return rows.map(lambda block: rule.clusters(block.values), rule.effort)


def probabilities(rows: Rows, model: Model) -> Floats:
    """The refined method's (rows, clusters) probabilities."""
    mixture, parts = model.rule.partition, np.argsort(model.rule.numbers)
    assert isinstance(mixture, Mixture)
    return rows.map(lambda block: mixture.probabilities(block.values)[:, parts], model.rule.effort)


def positions(rows: Rows, model: Model) -> Floats:
    """Each row's x and y on the map or, without a map, its distance to each centre."""
    if model.som is None:
        return passes.distances(rows, Search(model.centres, model.space))
    search = model.rule.search
    places = np.vstack([model.som.grid.positions, [np.nan, np.nan]])
    return rows.map(lambda block: places[search.nearest(block.values)], search.effort)


def inertia(rows: Rows, model: Model) -> float:
    """The weighted sum of each row's cost to the centre of its cluster."""
    rule, centres = model.rule, Search(model.centres, model.space)
    total: float = rows.reduce(
        lambda block: passes.fit_block(block, rule.clusters(block.values), centres)[0].cost,
        operator.add,
        rule.effort,
    )
    return total

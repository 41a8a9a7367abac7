"""The last step of a fit: count each part's rows, and number the parts as clusters."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from somlens.arrays import Floats, Ints
from somlens.columns.plan import Plan
from somlens.learn.choosing import KChoice
from somlens.learn.mixture import Mixture
from somlens.model.fitted import Model
from somlens.model.recipe import Recipe
from somlens.model.rule import ByCentre, ByUnit, Placement, Rule
from somlens.rows.interface import Block, Rows
from somlens.rows.passes import Tally


@dataclass(frozen=True)
class Draft:
    """A fit whose rows have not been counted yet."""

    recipe: Recipe
    plan: Plan
    rule: Rule
    choice: KChoice | None

    def numbered(
        self, rows: Rows, placed: Placement | None = None
    ) -> tuple[Model, Placement | None]:
        """The model whose clusters are the rule's non-empty parts, largest first.

        `placed`, the draft's placement of the rows, saves searching them again. It comes back
        renumbered, or as None if the rule had to change.
        """
        rule, census = self.rule, _take_census(rows, self.rule, placed)
        if not census.tally.mass.all():
            rule, placed = rule.keeping(np.flatnonzero(census.tally.mass)), None
            census = _take_census(rows, rule)
        means = census.tally.means(otherwise=np.tile(rows.summary.mean, (len(rule.numbers), 1)))
        # Clusters of equal weight go by their means, which no seed or row order changes.
        order = np.lexsort((means.sum(axis=1), -census.tally.mass))
        rule = replace(rule, numbers=np.argsort(order))
        centres = rule.partition.centres if isinstance(rule.partition, ByCentre) else means
        model = Model(
            recipe=self.recipe,
            plan=self.plan,
            rule=rule,
            centres=centres[order],
            sizes=census.sizes[order],
            n_rows=rows.n_rows,
            unit_clusters=_unit_clusters(rule, census.votes[:, order]),
            names=("",) * len(order),
            choice=self.choice,
        )
        return model, None if placed is None else placed.renumbered(rule.numbers)


@dataclass(frozen=True)
class _Census:
    """Each part's sums and row count, and its weight of rows in each map unit."""

    tally: Tally
    sizes: Ints
    votes: Floats
    """(units, parts). Only a mixture divides units, so other rules have no units here."""

    def merge(self, other: "_Census") -> "_Census":
        return _Census(self.tally + other.tally, self.sizes + other.sizes, self.votes + other.votes)


def _take_census(rows: Rows, rule: Rule, placed: Placement | None = None) -> _Census:
    n_parts, blanks = len(rule.numbers), rows.summary.has_blanks
    n_units = len(rule.search.prototypes) if isinstance(rule.partition, Mixture) else 0

    def count(block: Block) -> _Census:
        here = rule.place(block.values, brief=True) if placed is None else placed[block.span]
        # Shifted by one, so that rows with no place fall in a first row and column.
        sizes = np.bincount(here.cluster + 1, minlength=n_parts + 1)[1:]
        votes: Any = np.zeros(n_parts + 1)
        if n_units and here.unit is not None:
            cells = (here.unit.astype(np.intp) + 1) * (n_parts + 1) + here.cluster + 1
            votes = np.bincount(cells, block.weights, (n_units + 1) * (n_parts + 1))
        tally = Tally.of(block, here.cluster, n_parts, blanks)
        return _Census(tally, sizes, votes.reshape(-1, n_parts + 1)[1:, 1:])

    return rows.reduce(count, _Census.merge, rule.effort if placed is None else 1)


def _unit_clusters(rule: Rule, votes: Floats) -> Ints | None:
    if rule.som is None:
        return None
    if isinstance(rule.partition, ByUnit):
        return rule.numbers[rule.partition.parts]
    return np.where(votes.any(axis=1), votes.argmax(axis=1), rule.clusters(rule.som.codebook))

"""Columns as the values they hold, unscaled and unfenced: for findings, weights and truth."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from somlens.arrays import Floats, Ints
from somlens.columns.levels import (
    all_levels,
    codes_in,
    in_natural_order,
    level_codes,
    simple_column,
)
from somlens.columns.overrides import find
from somlens.columns.plan import Plan
from somlens.columns.tiles import misfit_error, numbers_in
from somlens.columns.weights import WEIGHT_RULE, first_bad_weight
from somlens.errors import InputError
from somlens.files.table import Table


def typed_values(
    plan: Plan, table: Table, rename: Mapping[str, str] | None = None
) -> dict[str, NDArray[Any]]:
    """The fitted and described columns that `table` has, by the plan's names and in its order.

    A column with a scale is float64 with NaN blanks. Any other is int32 positions in its levels,
    with `levels.BLANK` and `levels.UNSEEN`. The arrays may be views of the table: don't write.
    """
    sources = plan.match(table, rename)
    columns = [c for c in plan.columns if c.name in sources and (c.scale or c.levels)]
    return {
        column.name: numbers_in(table, sources[column.name])
        if column.scale
        else codes_in(table, sources[column.name], column.levels)
        for column in columns
    }


def truth_labels(table: Table, name: str) -> tuple[Ints, tuple[str, ...]]:
    """Each row's known class as a position among the classes' names (-1 if blank), and those."""
    cells = simple_column(table, find(name, table.names, "truth"))
    classes = in_natural_order(list(all_levels(cells).settled(lambda word: False).masses))
    return level_codes(cells, classes), classes


def row_weights(plan: Plan, table: Table) -> Floats | None:
    """The rows' weights, if the plan names a column of them."""
    return None if plan.sample_weight is None else weights_in(table, plan.sample_weight)


def weights_in(table: Table, name: str) -> Floats:
    """A column of sample weights. Every row needs one."""
    name = find(name, table.names, "sample weight")
    weights = numbers_in(table, name)
    if (row := first_bad_weight(weights)) is not None:
        if np.isnan(weights[row]) and table.column(name)[row] is not None:
            raise misfit_error(table, row, name, WEIGHT_RULE)
        fault = "negative" if weights[row] < 0 else "too large" if weights[row] > 0 else "blank"
        raise InputError(f"{table.place(row, name)} is {fault}. {WEIGHT_RULE}")
    return weights

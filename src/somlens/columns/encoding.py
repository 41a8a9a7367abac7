"""A table as the matrix of features that the algorithms see, and its odd cells."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from somlens.arrays import Floats
from somlens.columns.kinds import Kind, OddCells, Target
from somlens.files.table import Table


@dataclass(frozen=True, eq=False)
class Encoded:
    """The features of a table's rows."""

    values: Floats
    """(rows, features), float32, C-ordered, with NaN blanks."""
    odd_cells: tuple[OddCells, ...] = ()


def encode(
    targets: Sequence[Target[Kind]],
    n_features: int,
    table: Table,
    n_jobs: int | None,
    *,
    fills_all: bool,
) -> Encoded:
    """The features of some columns, and blanks for the rest. Like kinds are encoded together."""
    values = np.empty((table.n_rows, n_features), np.float32)
    if not fills_all:
        values.fill(np.nan)
    by_encoder = defaultdict(list)
    for target in targets:
        by_encoder[target.kind.encode].append(target)
    found = [encoder(own, table, values, n_jobs) for encoder, own in by_encoder.items()]
    return Encoded(values, tuple(odd for own in found for odd in own))

"""A table as the matrix of features that the algorithms see, with notes on its odd rows."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from somlens.arrays import Floats
from somlens.columns.kinds import Kind, OddCells, Target
from somlens.files.cells import labels_of
from somlens.files.forks import check_threads
from somlens.files.table import Table

NOTHING_USABLE = "no usable values"
# A row's note is kept short, because it is read in one spreadsheet cell.
NOTES_PER_ROW = 5
NOTED_CHARACTERS = 40


@dataclass(frozen=True, eq=False)
class Encoded:
    """The features of a table's rows."""

    values: Floats
    """(rows, features), float32, C-ordered, with NaN blanks."""
    odd_cells: tuple[OddCells, ...] = ()

    def also_noting(self, cells: Sequence[OddCells]) -> "Encoded":
        """The same, with a note on each of these `cells` that has none yet."""
        noted = {odd.name: odd.rows for odd in self.odd_cells}
        more = []
        for odd in cells:
            new = np.flatnonzero(~np.isin(odd.rows, noted.get(odd.name, ())))
            more.append(odd._replace(rows=odd.rows[new], cells=odd.cells.gather(new)))
        return Encoded(self.values, (*self.odd_cells, *more))

    @cached_property
    def notes(self) -> pl.Series:
        """For each row, what is odd about it, or null."""
        check_threads()
        notes = pl.Series("note", dtype=pl.String).extend_constant(None, len(self.values))
        parts = [_noted(odd) for odd in sorted(self.odd_cells, key=lambda odd: odd.name)]
        empty = np.flatnonzero(np.isnan(self.values[:, 0]))
        if len(empty := empty[np.isnan(self.values[empty]).all(axis=1)]):
            parts.insert(0, pl.DataFrame({"row": empty}).with_columns(note=pl.lit(NOTHING_USABLE)))
        if not parts:
            return notes
        note, rest = pl.col("note"), pl.len().cast(pl.Int64) - NOTES_PER_ROW
        more = pl.when(rest > 0).then(pl.format("; and {} more", rest)).otherwise(pl.lit(""))
        rows = pl.concat(parts).group_by("row").agg(note.head(NOTES_PER_ROW), more.alias("more"))
        joined = rows.select("row", note.list.join("; ") + pl.col("more")).sort("row")
        return notes.scatter(joined["row"], joined["note"])


def encode(
    targets: Sequence[Target[Kind]],
    n_features: int,
    table: Table,
    n_jobs: int | None,
    is_whole: bool,
) -> Encoded:
    """The features of some columns, and blanks for the rest. Like kinds are encoded together."""
    values = np.empty((table.n_rows, n_features), np.float32)
    if not is_whole:
        values.fill(np.nan)
    by_encoder = defaultdict(list)
    for target in targets:
        by_encoder[target.kind.encode].append(target)
    found = [encoder(own, table, values, n_jobs) for encoder, own in by_encoder.items()]
    return Encoded(values, tuple(odd for own in found for odd in own))


def _noted(odd: OddCells) -> pl.DataFrame:
    cells = labels_of(odd.cells).str.slice(0, NOTED_CHARACTERS)
    before, after = odd.note.split("{}")
    note = pl.lit(before) + pl.col("note") + pl.lit(f"{after} in {odd.name}")
    return pl.DataFrame({"row": odd.rows, "note": cells}).with_columns(note=note)

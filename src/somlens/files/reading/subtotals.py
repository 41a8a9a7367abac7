"""Find totals among the data rows. Its look only nominates a row: its numbers must add up."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

import polars as pl

from somlens.files.reading.sums import Sums
from somlens.files.table import Table

_SUBTOTAL = r"sub[ -]?totals?|sous[ -]tota(?:l|ux)|zwischensumme|小计|小計|소계"
AVERAGE = r"average|avg|mean|mittelwert|moyenne|promedio"
TOTAL = (
    rf"{_SUBTOTAL}|{AVERAGE}|tota(?:ls?|le|al|ux)|sum(?:me?|a|ma)?|som(?:me|a)?|gesamt[a-z]*"
    r"|insgesamt|ergebnis|razem|celkem|итого?|всего|合计|总计|汇总|合計|総計|集計|합계"
)
_LABEL = (
    rf"(?i)^[ *(]*(?:{TOTAL}|all|overall)(?:[ :*)]|$)|[ (](?:{TOTAL})[ :*)]*$|(?:[合小][计計])$"
)
_BY_LABEL = -1

_GROUP_ROWS = 100_000
"""How far into earlier batches a group may reach."""
_PATIENCE = 20
"""After this many failures, a label is an ordinary value, as the company Total is."""
_UNLABELLED_PROOF = 10
"""How many cells must add up before rows with no label are taken for totals."""
_CLOSING_ROWS = 3
"""Rows after the last group that may belong to none."""


class Subtotals:
    """The search through one file, whose batches must come in order."""

    def __init__(self, numeric: Sequence[bool]) -> None:
        self._words = [at for at, is_numeric in enumerate(numeric) if not is_numeric]
        self._above: Table | None = None
        self._failures = Counter[int]()

    def find(self, batch: Table) -> dict[int, str]:
        """The rows that sum up the group above or below them, each with the reason."""
        table = Table.joined([self._above, batch]) if self._above else batch
        offset = table.n_rows - batch.n_rows
        found: set[int] = set()
        for sign, rows, labels in self._nominees(batch.cells):
            if len(rows):
                confirmed = _confirmed(table, rows + offset, labels)
                self._failures[sign] += len(rows) - 2 * len(confirmed)
                found.update(confirmed)
        if not self._above and self._words and len(found) <= 1:
            found.update(_heads_of_groups(table))
        first = max(max(found, default=-1) + 1, table.n_rows - _GROUP_ROWS)
        self._above = replace(table, data=table.cells[first:], file_rows=None)
        return {row - offset: "totals" for row in found}

    def _nominees(self, cells: pl.DataFrame) -> Iterator[tuple[int, pl.Series, pl.Series]]:
        """The rows with a label such as "North total", then those with a gap in each column."""
        if self._failures[_BY_LABEL] < _PATIENCE:
            # A label may also stand under the first column's serial numbers.
            stacked = pl.concat([cells.to_series(at) for at in sorted({0, *self._words})])
            places = stacked.str.contains(_LABEL).arg_true()
            labels = pl.DataFrame({"row": places % cells.height, "label": stacked[places]})
            rows, text = labels.unique("row", keep="first").sort("row")
            yield _BY_LABEL, rows, text
        for at in self._words[:_PATIENCE]:
            column = cells.to_series(at)
            if self._failures[at] < _PATIENCE and 0 < 2 * column.null_count() < len(column):
                rows = column.is_null().arg_true()
                yield at, rows, pl.repeat("", len(rows), eager=True)


def _confirmed(table: Table, nominees: pl.Series, labels: pl.Series) -> set[int]:
    """The nominees that add up, if most do. Among many rows, a few will by chance."""
    sums, rows = Sums(table, nominees.head(_PATIENCE)), nominees.to_list()
    averages = labels.str.contains(f"(?i){AVERAGE}")
    ends = [-1, *rows, table.n_rows]
    found: list[int] = []
    proof = 0
    for at, row in enumerate(rows):
        start = found[-1] + 1 if found else 0
        groups = range(start, row), range(ends[at] + 1, row), range(row + 1, ends[at + 2])
        terms = max(sums.terms(row, group, averages[at]) for group in groups)
        proof += terms if terms > sums.width else 0
        follows_total = bool(found) and row == start and not averages[at - 1]
        if terms or (follows_total and (averages[at] or sums.covers(row, row - 1))):
            found.append(row)
        elif at - 2 * len(found) > _PATIENCE:
            break
    is_proven = 2 * len(found) >= len(rows) and proof >= (1 if labels[0] else _UNLABELLED_PROOF)
    certain = nominees.filter(labels.str.contains(f"(?i){_SUBTOTAL}"))
    return {*certain, *(found if is_proven else ())}


def _heads_of_groups(table: Table) -> list[int]:
    """A pivot table has each group's totals above it, under no label but the group's name."""
    opening = Sums(replace(table, data=table.cells.head(2)), pl.Series([0]))
    if table.n_rows <= _UNLABELLED_PROOF or not opening.covers(0, 1):
        return []
    sums, heads, row, proof = Sums(table, pl.Series([0])), [], 0, 0
    while sums.width and row < table.n_rows and (group := sums.group_below(row)):
        heads.append(row)
        proof += sums.terms(row, group) * (len(group) > 2)
        row = group.stop
    return heads if proof >= _UNLABELLED_PROOF and table.n_rows - row <= _CLOSING_ROWS else []
